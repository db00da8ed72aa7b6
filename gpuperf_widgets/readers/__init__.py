"""One module per format. Each returns the same Dataset."""
