"""A drive's conflicts and glances, as tables."""
