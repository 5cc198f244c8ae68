"""Training a Darknet detector in torch."""
