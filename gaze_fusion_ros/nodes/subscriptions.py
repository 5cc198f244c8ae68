"""The perception node's subscriptions, made as their topics appear."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.formats.ros.inputs import INPUT_TYPES, Role
from gaze_fusion_ros.formats.ros.roles import needs_frame
from gaze_fusion_ros.formats.ros.topics import POINT_TYPE, TRANSFORMS_TYPE
from gaze_fusion_ros.formats.ros.transforms import frame_name
from gaze_fusion_ros.live.inbox import Arrival
from gaze_fusion_ros.live.publishers import TF
from gaze_fusion_ros.live.status import WorkerStatus
from gaze_fusion_ros.live.subscriptions import InputTopic, TopicChoice
from gaze_fusion_ros.live.worker import Worker
from gaze_fusion_ros.nodes.graph import Graph
from gaze_fusion_ros.nodes.message_classes import CLASSES, is_installed, missing_package
from gaze_fusion_ros.nodes.process import input_namespace, steady_timer

_TF_DEPTH = 200
_COLLECT_S = 0.025


class _Collected(ReentrantCallbackGroup):  # type: ignore[misc]
    """Subscriptions that the executor leaves alone, so that `_take_all` can empty them.

    Ordinary callbacks do not serve here. The executor takes one message of each topic in turn, so
    a frame overtakes the samples that still wait: beside a 500 Hz IMU, over two thirds of frames
    did. It also needed over twice the CPU time, for which it competes with the worker.
    """

    def can_execute(self, _entity: Any) -> bool:
        return False


class Subscriptions:
    """Passes each input to the worker, still serialised.

    Only a frame or a list wakes the executor. Samples are collected in batches, and before those.
    """

    def __init__(
        self, node: Node, settings: Settings, worker: Worker, earlier: Mapping[str, str]
    ) -> None:
        self.choice = TopicChoice(settings, earlier=earlier, namespace=input_namespace(node))
        self.left_out: list[str] = []
        """A sentence for each input type whose package is not installed."""
        self._topics, self._graph = settings.topics, Graph(node, INPUT_TYPES, settings.topics)
        self._points: dict[str, Any] = {}
        self._point_frames: dict[str, str] = {}
        self._node, self._worker = node, worker
        self._wants_reliable = settings.live.reliability == "reliable"
        self._by_role: dict[Role, Any] = {}
        self._group = _Collected()
        self._timer = steady_timer(node, _COLLECT_S, self._collect)
        qos = QoSProfile(depth=_TF_DEPTH, reliability=ReliabilityPolicy.BEST_EFFORT)
        self._tf = self._collected(TRANSFORMS_TYPE, TF, qos, raw=False)

    def refresh(self, status: WorkerStatus) -> None:
        """Look at the graph, and subscribe to what is new."""
        node, now_ns = self._node, time.monotonic_ns()
        published = self._graph.published(now_ns)
        unreadable = [topic for topic in published if not is_installed(topic[1])]
        examples = {kind: name for name, kind in unreadable}  # Autoware has dozens of one type.
        self.left_out = [missing_package(name, kind) for kind, name in examples.items()]
        published = [topic for topic in published if topic not in unreadable]
        if not self._topics.gaze:
            self._read_point_frames(name for name, kind in published if kind == POINT_TYPE)
            self.choice.in_camera_frame = {
                name for name, frame in self._point_frames.items() if frame in status.camera_frames
            }
        for source in self.choice.update(published, now_ns):
            self._subscribe(source)
        for source in self.choice.by_role.values():
            source.has_publisher = (source.topic.name, source.topic.type) in published
            if self._wants_reliable:
                source.has_reliable_publisher = any(map(_is_reliable, self._offers(source)))
            elif source.needs_resending and source.has_publisher:
                self._follow_publishers(source)
        if self._tf and not status.needs_tf:
            node.destroy_subscription(self._tf)
            self._tf = None

    def close(self) -> None:
        """Stop listening."""
        self._node.destroy_timer(self._timer)
        for subscription in filter(
            None, (self._tf, *self._points.values(), *self._by_role.values())
        ):
            self._node.destroy_subscription(subscription)

    def _read_point_frames(self, topics: Iterable[str]) -> None:
        """Take one message of each point that is gaze only if its frame is a camera's."""
        for name in filter(needs_frame, topics):
            if name not in self._points and name not in self._point_frames:
                qos = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
                self._points[name] = self._node.create_subscription(
                    CLASSES[POINT_TYPE], name, partial(self._on_point, name), qos
                )
        for name in self._points.keys() & self._point_frames:
            self._node.destroy_subscription(self._points.pop(name))

    def _on_point(self, topic: str, message: Any) -> None:
        self._point_frames[topic] = frame_name(message.header.frame_id)

    def _offers(self, source: InputTopic) -> list[QoSProfile]:
        return [p.qos_profile for p in self._node.get_publishers_info_by_topic(source.topic.name)]

    def _can_be_resent(self, source: InputTopic) -> bool:
        return set(map(_is_reliable, self._offers(source))) == {True}

    def _follow_publishers(self, source: InputTopic) -> None:
        """Subscribe anew if the camera's driver has come back with the other reliability."""
        if source.is_reliable != self._can_be_resent(source):
            self._subscribe(source)

    def _subscribe(self, source: InputTopic) -> None:
        role = source.role
        if earlier := self._by_role.get(role):
            self._node.destroy_subscription(earlier)
        is_latched = role.latching == "always" or (
            role.latching == "as offered" and set(map(_is_latched, self._offers(source))) == {True}
        )
        needs_resending = source.needs_resending and self._can_be_resent(source)
        source.is_reliable = is_latched or needs_resending or self._wants_reliable
        qos = QoSProfile(
            depth=source.qos_depth,
            reliability=ReliabilityPolicy["RELIABLE" if source.is_reliable else "BEST_EFFORT"],
            durability=DurabilityPolicy["TRANSIENT_LOCAL" if is_latched else "VOLATILE"],
        )
        kind, name = source.topic.type, source.topic.name
        if role.informs in ("camera", "objects"):
            if not earlier:
                self._worker.use(role, source.topic)
            self._by_role[role] = self._node.create_subscription(
                CLASSES[kind], name, partial(self._on_frame, role), qos, raw=True
            )
        else:
            self._by_role[role] = self._collected(kind, name, qos, raw=True)

    def _collected(self, kind: str, topic: str, qos: QoSProfile, *, raw: bool) -> Any:
        return self._node.create_subscription(
            CLASSES[kind], topic, lambda _: None, qos, callback_group=self._group, raw=raw
        )

    def _on_frame(self, role: Role, data: bytes) -> None:
        # The samples go first, so that a frame never overtakes one that was sent before it.
        frames = [data, *_take_all(self._by_role[role])]
        self._collect()
        self._pass_on(role, frames)

    def _collect(self) -> None:
        for role, subscription in self._by_role.items():
            if role.informs != "camera":
                self._pass_on(role, _take_all(subscription))
        for transforms in _take_all(self._tf) if self._tf else ():
            self._worker.receive_transforms(transforms)

    def _pass_on(self, role: Role, messages: Iterable[bytes]) -> None:
        source = self.choice.by_role[role.name]
        for data in messages:
            now_ns = time.monotonic_ns()
            source.count(now_ns)
            self._worker.receive(Arrival(role, source.topic, data, now_ns))


def _take_all(subscription: Any) -> Iterator[Any]:
    """Take the waiting messages one by one, but no more than the queue holds."""
    # rclpy's Subscription has no `take` as rclcpp's has. This is the call that its executor makes.
    with subscription.handle:
        for _ in range(subscription.qos_profile.depth):
            found = subscription.handle.take_message(subscription.msg_type, subscription.raw)
            if not found:
                return
            yield found[0]


def _is_reliable(offer: QoSProfile) -> bool:
    return bool(offer.reliability == ReliabilityPolicy.RELIABLE)


def _is_latched(offer: QoSProfile) -> bool:
    return _is_reliable(offer) and offer.durability == DurabilityPolicy.TRANSIENT_LOCAL
