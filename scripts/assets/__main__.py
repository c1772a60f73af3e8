"""Generate the example files and the demo datasets."""

import argparse
import json
import shutil
from pathlib import Path

import numpy as np

from . import music, sounds, speech, video
from .dsp import RATE
from .encode import decoded_seconds, write_flac, write_mp4, write_opus
from .faults import write_faults
from .store import write_store

ASSETS = Path(__file__).parents[2] / "assets"
SOUNDFONT_FOLDERS = ("/usr/share/sounds/sf2", "/usr/share/soundfonts", "/usr/local/share/soundfonts")
KBPS = {"speech": 32, "music": 48, "sounds": 40}
LONG_S, LONG_KBPS = 60, 20  # at the usual rate, the one long row would be nearly half of the folder


def write_examples(folder: Path, soundfont: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    write_flac(folder / "speech.flac", speech.say(speech.OPENING, "ljspeech"), speech.VOICE_RATE)
    write_opus(folder / "conversation.ogg", speech.conversation(), kbps=48)
    write_opus(folder / "music.ogg", music.play(music.EXAMPLE, soundfont, rng), kbps=96)
    write_opus(folder / "sounds.ogg", sounds.example(rng), kbps=64)
    write_mp4(folder / "video.mp4", video.frames(), video.SIZE, video.FPS, video.soundtrack(rng))


def write_demo(folder: Path, soundfont: Path) -> None:
    (folder / "sources").mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(1)
    datasets = {"speech": speech.rows(rng), "music": music.rows(soundfont, rng), "sounds": sounds.rows(rng)}
    placed = []
    for dataset, rows in datasets.items():
        records = []
        for number, (audio, fields) in enumerate(rows):
            name = f"{dataset}-{number:03}"
            source = f"sources/{name}.opus"
            kbps = LONG_KBPS if audio.shape[-1] > LONG_S * RATE else KBPS[dataset]
            write_opus(folder / source, audio, kbps)
            duration = round(decoded_seconds(folder / source), 3)
            records.append({"id": name, "dataset": dataset, "s3_filepath": source, "duration": duration, **fields})
        placed += [(number / len(records), record) for number, record in enumerate(records)]
    placed.sort(key=lambda pair: pair[0])  # spreads each kind evenly, so any page of rows has all three
    (folder / "metas_val.jsonl").write_text(
        "".join(f"{json.dumps(record)}\n" for _, record in placed), encoding="utf-8"
    )


def find_soundfont() -> Path | None:
    return next(filter(Path.is_file, (Path(folder, "FluidR3_GM.sf2") for folder in SOUNDFONT_FOLDERS)), None)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.assets", description=__doc__)
    parser.add_argument("--soundfont", type=Path, default=find_soundfont(), help="a General MIDI .sf2 file")
    parser.add_argument("-o", "--output", type=Path, default=ASSETS, help="the folder to write (assets/)")
    args = parser.parse_args()
    if not shutil.which("fluidsynth"):
        parser.error("fluidsynth is not on the PATH. Install FluidSynth.")
    if not (args.soundfont and args.soundfont.is_file()):
        parser.error("no SoundFont found. Install fluid-soundfont-gm, or name a file with --soundfont.")
    write_examples(args.output / "examples", args.soundfont)
    write_demo(args.output / "demo", args.soundfont)
    write_store(args.output / "demo")
    write_faults(args.output / "demo", args.output / "demo-faults")


if __name__ == "__main__":
    main()
