"""Trains the generator of predicted attention on the gaze of recorded drives."""
