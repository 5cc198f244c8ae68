"""The live shell, short of ROS itself: its queue, its worker, its health and its sounds."""
