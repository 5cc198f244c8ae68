"""Training and validating the awareness classifier."""
