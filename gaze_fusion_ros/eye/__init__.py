"""From an eye tracker's samples to a gaze direction and what the eye is doing."""
