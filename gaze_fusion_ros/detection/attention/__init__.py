"""Predicts where a driver would look, from the features of the detector's backbone."""
