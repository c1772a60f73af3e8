"""Speech from Piper voices, clean or through a simulated channel."""

from collections.abc import Iterator
from functools import cache
from itertools import accumulate, cycle
from pathlib import Path

import numpy as np
import onnxruntime
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice

from .dsp import RATE, bandpass, fade, mix, normalize, pan, reverb

VOICE_RATE = 22_050
VOICES = {"ljspeech": "en_US-ljspeech-medium", "john": "en_US-john-medium", "cori": "en_GB-cori-high"}
SENTENCES = Path(__file__).with_name("sentences.txt")
NOISY, REVERBERANT, TELEPHONE = {4, 14, 19}, {10, 22}, {6, 17}  # lines of SENTENCES, from zero

OPENING = (
    "Every sound you hear can be written as a string of tokens. Look closely, and you can watch a voice take shape."
)
CONVERSATION = (
    ("cori", "Did you listen to the new checkpoint?"),
    ("john", "I did. The voices are clear, but the cymbals sound like rain."),
    ("cori", "How many codebooks did you keep?"),
    ("john", "Only four."),
    ("cori", "Try all twelve. The fine detail lives in the last few."),
)


@cache
def load(voice: str) -> PiperVoice:
    locale, name, quality = VOICES[voice].split("-")
    model = f"en/{locale}/{name}/{quality}/{VOICES[voice]}.onnx"
    onnxruntime.set_seed(0)  # the model draws its noise inside the graph
    return PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", f) for f in (model, f"{model}.json")))


def say(text: str, voice: str) -> np.ndarray:
    pause = np.zeros(VOICE_RATE // 10)
    sentences = [np.r_[pause, chunk.audio_float_array, pause] for chunk in load(voice).synthesize(text)]
    return normalize(soxr.resample(np.concatenate(sentences), VOICE_RATE, RATE))


def conversation() -> np.ndarray:
    turns = [pan(say(text, voice), -0.6 if voice == "cori" else 0.6) for voice, text in CONVERSATION]
    *onsets, end = accumulate((turn.shape[-1] / RATE + 0.1 for turn in turns), initial=0.1)
    return normalize(mix(zip(onsets, turns, strict=True), end))


def rows(rng: np.random.Generator) -> Iterator[tuple[np.ndarray, dict[str, str]]]:
    for line, (text, voice) in enumerate(zip(SENTENCES.read_text(encoding="utf-8").splitlines(), cycle(VOICES))):
        audio = say(text, voice)
        if line in NOISY:
            noise = bandpass(rng.normal(size=audio.size), 60, 1200, order=1)
            audio += fade(noise) * audio.std() / noise.std() / 4  # 12 dB below the speech
        elif line in REVERBERANT:
            audio = reverb(audio, 1.1, rng)
        elif line in TELEPHONE:
            audio = bandpass(np.tanh(3 * audio), 300, 3400, order=8)
        yield normalize(audio, rng.uniform(-14, -3) if line else -3), {"text": text, "voice": voice}
