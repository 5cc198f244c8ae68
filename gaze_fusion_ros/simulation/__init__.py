"""Seeded drives with known truth: scenarios, a detector, a driver and the other sensors."""
