"""Eye trackers' recordings."""
