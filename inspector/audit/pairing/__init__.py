"""The checks that each row belongs to its record and its source."""
