"""Remake assets/generations/: the example speech as a language model's output, whole and broken in three ways."""

import numpy as np

import inspector
from inspector.datasets.streams.presets import load_preset
from inspector.settings import ASSETS

FRAMES = 125  # five seconds
TEXT = [15496, 11, 995]  # as a model's text ids would be: below the audio's


def main() -> None:
    preset = load_preset("demo")
    codes = inspector.run(ASSETS / "examples" / "speech.flac", "mel-codec").tracks["tokens"].values[:FRAMES]
    frames = codes + np.array(preset.offsets)
    ids, width = frames.ravel().tolist(), frames.shape[1]
    lost, stray = 50 * width + 3, 35 * width + 7
    generations = {
        "clean": [*ids, preset.end_id],
        "slip": [*ids[:lost], *ids[lost + 1 :], preset.end_id],
        "stray": [*ids[:stray], *TEXT[:2], *ids[stray:], preset.end_id],
        "loop": [*ids[: 25 * width], *(ids[25 * width : 60 * width] * 4)[:-5]],
    }
    (ASSETS / "generations").mkdir(exist_ok=True)
    for name, audio in generations.items():
        (ASSETS / "generations" / f"{name}.txt").write_text(f"{[preset.start_id, *audio]}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
