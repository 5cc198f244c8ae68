"""What the simulated cameras see, drawn with OpenCV as flat polygons from far to near."""
