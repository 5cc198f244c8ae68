"""ROS messages, read and built by field name, so that rosbags' and rclpy's share one conversion."""
