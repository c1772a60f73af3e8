"""A whole collection as points, with like beside like."""
