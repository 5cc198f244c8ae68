"""Explanations of moments of a drive, beside the gaze, and HAG-XAI fitted to that gaze."""
