"""Errors meant for the user. Anything else that is raised is a bug in Inspector."""


class InspectorError(Exception):
    """Bad input. The message names the file, the cause and the fix, and is shown with no traceback."""


class Cancelled(Exception):
    """The user stopped a job."""


def refuse_old_torch_format(name: str, error: BaseException) -> None:
    """Newer releases of torch no longer load that format safely."""
    if "not in the zipfile format" in str(error):
        raise InspectorError(
            f"{name}: is damaged, or is in torch's old format, which this torch cannot load safely. If you trust the "
            "file, load it yourself and save it again with torch.save."
        ) from None


def cause(error: BaseException) -> str:
    """Someone else's exception as a clause for one of our messages."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    first_line = str(error).strip().partition("\n")[0].rstrip(".")[:300]
    return f"{type(error).__name__}: {first_line}" if first_line else type(error).__name__
