"""Scores, test sets, and the first paper's experiments."""
