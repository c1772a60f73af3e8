"""The clips in a tar as records: WebDataset samples, lhotse Shar cuts, or just an archive of audio."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from inspector.datasets.metadata.formats.cells import container_location
from inspector.datasets.metadata.formats.json_lines import JsonLines
from inspector.datasets.metadata.formats.lines import longest_line
from inspector.datasets.metadata.records import Record, parse
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.media.containers import is_media
from inspector.storage.containers.members import tar_fragments
from inspector.storage.containers.tar import Member
from inspector.storage.files import File, child, parent
from inspector.storage.locations import base_name

SHAR_NAME = re.compile(r"(?:cuts|recording)\.(\d+)\.(?:jsonl(?:\.gz)?|tar)")
SUPERVISION_FIELDS = ("text", "speaker", "language", "gender")
TEXT_SUFFIXES = (".json", ".txt", ".text", ".lab", ".cls", ".transcript")


def shar_pair(location: str) -> tuple[str, str] | None:
    """The cuts and the recordings of the Shar shard that this file is named as a part of."""
    if not (named := SHAR_NAME.fullmatch(base_name(location))):
        return None
    folder = parent(location)
    cuts = location if ".jsonl" in named[0] else child(folder, f"cuts.{named[1]}.jsonl.gz")
    return cuts, child(folder, f"recording.{named[1]}.tar")


def shar_files(location: str) -> tuple[File, File] | None:
    """As `shar_pair`, if both are there."""
    if pair := shar_pair(location):
        with suppress(InspectorError):
            return File(pair[0]), File(pair[1])
    return None


def shar_records(cuts: File, tar: File, job: Job) -> Iterator[Record]:
    """A cut's member is its own span and channels already, so its start and its channel are left out."""
    sounds = defaultdict[str, list[dict[str, str]]](list)
    for fragment, member in tar_fragments(tar, job).items():
        if is_media(member.name):
            sounds[_stem(member)].append(_audio(tar, fragment, member))
    for record in JsonLines().open(cuts).records(job):
        cut = record.fields
        fields: dict[str, Any] = {key: cut[key] for key in ("id", "duration") if key in cut}
        supervisions = cut["supervisions"] if isinstance(cut.get("supervisions"), list) else []
        for key in SUPERVISION_FIELDS:
            values = [str(each[key]) for each in supervisions if isinstance(each, dict) and each.get(key)]
            if values:
                fields[key] = " ".join(values if key == "text" else dict.fromkeys(values))
        if isinstance(cut.get("custom"), dict):
            fields |= {key: value for key, value in cut["custom"].items() if key not in fields}
        if own := sounds[str(cut.get("id"))]:
            yield Record(record.line, fields | {"audio": own.pop(0)})
        else:
            yield Record(record.line, fields, record.fault or f"has no audio in {base_name(tar.location)}")


def tar_records(tar: File, job: Job) -> Iterator[Record]:
    """One for each audio or video member, with the fields of the text members that share its key."""
    samples = _samples(tar, job)
    described = sum(any(is_media(it.name) for it in each.values()) and len(each) > 1 for each in samples)
    for done, sample in enumerate(samples):
        job.step(f"Indexing {base_name(tar.location)}", done / len(samples))
        sounds = {fragment: member for fragment, member in sample.items() if is_media(member.name)}
        texts = defaultdict[str | None, list[Member]](list)  # by the one clip that they describe; None for all
        stems = set(map(_stem, sounds.values()))
        for member in sample.values():
            if member.name.lower().endswith(TEXT_SUFFIXES):
                texts[_stem(member) if _stem(member) in stems else None].append(member)
        for fragment, member in sounds.items():
            record = _described(tar, [*texts[None], *texts[_stem(member)]], _stem(member))
            if len(sounds) > 1:  # a shared id would not tell them apart
                record.fields["id"] = _stem(member) if len(stems) == len(sounds) else member.name
            if "audio" in record.fields:
                record.fields["meta.audio"] = record.fields["audio"]
            record.fields["audio"] = _audio(tar, fragment, member)
            yield record
        # Where nearly every sample is audio with text, one without audio has lost it. Elsewhere it is a README.
        if not sounds and described * 2 >= len(samples) and any(it.ending == "json" for it in texts[None]):
            record = _described(tar, texts[None], texts[None][0].key)
            yield Record(0, record.fields, f"has no audio for {texts[None][0].key}")


def sample_record(tar: File, sample: dict[str, Member], *, with_audio: bool) -> Record:
    """One record for a sample that has codes. Its first audio member, if it has any, is its source."""
    members = list(sample.values())
    record = _described(tar, [it for it in members if it.name.lower().endswith(TEXT_SUFFIXES)], members[0].key)
    sounds = [_audio(tar, fragment, member) for fragment, member in sample.items() if is_media(member.name)]
    if sounds and with_audio:
        record.fields["audio"] = sounds[0]
    return record


def _samples(tar: File, job: Job) -> list[dict[str, Member]]:
    """The members of each key, by their fragments. A name that comes again begins another sample."""
    samples: list[dict[str, Member]] = []
    latest: dict[str, tuple[dict[str, Member], set[str]]] = {}  # by key: its sample, and the names in that
    for fragment, member in tar_fragments(tar, job).items():
        if member.key not in latest or member.name in latest[member.key][1]:
            samples.append({})
            latest[member.key] = samples[-1], set()
        sample, names = latest[member.key]
        sample[fragment] = member
        names.add(member.name)
    return samples


def _described(tar: File, members: list[Member], name: str) -> Record:
    """A member that cannot be read is noted in a field, as the audio is still of use."""
    fields: dict[str, Any] = {"id": name}
    for member in members:
        try:
            if member.size > longest_line():
                raise ValueError("is too large")
            data = member.read(tar)
            if member.name.lower().endswith(".json"):
                record = parse(0, json.dumps(json.loads(data)))
                fields |= record.fields
                if record.fault:
                    raise ValueError(record.fault)
            else:
                key = "cls" if member.name.endswith(".cls") else "text"
                fields[member.ending if key in fields else key] = data.decode("utf-8-sig").strip()
        except (ValueError, RecursionError) as error:
            fields["unreadable"] = f"{member.name}: {error}"
    return Record(0, fields)


def _audio(tar: File, fragment: str, member: Member) -> dict[str, str]:
    return {"path": member.name, "bytes": container_location(tar) + fragment}


def _stem(member: Member) -> str:
    return member.name.rpartition(".")[0]
