"""Streamed, read-only access to rosbag2 and ROS 1 bags."""
