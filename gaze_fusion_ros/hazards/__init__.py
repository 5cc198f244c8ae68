"""Conflicts, time to collision and the warning policy."""
