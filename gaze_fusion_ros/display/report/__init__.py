"""A replay as one page for a browser. Each part has a fixed budget, however long the drive."""
