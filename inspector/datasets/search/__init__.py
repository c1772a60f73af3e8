"""Filter, sort, sample and count rows."""
