"""Questions put to a profile. Each answer is a Dataset or a DataFrame."""
