"""The live nodes' logic, without rclpy."""
