"""Joins an eye tracker's recording and a road camera's into one bag."""
