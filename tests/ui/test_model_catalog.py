"""How the page lists the models."""

from pathlib import Path

from inspector.settings import Settings
from inspector.ui.model_catalog import ModelCatalog

PLUGINS = """
class Listener:
    sample_rate = 16000
    def encode(self, audio): ...

class Squeezer(Listener):
    def decode(self, codes): ...
"""


def test_models_are_grouped_by_what_they_declare_and_so_are_plugins():
    Path("team.py").write_text(PLUGINS)
    groups = {}
    for card in ModelCatalog(Settings(), ["team.py:Listener", "team.py:Squeezer"], [], {}).describe():
        groups.setdefault(card["purpose"], []).append(card["name"])
    assert list(groups.items()) == [
        ("Codecs", ["mel-codec", "mimi", "dac", "dac-vae", "encodec", "snac", "Squeezer"]),
        ("Speech", ["whisper", "wav2vec2", "whisper-vq", "s3-tokenizer"]),
        ("Music", ["mert", "musicfm"]),
        ("Video", ["dinov2"]),
        ("Text prompts", ["pe-av", "pe-a-frame", "clap"]),
        ("Other encoders", ["Listener"]),
    ]
