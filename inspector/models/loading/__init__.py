"""Download checkpoints and read their weights."""
