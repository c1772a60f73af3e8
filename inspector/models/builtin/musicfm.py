"""MusicFM's states, the random-projection tokens that it was trained to predict, and its predictions."""

from collections.abc import Sequence
from fractions import Fraction

import torch
from torch import nn
from torch.nn import functional
from transformers import Wav2Vec2ConformerConfig
from transformers.models.wav2vec2_conformer.modeling_wav2vec2_conformer import Wav2Vec2ConformerEncoder

from inspector.errors import InspectorError
from inspector.models.base import AudioExtractor, Setup
from inspector.models.layers.tensors import stacked, to_numpy
from inspector.models.loading.weights import Weights, checkpoint_file, read_json, read_weights
from inspector.models.windows import AudioInput, Piece, Windows, padded
from inspector.tracks import Embeddings, Regular, Tokens, Track

SAMPLE_RATE = 24_000
FFT_SIZE = 2048
MEL_HOP = 240
SUBFRAMES = 4
HOP = MEL_HOP * SUBFRAMES
BUFFERS = {
    "window": "preprocessor_melspec_2048.mel_stft.spectrogram.window",
    "filters": "preprocessor_melspec_2048.mel_stft.mel_scale.fb",
    "projection": "quantizer_melspec_2048_0.random_projection",
    "codebook": "quantizer_melspec_2048_0.codebook",
}


class MusicFm(AudioExtractor):
    input = AudioInput(SAMPLE_RATE)

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        file = checkpoint_file(setup, f"pretrained_{setup.options['variant']}.pt", "*.pt")
        data = file.stem.removeprefix("pretrained_")  # the statistics belong to the weights' own training data
        if (data, setup.options["variant"]) == ("msd", "fma"):
            raise InspectorError(f"{file}: is the msd model. Set the option variant to msd, or name the other file.")
        stats = read_json(file.with_name(f"{data}_stats.json"))
        self._mean, self._deviation = stats["melspec_2048_mean"], stats["melspec_2048_std"]
        weights = read_weights([file]).under("model.").without("cls_token")
        weights = weights.renamed([(theirs, ours) for ours, theirs in BUFFERS.items()])
        with torch.device("meta"):
            network = MusicFmNetwork(weights)
        self.network = weights.into(network, setup.device)
        self.windows = Windows.of_seconds(setup.options["window"], SAMPLE_RATE, HOP)

    def run(self, pieces: Sequence[Piece]) -> list[dict[str, Track]]:
        network = self.network
        predicts = self.setup.options["predicted"] and self.wants("predicted_tokens")
        layer = self.chosen("layer", range(len(network.conformer.layers) + 1))
        audio = stacked([padded(piece.data[0], FFT_SIZE // 2 + 1) for piece in pieces], self.setup.device)
        made = {}
        with torch.autocast(audio.device.type, enabled=False):
            mel = (network.mel(audio) - self._mean) / self._deviation
            if self.wants("tokens"):
                made["tokens"] = network.targets(mel)
        if predicts or self.wants("embeddings"):  # the tokens alone need none of the network's layers
            states = network.states(mel, len(network.conformer.layers) if predicts else layer)
            if predicts:
                made["predicted_tokens"] = network.linear(states[-1]).argmax(dim=2, keepdim=True)
            if self.wants("embeddings"):
                made["embeddings"] = states[layer]

        time, vocabulary = Regular(Fraction(SAMPLE_RATE, HOP)), (network.linear.out_features,)
        results: list[dict[str, Track]] = [{} for _ in pieces]
        for name, batch in made.items():
            for tracks, values in zip(results, to_numpy(batch), strict=True):
                tracks[name] = Embeddings(values, time) if name == "embeddings" else Tokens(values, time, vocabulary)
        return results


class MusicFmNetwork(nn.Module):
    """There is no config file, so the sizes come from the tensors."""

    window: torch.Tensor
    filters: torch.Tensor
    projection: torch.Tensor
    codebook: torch.Tensor

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        for name in BUFFERS:
            self.register_buffer(name, torch.empty(weights[name].shape))
        channels = len(weights["conv.conv.0.conv1.weight"])
        width, flattened = weights["conv.linear.weight"].shape
        blocks = nn.Sequential(_Halving(1, channels), _Halving(channels, channels))
        self.conv = nn.ModuleDict({"conv": blocks, "linear": nn.Linear(flattened, width)})
        config = Wav2Vec2ConformerConfig(
            position_embeddings_type="rotary",
            hidden_act="swish",
            hidden_size=width,
            num_hidden_layers=weights.count(r"conformer\.layers\.(\d+)"),
            num_attention_heads=width // (2 * len(weights["conformer.embed_positions.inv_freq"])),
            intermediate_size=len(weights["conformer.layers.0.ffn1.intermediate_dense.weight"]),
            conv_depthwise_kernel_size=weights["conformer.layers.0.conv_module.depthwise_conv.weight"].shape[-1],
        )
        config._attn_implementation = "sdpa"
        self.conformer = Wav2Vec2ConformerEncoder(config)
        self.linear = nn.Linear(width, len(weights["codebook"]))

    def mel(self, audio: torch.Tensor) -> torch.Tensor:
        """[B, N] to dB [B, 128, N // MEL_HOP]."""
        power = torch.stft(audio, FFT_SIZE, MEL_HOP, window=self.window, return_complex=True).abs().square()
        return 10 * (self.filters.T @ power[..., :-1]).clamp(min=1e-10).log10()

    def targets(self, mel: torch.Tensor) -> torch.Tensor:
        frames = mel.shape[2] // SUBFRAMES
        vectors = mel[..., : frames * SUBFRAMES].mT.reshape(len(mel), frames, -1) @ self.projection
        return (vectors @ functional.normalize(self.codebook).T).argmax(dim=2, keepdim=True)

    def states(self, mel: torch.Tensor, last: int) -> list[torch.Tensor]:
        """States 0 to `last`, each [B, T, D]. The conformer's own forward does not return them."""
        states = [self.conv["linear"](self.conv["conv"](mel[:, None]).flatten(1, 2).mT)]
        positions = self.conformer.embed_positions(states[0])
        for layer in self.conformer.layers[:last]:
            states.append(layer(states[-1], relative_position_embeddings=positions))
        if last == len(self.conformer.layers):
            states[-1] = self.conformer.layer_norm(states[-1])
        return states


class _Halving(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv1, self.conv3 = (nn.Conv2d(inputs, outputs, 3, 2, 1) for _ in range(2))
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1)
        self.bn1, self.bn2, self.bn3 = (nn.BatchNorm2d(outputs) for _ in range(3))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (self.bn2(self.conv2(self.bn1(self.conv1(x)).relu())) + self.bn3(self.conv3(x))).relu()
