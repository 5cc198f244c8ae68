"""The perception node: inputs in, road users and warnings out."""

from __future__ import annotations

import time
from array import array
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import cv2
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.serialization import serialize_message

from gaze_fusion_ros.config import WHILE_DRIVING, PageSettings, Settings
from gaze_fusion_ros.display.overlay import draw_overlay
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.ros.standard_outputs import AUTOWARE, PREDICTED_OBJECTS
from gaze_fusion_ros.live.health import Health
from gaze_fusion_ros.live.page.page import Page
from gaze_fusion_ros.live.publishers import LIVE_TYPES, OVERLAY, TF
from gaze_fusion_ros.live.status import Report
from gaze_fusion_ros.live.worker import NOT_RECORDING, Worker
from gaze_fusion_ros.nodes.message_classes import CLASSES, PARTS
from gaze_fusion_ros.nodes.parameters import NodeWithOverrides, Parameters
from gaze_fusion_ros.nodes.process import (
    NAMESPACE,
    PERCEPTION,
    Diagnostics,
    node_options,
    relative,
    steady_timer,
)
from gaze_fusion_ros.nodes.subscriptions import Subscriptions
from gaze_fusion_ros.results import FrameResult
from gaze_fusion_ros.samples import Frame

_DEPTH = 10
_JPEG_QUALITY = 85
_JPEG_FORMAT = "bgr8; jpeg compressed bgr8"  # In the words of compressed_image_transport.
_MARK = "mark"
"""A `std_msgs/String` on this topic puts a marker of that name into the recording."""
_WATCH_S = 0.1
_NO_AUTOWARE = (
    f"outputs.autoware is on, but {AUTOWARE} is not installed, so no PredictedObjects are "
    "published. Source your Autoware workspace, or set outputs.autoware to false."
)
_DUPLICATE = (
    "has a second publisher, whose messages mix with ours. Stop the other node or bag, or give "
    "this node another namespace."
)


class _Active(NamedTuple):
    worker: Worker
    subscriptions: Subscriptions
    health: Health


class PerceptionNode(NodeWithOverrides, LifecycleNode):  # type: ignore[misc]
    """Each activation reads the parameters, and begins new tracks and a new recording."""

    def __init__(self, settings: Settings | None = None) -> None:
        # rclpy also destroys a node whose constructor has raised.
        self._active: _Active | None = None
        self._page: Page | None = None
        super().__init__(PERCEPTION, **node_options(settings))
        self._page_settings = PageSettings()
        self._has_missed_autoware = False
        self._refusal: str | None = None
        self._topics: dict[str, str] = {}
        """Those of the last activation, which a second candidate does not displace."""
        self._settings = Parameters(
            self,
            lambda: self._active is not None,
            appliers={
                "gaze.calibration_file": self._recalibrate,
                **dict.fromkeys(WHILE_DRIVING, self._change),
            },
        )
        self._settings.lead()
        self.create_subscription(PARTS["std_msgs/String"], _MARK, self._on_mark, _DEPTH)
        self._serialiser = _RosSerialiser(self)
        self._diagnostics = Diagnostics(self)
        steady_timer(self, _WATCH_S, self._watch)
        # rclpy has no hook for a transition that it refuses, so its own callback is wrapped.
        for service in self.services:
            if service.srv_type is CLASSES["lifecycle_msgs/srv/ChangeState"]:
                service.callback = partial(_answer_or_refuse, service.callback)
        self._serve_page(self._settings.settings())
        self.get_logger().info("Starting. Without `gaze-fusion compile`, the first start is slow.")
        if self._settings.settings().live.autostart:
            self.trigger_configure()
            if self.trigger_activate() != TransitionCallbackReturn.SUCCESS:
                raise GazeFusionError(self._refusal)

    def on_activate(self, state: Any) -> TransitionCallbackReturn:
        """Begin to listen and to work."""
        try:
            settings = self._settings.settings()
            self._serve_page(settings)
            worker = Worker(settings, self._serialiser, self.get_logger().info, self._page)
        except GazeFusionError as error:
            self._refusal = str(error)
            return TransitionCallbackReturn.FAILURE
        subscriptions = Subscriptions(self, settings, worker, self._topics)
        self._active = _Active(worker, subscriptions, Health(settings, subscriptions.choice))
        self._refusal = None
        is_missing = settings.outputs.autoware and not self._serialiser.offers(PREDICTED_OBJECTS)
        if is_missing and not self._has_missed_autoware:
            self._has_missed_autoware = True
            self.get_logger().info(_NO_AUTOWARE)
        return super().on_activate(state)

    def on_deactivate(self, state: Any) -> TransitionCallbackReturn:
        """Stop, and finish the recording."""
        self._stop()
        return super().on_deactivate(state)

    def on_shutdown(self, state: Any) -> TransitionCallbackReturn:
        """Stop, if still active."""
        self._stop()
        return super().on_shutdown(state)

    def destroy_node(self) -> None:
        """Stop before the publishers go."""
        self._stop()
        if self._page:
            self._page.close()
        super().destroy_node()

    def _serve_page(self, settings: Settings) -> None:
        """It outlasts an activation, so that it can say that the node is inactive."""
        if settings.page == self._page_settings:
            return
        if self._page:
            self._page.close()
        self._page, self._page_settings = None, PageSettings()
        if settings.page.enabled:
            self._page = Page(
                settings,
                set_mode=lambda mode: self._settings.change({"warnings.mode": mode}),
                mark=self._mark,
                draw=draw_overlay,
            )
            url = self._page.url
            self.get_logger().info(f"The page is at {url}, and the operator's at {url}operator")
        self._page_settings = settings.page

    def _recalibrate(self, settings: Settings) -> None:
        assert self._active
        self._active.worker.use_calibration(settings)

    def _change(self, settings: Settings) -> None:
        assert self._active
        self._active.worker.change(settings)

    def _mark(self, name: str) -> None:
        if not self._active:
            raise GazeFusionError(NOT_RECORDING)
        self._active.worker.mark(name)

    def _on_mark(self, message: Any) -> None:
        try:
            self._mark(message.data)
        except GazeFusionError as error:
            self.get_logger().warning(str(error))

    def _stop(self) -> None:
        if active := self._active:
            self._active, self._topics = None, active.subscriptions.choice.topics
            active.subscriptions.close()
            active.worker.stop()

    def _watch(self) -> None:
        if active := self._active:
            status = active.worker.status
            if failure := status.failure:
                last_words = Report("results", "ERROR", f"The node is ending: {failure}")
                self._diagnostics.update([last_words])
                raise failure
            active.subscriptions.refresh(status)
            reports = active.health.check(status, time.monotonic_ns())
            if left_out := active.subscriptions.left_out:
                reports.append(Report("message_types", "WARN", " ".join(left_out)))
            if shared := self._serialiser.shared_topic():
                # No ERROR, as DDS takes some seconds to forget a node that has crashed.
                reports.append(Report("duplicate", "WARN", f"{shared} {_DUPLICATE}"))
        elif self._refusal:
            reports = [Report("results", "ERROR", f"The node cannot activate: {self._refusal}")]
        else:
            reports = [Report("results", "WARN", "The node is not active.")]
        self._diagnostics.update(reports)
        if self._page:
            self._page.update(reports, self._settings.settings())


class _RosSerialiser:
    """A `Serialiser` whose publishers are reliable, which serves both kinds of subscriber."""

    parts = PARTS

    def __init__(self, node: LifecycleNode) -> None:
        self._node, self._publishers = node, {}
        for topic, kind in LIVE_TYPES.items():
            # On /tf, the nodes of two namespaces would give the base frame two poses.
            name = "tf" if topic == TF and node.get_namespace() != NAMESPACE else relative(topic)
            with suppress(ImportError):  # Autoware's messages are optional.
                self._publishers[topic] = node.create_lifecycle_publisher(
                    CLASSES[kind], name, 1 if topic == OVERLAY else _DEPTH
                )

    def shared_topic(self) -> str | None:
        """Return the first of our topics that something else publishes too."""
        names = (each.topic_name for topic, each in self._publishers.items() if topic != TF)
        return next((name for name in names if self._node.count_publishers(name) > 1), None)

    def offers(self, topic: str) -> bool:
        """Tell whether this topic's message package is installed."""
        return topic in self._publishers

    def is_heard(self, topic: str) -> bool:
        """Tell whether anyone subscribes."""
        return bool(self._publishers[topic].get_subscription_count())

    def publish(self, topic: str, message: Any) -> None:
        """Send a message, if the node is active."""
        self._publishers[topic].publish(message)

    def serialize(self, message: Any) -> bytes:
        """Return a message as it is sent."""
        return message if isinstance(message, bytes) else bytes(serialize_message(message))

    def draw(self, frame: Frame, result: FrameResult, image_frame: str) -> Any:
        """Return the overlay's message."""
        quality = [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY]
        _, jpeg = cv2.imencode(".jpg", draw_overlay(frame, result), quality)
        return CLASSES[LIVE_TYPES[OVERLAY]](
            header=PARTS.header(result.stamp_ns, image_frame),
            format=_JPEG_FORMAT,
            data=array("B", jpeg.tobytes()),
        )


def _answer_or_refuse(change_state: Callable[[Any, Any], Any], request: Any, response: Any) -> Any:
    """Refuse a transition that this state lacks. Humble and Jazzy would end the process."""
    try:
        return change_state(request, response)
    except RuntimeError:
        response.success = False
        return response
