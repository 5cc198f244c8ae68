"""What the detector responded to, and how well that explains it."""
