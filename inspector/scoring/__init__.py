"""Measure every row: its source, its transcript, and what codecs make of it."""
