"""Fit mel-codec's table to the demo's own sources. A new table is a new bitstream version."""

import json

import numpy as np

from inspector.media.clip import open_clip
from inspector.models.builtin.mel_codec import CODE_BITS, CODEBOOKS, TABLE_FILE, MelCodec, analyse
from inspector.settings import ASSETS

FRAMES_A_CLIP = 250  # so that long pieces do not outweigh the speech
GAINS = (1.0, 0.3, 0.05)  # recordings vary in level far more than the demo's do


def main() -> None:
    frames = []
    for path in sorted((ASSETS / "demo" / "sources").iterdir()):
        samples = MelCodec.input.prepare(open_clip(str(path))).read()[0]
        frames += [analyse(samples * gain)[:FRAMES_A_CLIP] for gain in GAINS]
    coefficients = np.concatenate(frames)  # [T, 256]
    deviation = coefficients.std(axis=0)

    error, owners = deviation.copy(), []
    for _ in range(CODEBOOKS * CODE_BITS):  # each bit goes where it halves the largest error
        owners.append(int(error.argmax()))
        error[owners[-1]] /= 2
    coded = list(dict.fromkeys(owners))

    table = {
        "mean": coefficients.mean(axis=0).round(3).tolist(),
        "coded": coded,
        "deviation": deviation[coded].round(3).tolist(),
        "owners": [coded.index(owner) for owner in owners],
    }
    TABLE_FILE.write_text(json.dumps(table) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
