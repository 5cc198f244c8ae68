"""Print where each road user will be in two seconds, from the ROS topic."""

from contextlib import suppress

import numpy as np
import rclpy
from rclpy.executors import ExternalShutdownException

from gaze_fusion_msgs.msg import RoadUserArray


def show(message: RoadUserArray) -> None:
    """Print one frame."""
    for user in message.road_users:
        x, y = np.reshape(user.path_m, (-1, 2))[round(2 / user.path_step_s)]
        awareness = f"{user.awareness:.2f}" if user.has_awareness else "unknown"
        print(f"{user.id}: ({x:.1f}, {y:.1f}) m in 2 s, awareness {awareness}", flush=True)


rclpy.init()
node = rclpy.create_node("planner")
node.create_subscription(RoadUserArray, "/gaze_fusion/road_users", show, 1)
with suppress(KeyboardInterrupt, ExternalShutdownException):
    rclpy.spin(node)
