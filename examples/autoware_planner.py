r"""Limit the speed for what the driver has missed, by joining PredictedObjects and awareness.

The limit goes out on `speed_limit`, in m/s. The UUIDs are Autoware's, so its own objects serve too:

python autoware_planner.py --ros-args \
    -r /gaze_fusion/predicted_objects:=/perception/object_recognition/objects
"""

import math
import time
from collections.abc import Iterator
from contextlib import suppress

import rclpy
from autoware_perception_msgs.msg import PredictedObject, PredictedObjects
from geometry_msgs.msg import Pose
from nav_msgs.msg import Odometry
from rclpy.executors import ExternalShutdownException
from std_msgs.msg import Float32

from gaze_fusion_msgs.msg import ObjectAwarenessArray

TOPICS = {
    PredictedObjects: "/gaze_fusion/predicted_objects",
    ObjectAwarenessArray: "/gaze_fusion/awareness",
    Odometry: "/localization/kinematic_state",
}
CRUISE_MPS, FAULT_MPS, BRAKING_MPS2 = 14.0, 2.0, 1.5
FRONT_M, HALF_LANE_M = 3.65, 2.0
AWARE, SILENCE_S = 0.5, 0.5

newest = {}
"""When each type of message last came, and the message."""


def gaps_m(found: PredictedObject, ego: Pose) -> Iterator[float]:
    """Yield the room to stop in, for each place on its paths that is in the lane straight ahead."""
    yaw = 2 * math.atan2(ego.orientation.z, ego.orientation.w)
    for path in found.kinematics.predicted_paths:
        for pose in path.path:
            x, y = pose.position.x - ego.position.x, pose.position.y - ego.position.y
            ahead_m = x * math.cos(yaw) + y * math.sin(yaw) - FRONT_M
            if ahead_m > 0 and abs(y * math.cos(yaw) - x * math.sin(yaw)) < HALF_LANE_M:
                yield max(ahead_m - found.shape.dimensions.x / 2, 0.0)


def speed_limit() -> tuple[float, str]:
    """Return the limit and its reason."""
    recent = {kind: m for kind, (at_s, m) in newest.items() if time.monotonic() - at_s < SILENCE_S}
    if len(recent) < len(TOPICS):
        return FAULT_MPS, "fault: silence is not a clear road"
    # An object without an entry, or without awareness, is not known to have been seen.
    noticed = {
        bytes(entry.object_id.uuid)
        for entry in recent[ObjectAwarenessArray].objects
        if entry.has_awareness and entry.awareness >= AWARE
    }
    limits = [
        (math.sqrt(2 * BRAKING_MPS2 * gap_m), f"slowing for {uuid.hex()}")
        for found in recent[PredictedObjects].objects
        if (uuid := bytes(found.object_id.uuid)) not in noticed
        for gap_m in gaps_m(found, recent[Odometry].pose.pose)
    ]
    return min([(CRUISE_MPS, "nothing is missed"), *limits])


def keep(message: object) -> None:
    """Note a message and its arrival."""
    newest[type(message)] = time.monotonic(), message


def plan() -> None:
    """Publish the limit, and print it."""
    limit_mps, reason = speed_limit()
    publisher.publish(Float32(data=limit_mps))
    print(f"{limit_mps:.1f} m/s, {reason}", flush=True)


rclpy.init()
node = rclpy.create_node("planner")
publisher = node.create_publisher(Float32, "speed_limit", 1)
for kind, topic in TOPICS.items():
    node.create_subscription(kind, topic, keep, 1)
node.create_timer(0.1, plan)
with suppress(KeyboardInterrupt, ExternalShutdownException):
    rclpy.spin(node)
