"""The checks of each row by itself, and of the store's files."""
