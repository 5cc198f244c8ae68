"""Training models on recorded drives."""
