"""The node that publishes a bag's inputs at their recorded pace."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

from gaze_fusion_ros.formats.bags.playback import Playback, ros2_name
from gaze_fusion_ros.formats.bags.storage import Record
from gaze_fusion_ros.formats.ros.inputs import CAMERA, OBJECTS, RADAR
from gaze_fusion_ros.nodes.message_classes import CLASSES, PARTS, is_installed, missing_package
from gaze_fusion_ros.nodes.parameters import CHANGED_SETTINGS
from gaze_fusion_ros.nodes.process import DIAGNOSTICS, NAMESPACE, PERCEPTION
from gaze_fusion_ros.support.feedback import Note

_DEPTH = 20
_POLL_S = 0.1
# How long to wait for any subscriber at all; for a perception node, where there are only others;
# and for its detector. DDS may take three seconds to discover a peer.
_ANYONE_S, _OTHERS_S, _LOADING_S = 8.0, 4.0, 20.0
_COMPILING_S = 300.0  # At its first start, the node says nothing until it has compiled.
_SETTLING_S = 0.5  # For the last subscriptions to connect, and the last messages to leave.
_CLOCK_STEP_NS = 10_000_000


class Player(Node):  # type: ignore[misc]
    """Messages go out as they were recorded, stamps and all."""

    def __init__(
        self, playback: Playback, is_interrupted: Callable[[], bool], *, clock: bool = False
    ) -> None:
        super().__init__("player", namespace=NAMESPACE)
        self._playback, self._is_interrupted = playback, is_interrupted
        self._left_out = {n: kind for n, kind in playback.types.items() if not is_installed(kind)}
        for name in self._left_out:
            playback.leave_out(name)
        self._outputs = {
            name: self.create_publisher(CLASSES[kind], ros2_name(name), self._qos(name))
            for name, kind in playback.types.items()
        }
        self._clock_output = clock and self.create_publisher(
            PARTS["rosgraph_msgs/Clock"], "/clock", 1
        )
        self._detector: DiagnosticStatus | None = None
        self._node_up_s: float | None = None
        """When a perception node first reported."""

    def lead_in(self, note: Note) -> None:
        """Describe the rig, and let a perception node get ready, so that it misses no frame."""
        for name, kind in self._left_out.items():
            note(missing_package(name, kind))
        for name in self._outputs:
            if ros2_name(name).lstrip("/") != name.lstrip("/"):
                note(f"{name} is published as {ros2_name(name)}, since ROS 2 refuses that name")
        rig, started_s = self._playback.rig(), time.monotonic()
        listener = self.create_subscription(DiagnosticArray, DIAGNOSTICS, self._on_diagnostics, 10)
        executor = SingleThreadedExecutor()
        executor.add_node(self)
        for record in rig:
            self.send(record)
        while not (self._is_interrupted() or self._is_ready()):
            if time.monotonic() - (self._node_up_s or started_s) > self._patience_s():
                if self._detector:
                    note(f"playing, though the node is not ready: {self._detector.message}")
                break
            executor.spin_once(timeout_sec=_POLL_S)
            for record in rig:
                if record.topic not in self._playback.static:
                    self.send(record)
        self.destroy_subscription(listener)
        executor.shutdown()
        self.sleep_until(time.monotonic() + _SETTLING_S)

    def play(self, rate: float) -> int:
        """Play the bag once, and return how many messages were sent."""
        sent, started_s, first_ns, clock_ns = 0, time.monotonic(), None, 0
        for record in self._playback.stream():
            first_ns = record.recorded_ns if first_ns is None else first_ns
            if not self.sleep_until(started_s + (record.recorded_ns - first_ns) / 1e9 / rate):
                break
            if self._clock_output and record.recorded_ns - clock_ns >= _CLOCK_STEP_NS:
                clock_ns = record.recorded_ns
                self._clock_output.publish(PARTS["rosgraph_msgs/Clock"](clock=PARTS.time(clock_ns)))
            self.send(record)
            sent += 1
        return sent

    def lead_out(self) -> None:
        """Let the last messages arrive."""
        self.sleep_until(time.monotonic() + _SETTLING_S)

    def send(self, record: Record) -> None:
        """Publish one record."""
        self._outputs[record.topic].publish(record.data)

    def sleep_until(self, time_s: float) -> bool:
        """Wait for a time on the steady clock. Return False if interrupted."""
        while not self._is_interrupted():
            if (left_s := time_s - time.monotonic()) <= 0:
                return True
            time.sleep(min(left_s, _POLL_S))
        return False

    def _qos(self, topic: str) -> QoSProfile:
        if topic in self._playback.static:
            depth = self._playback.count(topic)
            return QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        return QoSProfile(depth=_DEPTH)

    def _on_diagnostics(self, message: Any) -> None:
        for status in message.status:
            if status.name == f"{status.hardware_id}: detector":
                self._detector = status
            elif status.name == f"{status.hardware_id}: results":
                self._node_up_s = self._node_up_s or time.monotonic()

    def _heard(self) -> list[str]:
        """Return the types of the topics that someone subscribes to."""
        outputs = self._outputs.items()
        return [self._playback.types[name] for name, o in outputs if o.get_subscription_count()]

    def _patience_s(self) -> float:
        topics = (name for name, _ in self.get_topic_names_and_types())
        ours = (name for name in topics if name.endswith(f"/{CHANGED_SETTINGS}"))
        if not self._node_up_s and any(map(self.count_publishers, ours)):
            return _COMPILING_S
        if self._detector or PERCEPTION in self.get_node_names():
            return _LOADING_S
        return _OTHERS_S if self._heard() else _ANYONE_S

    def _is_ready(self) -> bool:
        is_loaded = self._detector and self._detector.level == DiagnosticStatus.OK
        return bool(
            is_loaded and set(self._heard()) & {*CAMERA.types, *OBJECTS.types, *RADAR.types}
        )
