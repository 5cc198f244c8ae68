"""Darknet models: their files, and their forward pass."""
