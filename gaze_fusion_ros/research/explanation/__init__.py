"""What the detector responded to."""
