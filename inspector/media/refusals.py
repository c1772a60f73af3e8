"""Say what a file is, when it is not audio or video that can be read."""

import re
from pathlib import PurePosixPath

from inspector.errors import InspectorError
from inspector.storage.files import File

AS_DATASET = "not one clip. Open it as a dataset."
UNPACK = "Unpack it, and open what it holds."
# A pattern for the first bytes, and what to say of a file that fits it.
BY_CONTENT = {
    rb"\Z": "the file is empty (0 bytes). Copy or download it again.",
    rb"(?i)\s*<(!doctype html|html|\?xml)": (
        "this is a web page, not audio or video. Its download probably failed: fetch it again."
    ),
    rb"(?i)\s*(#extm3u|ffconcat)": "this is a playlist, which is never followed. Open the media file itself.",
    rb"\s*version https://git-lfs": "this is a Git LFS pointer, not the media. Run `git lfs pull`.",
    rb"....ftyp": "the file is incomplete: its index (moov) is missing. Fetch it again.",
    rb"NIST_1A.*[ua]-?law,embedded-shorten": (
        "this is a SPHERE file of mu-law or A-law compressed with shorten, which FFmpeg cannot decode. Convert it "
        "with `sph2pipe -f wav`."
    ),
    rb"NIST_1A": "this is a SPHERE file in a coding that FFmpeg cannot decode. Convert it with `sph2pipe -f wav`.",
    rb"RIFX": "this is a big-endian WAV that is compressed or damaged. Convert it with sox.",
    rb"(RIFF|RF64)....WAVE": "this is a WAV whose header is damaged, or whose coding is unknown. Export it as PCM.",
    rb"MThd": "this is a MIDI file, which holds notes and no sound. Render it to WAV.",
    rb"\x89PNG|\xff\xd8\xff|RIFF....WEBP": "this is a still picture. Name audio or video.",
    rb"%PDF": "this is a PDF document. Name audio or video.",
    rb"MMIDIDX": "this is a Megatron index. Open the .bin file beside it as a dataset.",
    rb"ARROW1|\xff\xff\xff\xff..\x00\x00\x10\x00\x00\x00": f"this is an Arrow table, {AS_DATASET}",
    rb"PAR1": f"this is a Parquet table, {AS_DATASET}",
    rb"\x93NUMPY.*'\|O'": "this is a pickled object in NumPy's format, as a DAC file is. Open it as a dataset.",
    rb"\x93NUMPY": "this is a NumPy array, not audio or video. Open it as a dataset.",
    rb".{257}ustar": f"this is a tar archive, {AS_DATASET}",
    rb"PK\x03\x04.*data\.pkl": "this is a PyTorch file, not audio or video. Open it as a dataset, if it holds codes.",
    rb"PK\x03\x04.*\.npy": "this is an archive of NumPy arrays, not audio or video. Open it as a dataset.",
    rb"PK\x03\x04": f"this is a zip archive. {UNPACK}",
    rb"\x1f\x8b|\xfd7zXZ|BZh\d|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!": f"this is a compressed file. {UNPACK}",
    rb"\x89HDF": "this is an HDF5 file, which is not read. Save its arrays as .npy or Parquet.",
    rb"\x80[\x02-\x05][\x95}\]c(\x8a]": "this is a Python pickle, which is never loaded. Save its arrays as .npy.",
    rb"SQLite format": "this is an SQLite database, which is not read. Export its table as CSV or Parquet.",
    rb'....\x00\x00\x00\x00\{"': "this is a safetensors file, not audio or video. If it is a model, give it with -m.",
    rb"\S+ \x00B": "this is a Kaldi archive, which is not read. Name a wav.scp that lists the audio files.",
}
NO_HEADER = "has no header to tell its sample rate and coding. Convert it with sox or ffmpeg, stating those."
BY_SUFFIX = {
    **dict.fromkeys((".raw", ".pcm", ".vox", ".g726"), NO_HEADER),
    **dict.fromkeys((".jsonl", ".json", ".csv", ".tsv", ".scp"), f"this is a manifest or a table, {AS_DATASET}"),
    ".km": f"this is a list of fairseq units, {AS_DATASET}",
    ".idx": "this is an index of another file, not audio or video. Open the file that it belongs to.",
    ".arrow": f"this is named as an Arrow table, {AS_DATASET}",
    ".bin": "this is not audio or video in a known format. If it is a store of codes, open it as a dataset.",
}


def refusal(file: File, name: str) -> InspectorError:
    """FFmpeg has one error for every file that it cannot open, so look at the bytes, and then at the name."""
    head = file.read(0, 1024).removeprefix(b"\xef\xbb\xbf")
    reason = next((said for pattern, said in BY_CONTENT.items() if re.match(pattern, head, re.DOTALL)), None)
    reason = reason or BY_SUFFIX.get(PurePosixPath(name).suffix.lower())
    if reason is None and re.fullmatch(rb"[\t\r\n -~]+", head):
        reason = "this is text, not audio or video. Name a media file, or a manifest that lists some."
    reason = reason or "not audio or video in a known format. Convert it to WAV, FLAC or MP4."
    return InspectorError(f"{name}: {reason}")
