"""PE-AV: audio, video and joint embeddings that can be compared with text and with each other."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from inspector.errors import InspectorError
from inspector.media.clip import Clip
from inspector.media.video import Video
from inspector.models.base import Extractor, Prompted, Setup, TakesFeatures
from inspector.models.builtin import perception_meta
from inspector.models.builtin.perception import HOP, INPUT, SAMPLE_RATE, TextEncoder, attend, codec_features
from inspector.models.layers.tensors import to_numpy
from inspector.models.loading.pretrained import load_pretrained, model_folder
from inspector.models.loading.weights import read_json
from inspector.models.windows import Piece
from inspector.tracks import Embeddings, Regular, Scores, Spans, Track

with redirect_stdout(None):  # it prints a harmless "[ERROR]" about its own docstrings
    from transformers import PeAudioVideoConfig, PeAudioVideoModel

RATE = Fraction(SAMPLE_RATE, HOP)
FRAMES_AT_ONCE = 4  # the vision tower takes 60 MB for each
UNEVEN_SECONDS = 0.5  # streams that end further apart get a window edge between them
MOST_STEPS = 9999  # of any encoder, as in Meta's code


@dataclass(frozen=True, eq=False)
class _Window:
    """Pictures are decoded only when they are run."""

    samples: np.ndarray | None
    video: Video | None
    frames: np.ndarray  # indices


class PeAv(Extractor, Prompted, TakesFeatures):
    batch_size = 1

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        meta = perception_meta.meta_config(setup)
        if meta is None:
            self.network, self._frame_count = _load(setup), _frame_count(model_folder(setup))
        else:
            self.network = perception_meta.load_pe_av(PeAudioVideoModel, meta, setup)
            self._frame_count = perception_meta.frame_count(meta)
        keeps_norm = meta is not None and perception_meta.keeps_final_norm(meta)
        self._text = TextEncoder(self.network.text_model, setup, keeps_norm)
        self._audio, self._video = self.network.audio_model, self.network.video_model
        self._side = self._video.video_encoder.embedder.vision_model.timm_model.patch_embed.img_size[0]  # pixels

    def cut(self, clip: Clip) -> Iterator[Piece]:
        audio = INPUT.prepare(clip) if clip.audio else None
        video = clip.video
        for start, end in pairwise(self._edges(clip)):
            samples = audio.cut(int(start * SAMPLE_RATE), math.ceil(end * SAMPLE_RATE)).read()[0] if audio else None
            frames = np.zeros(0, int)
            if video:
                frames = np.flatnonzero((video.times >= float(start)) & (video.times < float(end)))
            if video and not len(frames) and start < video.duration:
                frames = video.index_at(np.array([float(start)]))  # the picture that is still on screen
            window = _Window(samples if samples is not None and len(samples) else None, video, frames)
            yield Piece(window, start, (start, end))

    def notes(self, clip: Clip) -> list[str]:
        notes = list(INPUT.notes(clip)) if clip.audio else ["no sound track, so video only"]
        if clip.video:
            notes.append(f"{self._frame_count or 'all'} frames, squashed to {self._side}×{self._side}")
        windows = len(self._edges(clip)) - 1
        return [*notes, f"run in {windows} windows"] if windows > 1 else notes

    def batch_key(self, piece: Piece) -> Hashable:
        return None  # each runs alone, as padding leaks through the codec

    def run(self, pieces: Sequence[Piece]) -> list[dict[str, Track]]:
        results = []
        for piece in pieces:
            window, embedder = piece.data, self._audio.audio_encoder.embedder
            codec = None if window.samples is None else codec_features(embedder, window.samples)
            frames = self._frame_features(window.video, self._chosen(window.frames)) if len(window.frames) else None
            starts = (window.video.times[window.frames] - float(piece.start)).clip(0) if window.video else np.zeros(1)
            results.append(self._tracks(codec, frames, np.r_[starts, float(piece.keep[1] - piece.start)]))
        return results

    def from_features(self, codec: np.ndarray | None, frames: np.ndarray | None) -> dict[str, Track]:
        codec_tensor = self._as_tensor("codec", codec, self._audio.audio_encoder.embedder.data_proj.in_features)
        frame_tensor = self._as_tensor("frames", frames, self._video.video_encoder.embedder.proj.in_features)
        if frame_tensor is not None:
            frame_tensor = frame_tensor[:, self._chosen(np.arange(frame_tensor.shape[1]))]
        steps = [len(values) for values in (codec, frames) if values is not None]
        return self._tracks(codec_tensor, frame_tensor, np.array([0, float(steps[0] / RATE)]))

    def score(self, tracks: Mapping[str, Track], prompts: tuple[str, ...]) -> dict[str, Track]:
        """Plain dot products. Each embedding has a text head of its own."""
        heads = {"audio": self._audio.text_audio_head, "video": self._video.text_video_head}
        heads["joint"] = self.network.text_audio_video_head
        text = self._text(prompts)
        return {
            f"{name}_scores": Scores(tracks[name].values @ to_numpy(head(text)).T, tracks[name].time, prompts)
            for name, head in heads.items()
            if name in tracks
        }

    def _as_tensor(self, name: str, values: np.ndarray | None, width: int) -> torch.Tensor | None:
        """Checks precomputed features [T, width], and gives them as [1, T, width]."""
        if values is None:
            return None
        if not (values.shape[1:] == (width,) and 0 < len(values) <= MOST_STEPS and np.isfinite(values).all()):
            raise InspectorError(
                f"{name}: is {list(values.shape)}. Give finite values [T, {width}], with T up to {MOST_STEPS}."
            )
        return torch.tensor(values.copy(), dtype=torch.float32, device=self.setup.device)[None]

    def _edges(self, clip: Clip) -> list[Fraction]:
        """Windows of equal length, so that the last is not a scrap. The joint encoder needs one span of both."""
        ends = sorted(part.duration for part in (clip.audio, clip.video) if part is not None)
        ends = ends if ends[-1] - ends[0] > UNEVEN_SECONDS else ends[-1:]
        edges = []
        for first, stop in pairwise([0, *(math.ceil(end * RATE - 1e-6) for end in ends)]):
            count = math.ceil((stop - first) / (self.setup.options["window"] * RATE))
            edges += [(first + index * (stop - first) // count) / RATE for index in range(count)]
        return [*edges, Fraction(clip.duration)]

    def _chosen(self, frames: np.ndarray) -> np.ndarray:
        count = self._frame_count
        return frames[np.arange(count) * (len(frames) - 1) // (count - 1)] if count and len(frames) else frames

    def _frame_features(self, video: Video, indices: np.ndarray) -> torch.Tensor:
        """[1, F, 1024]"""
        distinct, repeats = np.unique(indices, return_inverse=True)
        pictures, features = (_squashed(picture, self._side) for picture in video.frames(distinct)), []
        while batch := list(islice(pictures, FRAMES_AT_ONCE)):
            pixels = torch.cat(batch).to(self.setup.device)
            features.append(self._video.video_encoder.embedder.vision_model(pixels).logits)
        return functional.normalize(torch.cat(features).float())[None, repeats]

    def _tracks(self, codec: torch.Tensor | None, frames: torch.Tensor | None, times: np.ndarray) -> dict[str, Track]:
        """`times` are the starts of the window's pictures, and then its end."""
        time = Spans(np.array([[0, times[-1]]]))
        tracks: dict[str, Track] = {}
        vectors = {}
        if codec is not None:
            pooled, heard = attend(self._audio.audio_encoder, codec)
            vectors["audio"] = self._audio.audio_head(pooled)
            tracks["embeddings"] = Embeddings(to_numpy(heard[0]), Regular(RATE))
        if frames is not None:
            pooled, seen = attend(self._video.video_encoder, self._video.video_encoder.embedder.proj(frames))
            vectors["video"] = self._video.video_head(pooled)
            edges = np.interp(np.linspace(0, len(times) - 1, seen.shape[1] + 1), np.arange(len(times)), times)
            tracks["video_states"] = Embeddings(to_numpy(seen[0]), Spans(np.stack([edges[:-1], edges[1:]], axis=1)))
        if codec is not None and frames is not None:
            vectors["joint"] = self._joint(heard, seen)
        tracks |= {name: Embeddings(to_numpy(vector), time) for name, vector in vectors.items()}
        if "joint" in vectors:
            tracks["agreement"] = Scores(tracks["audio"].values @ tracks["video"].values.T, time, ("audio with video",))
        return tracks

    def _joint(self, heard: torch.Tensor, seen: torch.Tensor) -> torch.Tensor:
        encoder = self.network.audio_video_encoder
        stretched = functional.interpolate(encoder.embedder.video_proj(seen.mT), heard.shape[1], mode="nearest").mT
        both = encoder.embedder.concat_modality_proj(torch.cat([heard, encoder.embedder.video_norm(stretched)], dim=2))
        return self.network.audio_video_head(attend(encoder, both)[0])


def _load(setup: Setup) -> Any:
    folder = model_folder(setup)
    config = PeAudioVideoConfig.from_pretrained(folder)
    # transformers would build the vision head with two outputs.
    vision = read_json(folder / "config.json")["audio_video_config"]["video_config"]["vision_config"]
    config.audio_video_config.video_config.vision_config.num_labels = vision["num_classes"]  # type: ignore[union-attr]
    return load_pretrained(PeAudioVideoModel, setup, config=config)


def _frame_count(folder: Path) -> int | None:
    """Transformers 5 saves it inside the processor's file, and earlier versions in a file of their own."""
    combined = folder / "processor_config.json"
    nested = read_json(combined).get("video_processor") if combined.exists() else None
    return (nested or read_json(folder / "video_preprocessor_config.json")).get("num_frames")


def _squashed(picture: np.ndarray, side: int) -> torch.Tensor:
    """RGB [height, width, 3] to [1, 3, side, side] in -1 to 1, rounded to bytes on the way as Meta's transform does."""
    pixels = torch.from_numpy(picture).permute(2, 0, 1)[None].float()
    return functional.interpolate(pixels, (side, side), mode="bilinear", antialias=True).round() / 127.5 - 1
