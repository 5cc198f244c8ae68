"""Fitting the parameters of the tracker to drives with truth, and of the warnings to crashes."""
