"""Metrics of the user's own: formulas over other metrics, and counts for each launch."""
