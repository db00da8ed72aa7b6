"""What metrics mean, and how one follows from others."""
