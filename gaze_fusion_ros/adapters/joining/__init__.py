"""Puts the files of an eye tracker and a GPS logger on the road camera's clock."""
