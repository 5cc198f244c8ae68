"""`gaze-fusion train`, with one module a model."""
