"""Where each result goes, the most urgent first."""

from __future__ import annotations

import secrets
import threading
import time
import traceback
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Protocol

from gaze_fusion_ros.config import CAMERAS, Settings
from gaze_fusion_ros.detection.classes import without_machines
from gaze_fusion_ros.formats.ros.outputs import (
    AWARENESS,
    AWARENESS_TYPE,
    OPTIONAL_TYPES,
    OUTPUT_TYPES,
    WARNINGS,
    OutputConverter,
    Parts,
)
from gaze_fusion_ros.formats.ros.rig import Rig
from gaze_fusion_ros.formats.ros.standard_outputs import (
    AUTOWARE,
    DETECTIONS,
    MARKERS,
    ODOMETRY,
    PREDICTED_OBJECTS,
    AutowareConverter,
    MarkerConverter,
    detections_message,
    odometry_message,
    transform_message,
)
from gaze_fusion_ros.formats.ros.topics import DETECTIONS_TYPE, OUTPUT_NAMESPACE, TRANSFORMS_TYPE
from gaze_fusion_ros.formats.ros.transforms import TransformTree
from gaze_fusion_ros.live.zeromq import ResultStream
from gaze_fusion_ros.results import FrameResult, Status
from gaze_fusion_ros.samples import MAIN_CAMERA, Frame

TF = "/tf"
OVERLAY = f"{OUTPUT_NAMESPACE}overlay/compressed"
LIVE_TYPES = {
    **OUTPUT_TYPES,
    **OPTIONAL_TYPES,
    AWARENESS: AWARENESS_TYPE,
    PREDICTED_OBJECTS: f"{AUTOWARE}/msg/PredictedObjects",
    ODOMETRY: "nav_msgs/msg/Odometry",
    TF: TRANSFORMS_TYPE,
    DETECTIONS: DETECTIONS_TYPE,
    MARKERS: "visualization_msgs/msg/MarkerArray",
    OVERLAY: "sensor_msgs/msg/CompressedImage",
}
_LISTENING_S = 2.0  # The vehicle's own transform has this long to show before ours is sent.
_STOPPING_S = 2.0


class Serialiser(Protocol):
    """The publishers of `LIVE_TYPES`."""

    parts: Parts

    def offers(self, topic: str) -> bool:
        """Tell whether this topic's message package is installed."""

    def is_heard(self, topic: str) -> bool:
        """Tell whether anyone subscribes."""

    def publish(self, topic: str, message: Any) -> None:
        """Send a message, which may be serialised already."""

    def serialize(self, message: Any) -> bytes:
        """Return a message as it is sent."""

    def draw(self, frame: Frame, result: FrameResult, image_frame: str) -> Any:
        """Return the overlay's message."""


class Publishers:
    """Builds a message only where it has a reader, except for our own few."""

    def __init__(self, settings: Settings, serialiser: Serialiser) -> None:
        outputs = settings.outputs
        self.localisation = TransformTree(settings.vehicle.base_frame)
        self._offers_autoware = outputs.autoware and serialiser.offers(PREDICTED_OBJECTS)
        self.serves_autoware = False
        """Whether a planner listened to the latest result. Without one there is no fault."""
        self.autoware_fault: str | None = None
        """Why the latest result could not be given to Autoware."""
        self.has_odometry_input = False
        self._settings, self._serialiser = settings, serialiser
        # Ids begin at 1 after every restart, which a planner must not take for old acquaintances.
        uuid_prefix = secrets.token_bytes(8)
        self._ours = OutputConverter(serialiser.parts, settings, uuid_prefix)
        self._autoware = AutowareConverter(outputs.map_frame, uuid_prefix)
        self._markers = MarkerConverter(serialiser.parts, settings.vehicle)
        self._painter = _Painter(serialiser)
        self._first_result_s: float | None = None
        self._stream = None
        if outputs.zeromq:
            self._stream = ResultStream(outputs.zeromq_endpoint)

    @property
    def needs_tf(self) -> bool:
        """Whether anything still depends on the vehicle's /tf."""
        return self._offers_autoware or self._may_send_transform

    @property
    def _may_send_transform(self) -> bool:
        has_its_own = self.has_odometry_input or self.localisation.base_has_parent
        return self._settings.outputs.ego_transform and not has_its_own

    def warn(self, result: FrameResult) -> Any:
        """Publish a frame's warnings, ahead of all else, and return their message."""
        self._serialiser.publish(WARNINGS, message := self._ours.warnings(result))
        return message

    def send(self, frame: Frame, result: FrameResult, rig: Rig) -> Iterator[tuple[str, Any]]:
        """Publish the other messages, and yield each as soon as it is out. The overlay follows."""
        for topic, message in self._messages(frame, result, rig):
            self._serialiser.publish(topic, message)
            yield topic, message
        if self._serialiser.is_heard(OVERLAY):
            self._painter.offer(frame, result, rig.image_frame)

    def close(self) -> None:
        """Stop drawing, and free the stream's address."""
        self._painter.close()
        if self._stream:
            self._stream.close()

    def _messages(self, frame: Frame, result: FrameResult, rig: Rig) -> Iterator[tuple[str, Any]]:
        serialiser = self._serialiser
        yield from self._ours.others(result, rig.camera_frame)
        if self._stream:
            self._stream.send(result)
        # Ahead of the objects, so that a planner has it when they arrive.
        if serialiser.is_heard(AWARENESS):
            yield AWARENESS, self._ours.awareness(result)
        self.serves_autoware = self._offers_autoware and serialiser.is_heard(PREDICTED_OBJECTS)
        if self.serves_autoware:
            yield from self._for_autoware(result)
        yield from self._ego_motion(result)
        if frame.source == MAIN_CAMERA and frame.is_searched and serialiser.is_heard(DETECTIONS):
            shown = replace(frame, detections=without_machines(frame.detections))
            yield DETECTIONS, detections_message(serialiser.parts, shown, rig.image_frame)
        if serialiser.is_heard(MARKERS):
            yield MARKERS, self._markers.convert(result)

    def _for_autoware(self, result: FrameResult) -> Iterator[tuple[str, Any]]:
        """Yield nothing where unsure: to a planner, an empty message means a clear road."""
        map_frame, base_frame = self._settings.outputs.map_frame, self._settings.vehicle.base_frame
        map_from_base = self.localisation.from_base(map_frame, result.stamp_ns)
        if map_from_base is None:
            self.autoware_fault = (
                f"/tf does not place {base_frame} in {map_frame} at the result's stamp. Start the "
                "vehicle's localisation, or set outputs.autoware to false."
            )
        elif not (result.objects or _sees_the_road(result.status)):
            self.autoware_fault = (
                f"The camera is {result.status.camera}, so the road is not known to be clear."
            )
        elif result.ego is None:
            self.autoware_fault = (
                "Velocities over the ground are unknown. Give the node a fix, a twist or odometry."
            )
        else:
            self.autoware_fault = None
            yield PREDICTED_OBJECTS, self._autoware.convert(result, map_from_base)

    def _ego_motion(self, result: FrameResult) -> Iterator[tuple[str, Any]]:
        now_s, parts = time.monotonic(), self._serialiser.parts
        self._first_result_s = self._first_result_s or now_s
        if result.ego:
            base_frame = self._settings.vehicle.base_frame
            odometry = odometry_message(parts, result.stamp_ns, result.ego, base_frame)
            yield ODOMETRY, odometry
            if self._may_send_transform and now_s - self._first_result_s >= _LISTENING_S:
                yield TF, transform_message(parts, odometry)


def _sees_the_road(status: Status) -> bool:
    """A list may stand in for the camera. A further camera may not, as it may look elsewhere."""
    lists = (state for role, state in status.sources if role not in CAMERAS)
    return "ok" in (status.camera, *lists)


class _Painter:
    """Draws and publishes the newest frame's overlay, on a thread that nothing waits for."""

    def __init__(self, serialiser: Serialiser) -> None:
        self._serialiser = serialiser
        self._changed = threading.Condition()
        self._newest: tuple[Frame, FrameResult, str] | None = None
        self._is_closed = self._has_failed = False
        self._thread = threading.Thread(target=self._paint, name="overlay", daemon=True)

    def offer(self, frame: Frame, result: FrameResult, image_frame: str) -> None:
        """Replace the frame that waits, if one does."""
        with self._changed:
            self._newest = frame, result, image_frame
            self._changed.notify()
            if self._thread.ident is None:
                self._thread.start()

    def close(self) -> None:
        """Finish the picture in hand, so that it is not published once the publishers are gone."""
        with self._changed:
            self._is_closed = True
            self._changed.notify()
        if self._thread.is_alive():
            self._thread.join(_STOPPING_S)

    def _paint(self) -> None:
        while newest := self._take():
            self._publish(*newest)

    def _publish(self, frame: Frame, result: FrameResult, image_frame: str) -> None:
        """A bug that one frame sets off costs only that picture. The first is reported."""
        try:
            self._serialiser.publish(OVERLAY, self._serialiser.draw(frame, result, image_frame))
        except Exception:  # noqa: BLE001
            if not self._has_failed:
                traceback.print_exc()
            self._has_failed = True

    def _take(self) -> tuple[Frame, FrameResult, str] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._newest or self._is_closed)
            newest, self._newest = self._newest, None
            return None if self._is_closed else newest
