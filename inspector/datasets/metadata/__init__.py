"""The record that describes each row, and the files that records come from."""
