"""The viewer's panel that finds tokens and words."""
