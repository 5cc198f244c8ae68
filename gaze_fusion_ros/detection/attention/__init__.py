"""Predicts where a driver would look: from cues in a still, or from a drive's features."""
