"""Reviewers' verdicts on rows, and exports."""
