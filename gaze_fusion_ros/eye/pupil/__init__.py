"""From an infrared image of an eye to its pupil. Begin with `tracker.py`."""
