"""Road users' trajectories, and warnings about those that the driver has missed."""
