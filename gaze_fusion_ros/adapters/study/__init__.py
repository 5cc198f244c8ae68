"""A drive as tables for a study: a row a conflict, and a row a glance."""
