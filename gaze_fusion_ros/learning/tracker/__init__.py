"""Fitting the tracker's parameters to drives with truth."""
