"""The node that finds the pupils in the eye cameras' images."""

from __future__ import annotations

import time
from collections import deque
from functools import partial
from typing import Any

from rclpy.qos import QoSProfile, ReliabilityPolicy

from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.formats.ros.gaze import EyeCamera, pupil_message
from gaze_fusion_ros.formats.ros.inputs import EYE_ROLES
from gaze_fusion_ros.formats.ros.topics import IMAGE_TYPES, PUPIL_TYPE, PUPILS
from gaze_fusion_ros.formats.ros.transforms import nanoseconds
from gaze_fusion_ros.live.status import Report
from gaze_fusion_ros.live.subscriptions import InputTopic, TopicChoice
from gaze_fusion_ros.nodes.graph import Graph
from gaze_fusion_ros.nodes.message_classes import CLASSES, PARTS
from gaze_fusion_ros.nodes.parameters import NodeWithOverrides, Parameters
from gaze_fusion_ros.nodes.process import (
    Diagnostics,
    input_namespace,
    node_options,
    relative,
    steady_timer,
)

_WATCH_S, _SILENT_S = 0.25, 1.0
_DEPTH = 200
_RECENT_IMAGES = 600  # Several seconds, so that a blink is a small share.


class PupilNode(NodeWithOverrides):
    """It idles until an eye camera's topic appears."""

    def __init__(self, settings: Settings | None = None) -> None:
        super().__init__("pupils", **node_options(settings))
        settings = Parameters(self, lambda: True, prefixes=("topics.eye",)).settings()
        self._graph = Graph(self, IMAGE_TYPES, settings.topics)
        self._choice = TopicChoice(settings, EYE_ROLES, namespace=input_namespace(self))
        self._found = {role: deque[bool](maxlen=_RECENT_IMAGES) for role in EYE_ROLES}
        self._faults: dict[str, BadMessageError | None] = {}
        self._publisher: Any = None
        self._diagnostics = Diagnostics(self)
        steady_timer(self, _WATCH_S, self._watch)

    def _watch(self) -> None:
        now_ns = time.monotonic_ns()
        published = self._graph.published(now_ns)
        for source in self._choice.update(published, now_ns):
            kind, name = CLASSES[PUPIL_TYPE], relative(PUPILS)
            self._publisher = self._publisher or self.create_publisher(kind, name, _DEPTH)
            hear = partial(self._hear, source, EyeCamera(EYE_ROLES.index(source.role.name)))
            topic = source.topic
            qos = QoSProfile(depth=source.role.qos_depth, reliability=ReliabilityPolicy.BEST_EFFORT)
            self.create_subscription(CLASSES[topic.type], topic.name, hear, qos)
        reports = {role: Report(role, "WARN", text) for role, text in self._choice.problems.items()}
        for role, source in self._choice.by_role.items():
            source.has_publisher = (source.topic.name, source.topic.type) in published
            # A rival topic is stated only while the one in use has no fault of its own.
            if (report := self._report(source, now_ns)).level != "OK" or role not in reports:
                reports[role] = report
        if reports:
            self._diagnostics.update(list(reports.values()))

    def _hear(self, source: InputTopic, camera: EyeCamera, message: Any) -> None:
        source.count(time.monotonic_ns())
        try:
            sample = camera.read(message, nanoseconds(message.header.stamp))
        except BadMessageError as error:
            self._faults[source.role.name] = error
            return
        self._faults[source.role.name] = None
        self._found[source.role.name].append(sample.pupil is not None)
        self._publisher.publish(pupil_message(PARTS, sample, message.header.frame_id))

    def _report(self, source: InputTopic, now_ns: int) -> Report:
        role, name, found = source.role.name, source.topic.name, self._found[source.role.name]
        share = sum(found) / max(len(found), 1)
        values = {"topic": name, "rate_hz": round(source.rate_hz(now_ns)), "found": round(share, 2)}
        if source.age_s(now_ns) > _SILENT_S:
            return Report(role, "WARN", f"{name} is silent. {source.why_silent()}", values)
        if fault := self._faults.get(role):
            return Report(role, "WARN", f"Skipping: {fault}", values)
        if found and share < 0.5:
            message = "The pupil is seldom found. Aim and focus the eye camera."
            return Report(role, "WARN", message, values)
        return Report(role, "OK", f"tracking the pupil in {name}", values)
