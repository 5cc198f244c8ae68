"""Bags of every storage format."""
