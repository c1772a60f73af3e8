"""Bring a checkpoint to this machine: from a path, a URL or the Hugging Face Hub."""

import logging
import re
import shutil
from pathlib import Path

from inspector.errors import InspectorError, cause
from inspector.jobs import Job
from inspector.models.info import Published
from inspector.models.loading import hub
from inspector.models.specs import ModelSpec
from inspector.storage import cache
from inspector.storage.locations import base_name, cached_copy, fetch, is_url
from inspector.text import listed, megabytes

SIDECARS = ("*config.json", "*_stats.json", "tokenizer.json")

log = logging.getLogger(__name__)


def fetch_checkpoint(spec: ModelSpec, job: Job) -> Path | None:
    if spec.checkpoint is None:
        return None
    if hub.is_hub_id(spec.checkpoint):
        return _whole_snapshot(spec.checkpoint, spec) or _download_snapshot(spec.checkpoint, spec, job)
    if not spec.published:
        return fetch(spec.checkpoint, job)
    try:
        return _published_file(spec, spec.published, job)
    except InspectorError as error:
        raise InspectorError(
            f"{spec.name}: its weights are not on this machine. {error} Or fetch that file elsewhere, and name the "
            f"model as {spec.name}=FILE."
        ) from None


def needs_download(spec: ModelSpec) -> bool:
    """Whether its weights have yet to be fetched. Asks no server."""
    location = spec.checkpoint or ""
    if is_url(location):
        return not cached_copy(location)
    return hub.is_hub_id(location) and not hub.cached_weights(location, _patterns(spec))


def download_status(spec: ModelSpec) -> str:
    """What using this model will cost, in a few words."""
    location = spec.checkpoint
    if location is None or not (hub.is_hub_id(location) or is_url(location)):
        return "no download"
    cached = not needs_download(spec)
    if spec.published:
        size = megabytes(spec.published.megabytes * 1e6)
        return f"{size}, downloaded" if cached else f"{size} download"
    return "downloaded" if cached else "downloads on first use"


def sidecars(checkpoint: Path) -> list[Path]:
    """The files that may be read from beside a file of weights."""
    return [each for pattern in SIDECARS for each in sorted(checkpoint.parent.glob(pattern)) if checkpoint.is_file()]


def file_hash(file: Path) -> str:
    """Its SHA-256, computed once."""

    def build(folder: Path) -> None:
        try:
            sha256 = cache.sha256_of(file)
        except OSError as error:
            raise InspectorError(f"{file}: cannot be read ({cause(error)}). Name a readable file.") from None
        (folder / "sha256").write_text(sha256, encoding="utf-8")

    return (cache.entry("hash", cache.fingerprint(file), build) / "sha256").read_text(encoding="utf-8")


def _downloading(spec: ModelSpec, size: float) -> str:
    about = [megabytes(size)] if size else []
    if spec.published:
        about.append(spec.published.licence)
    return f"Downloading {spec.name} ({', '.join(about)})" if about else f"Downloading {spec.name}"


def _patterns(spec: ModelSpec) -> tuple[str, ...]:
    return (spec.published and spec.published.files) or spec.info.hub_files


def _published_file(spec: ModelSpec, published: Published, job: Job) -> Path:
    """A published file never changes, so a server is asked for it only once."""
    url, doing = published.location, _downloading(spec, published.megabytes * 1e6)
    if (file := cached_copy(url)) and _keep_if_sound(file, published):
        return file
    if published.also_on_hub:
        try:
            return _copy_from_hub(published.also_on_hub, published, doing, job)
        except hub.HubError as error:
            log.warning("%s did not come from %s, as %s. Trying %s.", spec.name, published.also_on_hub, error, url)
    file = fetch(url, Job(lambda step, done: job.step(doing if step.startswith("Downloading") else step, done)))
    if not _keep_if_sound(file, published):
        raise InspectorError(f"{url}: arrived damaged or changed: its SHA-256 is not {published.sha256}. Try again.")
    return file


def _copy_from_hub(repo: str, published: Published, doing: str, job: Job) -> Path:
    """It is cached as the copy of its URL, so that nothing else depends on where it came from."""
    name = base_name(published.location)
    (file,) = hub.list_files(repo, [name], job)
    if file.sha256 not in (None, published.sha256):
        raise hub.HubError(f"its {name} is another file")

    def build(folder: Path) -> None:
        wanted = hub.HubFile(name, file.size, published.sha256)
        hub.download(repo, [wanted], doing, published.megabytes * 1e6, job, into=folder)
        shutil.rmtree(folder / ".cache", ignore_errors=True)  # the library's own notes

    return cache.entry("url", cache.digest(published.location) + cache.digest(repo), build) / name


def _keep_if_sound(file: Path, published: Published) -> bool:
    """Drops a cached copy whose SHA-256 is not the published one."""
    if published.sha256 is None or file_hash(file) == published.sha256:
        return True
    cache.discard(file.parent)
    return False


def _whole_snapshot(repo: str, spec: ModelSpec) -> Path | None:
    folder = hub.cached_weights(repo, _patterns(spec))
    return folder if folder and not _lacking(repo, folder, spec) else None


def _lacking(repo: str, folder: Path, spec: ModelSpec) -> list[str]:
    """The small files that the model reads, that the snapshot lacks, and that the repository may have."""
    patterns, names = _patterns(spec), [file.name for file in folder.iterdir() if file.exists()]
    needs = [(name,) for name in patterns if "*" not in name and not name.endswith(hub.WEIGHT_SUFFIXES)]
    indexes = {re.sub(r"-\d+-of-\d+", "", name) + ".index.json" for name in names if re.search(r"-\d+-of-\d+", name)}
    index_needs = [(name,) for name in sorted(indexes) if hub.matches(name, patterns)]
    # Each need is met by any one of its files.
    unmet = [
        need for need in (*needs, *spec.info.also_needs, *index_needs) if not any(hub.matches(it, need) for it in names)
    ]
    return [name for need in unmet for name in need if not hub.is_known_absent(repo, name)]


def _download_snapshot(repo: str, spec: ModelSpec, job: Job) -> Path:
    try:
        files = hub.list_files(repo, _patterns(spec), job)
    except hub.HubError as error:
        if (folder := hub.cached_weights(repo, _patterns(spec))) is None:
            raise _unavailable(spec, error) from None
        # Use what is cached: the repository may never have had the missing files.
        log.warning("The cached %s has no %s, and %s.", repo, listed(_lacking(repo, folder, spec), 3), error)
        return folder
    total = sum(file.size for file in files) or (spec.published.megabytes * 1e6 if spec.published else 0)
    try:
        folder = hub.download(repo, files, _downloading(spec, total), total, job)
    except hub.HubError as error:
        raise _unavailable(spec, error) from None
    for name in _lacking(repo, folder, spec):
        hub.note_absent(repo, name)
    return folder


def _unavailable(spec: ModelSpec, reason: hub.HubError) -> InspectorError:
    return InspectorError(
        f"{spec.name}: {spec.checkpoint} is not on this machine, and {reason}. Where there is a network, run "
        f"`{hub.download_command(spec.checkpoint or '')}`; copy the folder here and name the model as "
        f"{spec.typed_name}=FOLDER."
    )
