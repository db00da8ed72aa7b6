"""What the parts of a metric's name mean, in plain words. `metrics/search` puts them together."""
