"""The Hugging Face Hub: what its cache holds, and downloads that wait when it is busy."""

import re
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from inspector.errors import Cancelled, cause
from inspector.jobs import Job
from inspector.storage import cache, waiting

ANSWER_SECONDS = 5
WEIGHT_SUFFIXES = (".safetensors", ".bin", ".pt", ".pth", ".ckpt", ".onnx")
BUSY = (408, 429, 500, 502, 503, 504)  # HTTP statuses that are worth another try

T = TypeVar("T")


class HubError(Exception):
    """Its text is a clause that gives the cause."""


@dataclass(frozen=True)
class HubFile:
    name: str
    size: int  # 0 if a mirror does not say
    sha256: str | None  # the Hub gives one for each large file


def is_hub_id(location: str) -> bool:
    """ORG/NAME, or ORG/NAME@REVISION. Every `repo` in this module may have either form."""
    looks_like_one = re.fullmatch(r"\w[\w.\-]*/\w[\w.\-]*(@\w[\w.\-]*(/\w[\w.\-]*)*)?", location)
    return bool(looks_like_one) and not location.endswith(WEIGHT_SUFFIXES) and not Path(location).exists()


def split_revision(repo: str) -> tuple[str, str | None]:
    """The repository, and its branch, tag or commit if one is named."""
    repo_id, _, revision = repo.partition("@")
    return repo_id, revision or None


def download_command(repo: str) -> str:
    repo_id, revision = split_revision(repo)
    return f"hf download {repo_id}{f' --revision {revision}' if revision else ''} --local-dir FOLDER"


def small_file(repo: str, name: str, job: Job) -> Path:
    """From the cache if it is there, so that no server is asked."""
    from huggingface_hub import try_to_load_from_cache

    repo_id, revision = split_revision(repo)
    if isinstance(cached := try_to_load_from_cache(repo_id, name, revision=revision), str):
        return Path(cached)
    info = _patiently(partial(_model_info, repo), "the Hugging Face Hub cannot be reached", job)
    if name not in [file.rfilename for file in info.siblings]:
        raise HubError("the repository has none")
    return download(repo, [HubFile(name, 0, None)], f"Looking up {repo}", 0, job) / name


def cached_weights(repo: str, patterns: Sequence[str]) -> Path | None:
    """The cached snapshot, if it has all its weights. Another program may have left out any other file."""
    from huggingface_hub import constants

    repo_id, revision = split_revision(repo)
    storage = Path(constants.HF_HUB_CACHE) / f"models--{repo_id.replace('/', '--')}"
    ref = storage / "refs" / (revision or "main")
    try:
        commit = revision if revision and not ref.exists() else ref.read_text(encoding="utf-8").strip()
        folder = storage / "snapshots" / commit
        names = [file.name for file in folder.iterdir() if file.exists()]
    except OSError:
        return None
    weights = [name for name in names if name.endswith(WEIGHT_SUFFIXES) and matches(name, patterns)]
    shards = [int(match[1]) for name in weights if (match := re.search(r"-\d+-of-(\d+)\.", name))]
    return folder if weights and len(shards) >= max(shards, default=0) else None


def is_known_absent(repo: str, name: str) -> bool:
    """Whether the cache has noted that the repository has no such file."""
    from huggingface_hub import _CACHED_NO_EXIST, try_to_load_from_cache

    repo_id, revision = split_revision(repo)
    return try_to_load_from_cache(repo_id, name, revision=revision) is _CACHED_NO_EXIST


def note_absent(repo: str, name: str) -> None:
    """Asks for a file that the repository lacks, which makes the Hub's cache note its absence."""
    from huggingface_hub import hf_hub_download

    repo_id, revision = split_revision(repo)
    with suppress(Exception):  # the note only saves asking again
        hf_hub_download(repo_id, name, revision=revision)


def list_files(repo: str, patterns: Sequence[str], job: Job) -> list[HubFile]:
    """The files to fetch, with the weights last, so that they mark the end of a download."""
    job.step(f"Looking up {repo}")
    info = _patiently(partial(_model_info, repo), "the Hugging Face Hub cannot be reached", job)
    files = [
        HubFile(file.rfilename, file.size or 0, file.lfs.sha256 if file.lfs else None)
        for file in info.siblings
        if "/" not in file.rfilename and matches(file.rfilename, patterns)
    ]
    if any(file.name.endswith(".safetensors") for file in files):
        files = [file for file in files if not file.name.endswith(".bin")]  # the same weights again
    if not any(file.name.endswith(WEIGHT_SUFFIXES) for file in files):
        raise HubError(f"it has no weights matching {', '.join(patterns)}")
    return sorted(files, key=lambda file: file.name.endswith(WEIGHT_SUFFIXES))


def download(repo: str, files: Sequence[HubFile], doing: str, total: float, job: Job, into: Path | None = None) -> Path:
    """Returns the folder that holds the files: `into`, or else a snapshot in the Hub's cache."""
    from huggingface_hub import hf_hub_download

    repo_id, revision = split_revision(repo)
    finished = 0

    def report(received: int) -> None:
        job.step(doing, min((finished + received) / total, 1) if total else None)

    for file in files:
        bar = _progress_bar(report)
        get = partial(hf_hub_download, repo_id, file.name, revision=revision, local_dir=into, tqdm_class=bar)
        path = Path(_patiently(get, "its download failed", job))
        finished += path.stat().st_size
        # The library checks only the size of a file that comes over plain HTTP.
        if file.sha256 and cache.sha256_of(path) != file.sha256:
            path.resolve().unlink()
            path.unlink(missing_ok=True)
            raise HubError(f"{file.name} arrived damaged (its SHA-256 is not the one that the Hub lists): try again")
        report(0)
    return path.parent


def matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)


def _progress_bar(report: Callable[[int], None]) -> Any:
    """A tqdm class that reports how many bytes of one file have come."""
    from tqdm import tqdm

    class ReportingBar(tqdm):
        """Xet counts each byte twice: as it is received, and as it is written.

        Without `update_transfer`, both counts would come to `update`.
        """

        def __init__(self, *_: Any, **__: Any) -> None:
            super().__init__(disable=True)
            self.written = self.received = 0

        def update(self, n: float | None = 1) -> None:
            self.written += int(n or 0)
            report(max(self.written, self.received))

        def update_transfer(self, n: float | None = 1) -> None:
            self.received += int(n or 0)
            report(max(self.written, self.received))

        def set_transfer_postfix_str(self, *_: Any, **__: Any) -> None:
            pass

    return ReportingBar


def _model_info(repo: str) -> Any:
    """On a thread, as no timeout covers a DNS lookup that hangs."""
    from huggingface_hub import HfApi

    repo_id, revision = split_revision(repo)
    answer: Future[Any] = Future()

    def ask() -> None:
        try:
            info = HfApi().model_info(repo_id, revision=revision, files_metadata=True, timeout=ANSWER_SECONDS)
            answer.set_result(info)
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()
    return answer.result(ANSWER_SECONDS + 1)


def _patiently(ask: Callable[[], T], failure: str, job: Job) -> T:
    """Asks again while the Hub is busy. The library does not, for a listing or for a 503 on a file's content."""
    from huggingface_hub.utils import parse_ratelimit_headers

    pauses = list(waiting.PAUSES)
    while True:
        try:
            return ask()
        except Cancelled:
            raise
        except Exception as error:
            response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
            if response is None:
                raise HubError(f"{failure} ({cause(error)})") from None
        status, asked = response.status_code, waiting.retry_after(response.headers)
        if status not in BUSY:
            raise HubError(f"the Hub answered {status}: check the name and any revision, or log in if it is private")
        if status == 429 and (limit := parse_ratelimit_headers(response.headers)) and not limit.remaining:
            asked = limit.reset_in_seconds + 1
        state = "is limiting this machine's requests" if status == 429 else "is busy or down"
        if not pauses or asked > waiting.LONGEST_PAUSE:
            when = f"in {asked} s" if asked else "later"
            advice = ", or set HF_TOKEN for a higher limit" if status == 429 else ""
            raise HubError(f"the Hub {state} (HTTP {status}): try again {when}{advice}")
        waiting.pause(max(pauses.pop(0), asked), f"The Hub {state}", job)
