"""From pupils, or a vendor's gaze, to the direction in which one driver looks."""
