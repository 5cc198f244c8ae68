"""A whole study: its table of drives, their task windows, the joined tables and the page."""
