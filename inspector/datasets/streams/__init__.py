"""What a language model generated: token text, presets, and rows that have slipped. See docs/generations.md."""
