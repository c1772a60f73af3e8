"""HTTP through fsspec, with URLs sent as they were given. It is imported only when a URL needs it."""

import re
from typing import Any
from urllib.parse import quote

from fsspec.asyn import sync
from fsspec.implementations.http import HTTPFileSystem
from yarl import URL

LEFT_ALONE = "%/:?#[]@!$&'()*+,;=~"


class IgnoresRanges(Exception):
    """The host answers a request for part of a file with all of it."""


class Web(HTTPFileSystem):
    def encode_url(self, url: str) -> URL:
        """Quotes only what may not be in a URL at all. A signature covers the exact text, `%2F` and all."""
        parsed = URL(url)
        rest = re.sub(r"^[^/]*//[^/?#]*", "", url)
        rest = quote(re.sub(r"%(?![0-9a-fA-F]{2})", "%25", rest), safe=LEFT_ALONE)
        return URL(f"{parsed.scheme}://{parsed.raw_authority}{rest}", encoded=True)

    def read_range(self, url: str, start: int, stop: int, size: int) -> tuple[bytes, dict[str, Any]]:
        """The bytes, and the stamps of the file that they came from."""
        return sync(self.loop, self._read_range, url, start, stop, size)

    async def _read_range(self, url: str, start: int, stop: int, size: int) -> tuple[bytes, dict[str, Any]]:
        headers = {**self.kwargs.get("headers", {}), "Range": f"bytes={start}-{stop - 1}"}
        session = await self.set_session()
        async with session.get(self.encode_url(url), headers=headers | {"Accept-Encoding": "identity"}) as response:
            if response.status == 416:  # the range is past its end, so it has shrunk
                return b"", {}
            response.raise_for_status()
            stamps: dict[str, Any] = {
                it: response.headers[it] for it in ("ETag", "Last-Modified") if it in response.headers
            }
            if response.status == 206:
                total = response.headers.get("Content-Range", "").rpartition("/")[2]
                stamps["size"] = int(total) if total.isdecimal() else size
            elif stop - start < size or response.content_length not in (None, size):
                response.close()  # before the rest of it comes
                raise IgnoresRanges
            return await response.read(), stamps
