"""Pictures of the results, for people."""
