"""The node that publishes a Pupil Core headset's scene camera, and its gaze or eye images."""

from __future__ import annotations

import threading
from array import array
from contextlib import ExitStack

from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.formats.ros.topics import POINT_TYPE
from gaze_fusion_ros.live.pupil_core.bridge import (
    GAZE,
    NAME,
    SCENE,
    Bridge,
    StampedGaze,
    StampedImage,
)
from gaze_fusion_ros.live.status import Report
from gaze_fusion_ros.nodes.message_classes import CLASSES, PARTS
from gaze_fusion_ros.nodes.parameters import NodeWithOverrides, Parameters
from gaze_fusion_ros.nodes.process import Diagnostics, input_namespace, node_options, steady_timer

_IMAGE = "sensor_msgs/msg/CompressedImage"
_WATCH_S = 0.25
# Gaze comes in bursts, which must fit.
_GAZE_DEPTH = 200
_IMAGE_DEPTH = 10
_FAILED = Report(NAME, "ERROR", "the bridge has failed. Its log says why. Restart the node.")


class PupilCoreNode(NodeWithOverrides):
    """The bridge has its own thread, because a busy executor would spoil its clock readings."""

    def __init__(self, settings: Settings | None = None) -> None:
        self._started = ExitStack()  # rclpy also destroys a node whose constructor has raised.
        super().__init__(NAME, **node_options(settings))
        settings = Parameters(self, lambda: True, prefixes=("pupil_core.",)).settings()
        ros_clock = self.get_clock()
        self._bridge = Bridge(settings.pupil_core, lambda: ros_clock.now().nanoseconds)
        self._started.callback(self._bridge.close)
        glasses = f"{input_namespace(self)}/glasses"
        self._by_stream = {
            stream: self.create_publisher(CLASSES[POINT_TYPE], f"{glasses}/gaze", _GAZE_DEPTH)
            if stream == GAZE
            else self.create_publisher(
                CLASSES[_IMAGE], f"{glasses}/{stream}/image/compressed", _IMAGE_DEPTH
            )
            for stream in self._bridge.streams
        }
        self._diagnostics = Diagnostics(self)
        steady_timer(self, _WATCH_S, self._watch)
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._relay, name=NAME, daemon=True)
        self._thread.start()
        self._started.callback(self._thread.join)
        self._started.callback(self._stopping.set)

    def destroy_node(self) -> None:
        """Disconnect."""
        self._started.close()
        super().destroy_node()

    def _relay(self) -> None:
        while not self._stopping.is_set():
            for sample in self._bridge.step():
                self._publish(sample)

    def _publish(self, sample: StampedImage | StampedGaze) -> None:
        if isinstance(sample, StampedGaze):
            stream, camera, message = GAZE, SCENE, CLASSES[POINT_TYPE]()
            message.point.x, message.point.y = map(float, sample.pixel)
        else:
            stream = camera = sample.stream
            message = CLASSES[_IMAGE](format="jpeg", data=array("B", sample.jpeg))
        message.header = PARTS.header(sample.stamp_ns, f"{camera}_camera")
        self._by_stream[stream].publish(message)

    def _watch(self) -> None:
        self._diagnostics.update([self._bridge.report() if self._thread.is_alive() else _FAILED])
