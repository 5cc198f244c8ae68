"""The rclpy shells. They use only calls that Humble, Jazzy and Kilted share."""
