"""Plumbing that knows nothing of driving: the cache, whole-file writes, compiled code, limits."""
