"""Logs of the vehicle's position or speed."""
