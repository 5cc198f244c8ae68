"""The recordings of eye trackers: one module a format, and `formats` to tell them apart."""
