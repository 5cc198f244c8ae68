"""A replay against the truth: what the detector, the gaze and their fusion each achieve."""
