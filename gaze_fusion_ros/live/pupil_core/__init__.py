"""The bridge to Pupil Capture."""
