"""Ego motion, association, the road users' filter and their predicted paths."""
