"""Many bags at once: finding them, skipping what is done, the workers, and the tables."""
