"""The recordings and the checkpoints, made on the spot. Speed does not depend on their values."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import av
import numpy as np
import safetensors.torch
import torch
import transformers

from benchmarks.checkpoints import GOLDEN, golden, random_weights
from inspector import open_clip
from inspector.settings import ASSETS

TINY_GOLDENS = {
    "s3-tokenizer": "s3-v2/s3gen.safetensors",
    "whisper-vq": "whisper-vq/published",
    "dac-stereo": "dac-stereo/weights.pth",
    "dac-vae": "dac-vae/weights.pth",
    "mert": "mert/95m",
    "musicfm": "musicfm",
}
TINY_MIMI = {
    **{"num_filters": 2, "hidden_size": 16, "codebook_size": 64, "codebook_dim": 16, "upsample_groups": 16},
    **{"vector_quantization_hidden_dimension": 16, "num_hidden_layers": 1, "intermediate_size": 16},
    **{"num_attention_heads": 2, "num_key_value_heads": 2, "head_dim": 8},
}
TINY_DAC = {"encoder_hidden_size": 2, "decoder_hidden_size": 32, "n_codebooks": 4, "codebook_size": 64}


def recordings(folder: Path, example: str, rate: int, channels: int, seconds: Sequence[float], copies: int) -> Path:
    """16-bit FLAC files of these lengths, cut from a bundled example that is played in a loop."""
    audio = open_clip(str(ASSETS / "examples" / example)).audio
    assert audio
    sound = (audio if audio.channels == channels else audio.mean()).resampled(rate).read()
    sound = (np.broadcast_to(sound, (channels, sound.shape[1])).T.clip(-1, 1) * 32767).astype(np.int16)
    layout = "mono" if channels == 1 else "stereo"
    folder.mkdir()
    for number, length in enumerate(seconds):
        samples = sound.take(np.arange(round(length * rate)) + number * rate, axis=0, mode="wrap")
        file = folder / f"00-{number:04}.flac"
        with av.open(str(file), "w") as container:
            stream = container.add_stream("flac", rate, layout=layout, format="s16")
            frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "s16", layout)
            frame.sample_rate = rate
            container.mux([*stream.encode(frame), *stream.encode(None)])
        for copy in range(1, copies):
            shutil.copy(file, folder / f"{copy:02}-{number:04}.flac")
    return folder


def checkpoint(name: str, folder: Path, tiny: bool) -> Path:
    if tiny and name in TINY_GOLDENS:
        return GOLDEN / TINY_GOLDENS[name]
    folder = folder / name
    if folder.exists():
        return folder
    folder.mkdir()
    torch.manual_seed(0)
    file = folder / "model.safetensors"
    if name == "s3-tokenizer":
        random_weights(golden("s3-v2/full-size-keys.json")["chatterbox"], folder / "s3gen.safetensors")
    elif name == "whisper-vq":
        random_weights(golden("whisper-vq/full-size-keys.json"), file)
        (folder / "config.json").write_text(json.dumps(golden("whisper-vq/full-size-config.json")))
    elif name in ("dac-stereo", "dac-vae"):
        random_weights(golden(f"{name}/full-size-keys.json"), file)
    elif name == "dac":
        network = transformers.DacModel(transformers.DacConfig(sampling_rate=44100, **(TINY_DAC if tiny else {})))
        network.config.save_pretrained(folder)
        _lively_weights(network, file)
    elif name == "mimi":
        network = transformers.MimiModel(transformers.MimiConfig(**(TINY_MIMI if tiny else {})))
        for key, tensor in network.state_dict().items():
            if key.endswith(".embed_sum"):  # codebooks start as zeros
                tensor.normal_(0, 0.3)
        network.save_pretrained(folder)
    elif name == "mert":
        transformers.HubertModel(transformers.HubertConfig()).save_pretrained(folder)  # the sizes of MERT-v1-95M
    else:
        _musicfm(folder)
    return folder


def _lively_weights(network: Any, file: Path) -> None:
    """With the weights that transformers starts from, DAC decodes to near silence."""
    random_weights({key: list(tensor.shape) for key, tensor in network.state_dict().items()}, file)


def _musicfm(folder: Path) -> None:
    file = folder / "random.safetensors"
    random_weights(golden("musicfm/full-size-keys.json"), file)
    tensors = safetensors.torch.load_file(file)
    for key, tensor in tensors.items():
        if key.endswith(("running_var", "bn1.weight", "bn2.weight", "bn3.weight", "spectrogram.window")):
            tensors[key] = torch.ones_like(tensor)
        elif key.endswith("mel_scale.fb"):
            tensors[key] = tensor.abs()
    torch.save({"state_dict": tensors}, folder / "pretrained_msd.pt")
    file.unlink()
    shutil.copy(GOLDEN / "musicfm/msd_stats.json", folder)
