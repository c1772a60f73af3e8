"""What a store of a codec's codes cannot say for itself."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CodeFormat:
    frame_rate: float | None  # frames a second; None for a plug-in that declares no rate
    codebook_size: int | None = None  # None for latents, and for a plug-in that declares no size


# Of the built-in codecs with their published weights, by name and variant.
PUBLISHED_FORMATS: dict[tuple[str, str | None], CodeFormat] = {
    ("mel-codec", None): CodeFormat(25.0, 2048),
    ("dac", "44khz"): CodeFormat(44_100 / 512, 1024),
    ("dac", "44khz-16kbps"): CodeFormat(44_100 / 512, 1024),
    ("dac", "24khz"): CodeFormat(75.0, 1024),
    ("dac", "16khz"): CodeFormat(50.0, 1024),
    ("dac-vae", None): CodeFormat(25.0),
    ("encodec", None): CodeFormat(75.0, 1024),
    ("mimi", None): CodeFormat(12.5, 2048),
}
