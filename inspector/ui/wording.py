"""Messages are written for the command line. In the page, they name a control in place of each flag."""

import re
from collections.abc import Iterable

LISTEN = "“Compare with their sources”"
# Each is tried in turn, so a phrase comes before the flag that is in it.
CONTROLS = {
    r"Add --listen( N, or --listen all)?": f"Choose some rows under {LISTEN}",
    r"with --listen all": f"with all rows under {LISTEN}",
    r"Run `inspector audit` with --listen 100": f"Run an audit with more rows under {LISTEN}",
    r"--listen all hears": f"Choose all rows under {LISTEN} to hear",
    r"--reencode": "“Re-encode”",
    r"--rows": "“Only these rows”",
    r"give --keep ([\w-]+)": r"run `inspector clean --keep=\1`",
    r"--neighbours that were tried": "neighbours that were tried (`inspector audit --neighbours` tries more)",
    r"with --on-invalid silence": "with “As generated”",
    r"give --on-invalid resync": "choose “Resync”",
    r"--on-invalid resync": "“Resync”",
    r"Pick one in the Dataset tab, or give --codec": "Choose one in the Dataset tab",
    r"Give --codec": "Choose a codec",
    r"Name one with --codec": "Choose one under “Decode with”",
    r"Name it with --codec": "Choose it as the codec",
    r"Name a model with -m, such as -m": "Choose a model, such as",
    r"give it with -m": "start Inspector with -m MODEL=FILE",
    r"Check the preset and --columns": "Check the preset and its columns",
    r"give --preset ([\w-]+)": r"choose \1 as --preset",
    r"as --columns (\d+) or --columns (\d+)": r"as --columns: \1 or \2",
    r"--(columns|max-frames|delays) (\d+)": r"\2 as --\1",
}
LAYOUT_LABELS = {
    "--preset": "Preset",
    "--stream": "Stream",
    "--meta": "Metadata file",
    "--max-frames": "Max frames",
    "--columns": "Columns",
    "--dtype": "Dtype",
    "--axes": "Axes",
    "--codebook-size": "Codebook size",
    "--delays": "Delays",
    "--frame-rate": "Frame rate",
    "--codes-field": "Codes field",
    "--id-field": "Id field",
    "--source-field": "Source field",
    "--duration-field": "Duration field",
}
# The page has no control for these, as they are the operator's to choose.
START_FLAGS = (
    *("--codec", "--device", "--precision", "--reader", "--rewrite"),
    *("--root", "--semantic-size", "--set", "--tokenizer", "-m"),
)
# A flag is a whole word, so a file called "a--meta.wav" keeps its name.
WORD = r"(?<![^\s(]){}(?=[.,;:)]*(\s|$))"
FLAG = re.compile(WORD.format("(--[a-z-]+|-m)"))


def for_page(message: str) -> str:
    for pattern, words in CONTROLS.items():
        message = re.sub(WORD.format(pattern), words, message)
    flags = [found[0] for found in FLAG.finditer(message)]
    message = FLAG.sub(lambda found: _label(found[0]), message)
    if any(flag in LAYOUT_LABELS for flag in flags):
        message += " See Layout in the Dataset tab."
    if any(flag in START_FLAGS for flag in flags) and "Inspector with" not in message:
        message += " Flags are given when Inspector is started."
    return message


def all_for_page(messages: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(for_page, messages))


def _label(flag: str) -> str:
    return f"“{LAYOUT_LABELS[flag]}”" if flag in LAYOUT_LABELS else flag
