"""A small planner that imitates an expert on simulated drives, to show the attention branch."""
