"""From bytes to samples, and from results to bytes."""
