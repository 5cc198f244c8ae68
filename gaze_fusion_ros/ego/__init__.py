"""The vehicle's own motion, the checks between its sensors, and the camera's extrinsics."""
