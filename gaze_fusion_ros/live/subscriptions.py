"""The topics in use: how they are chosen as the graph grows, and why one may be silent."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial

from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.formats.bags.storage import Topic
from gaze_fusion_ros.formats.ros.inputs import EYE_ROLES, PACKET_BACKLOG, ROLES, Role
from gaze_fusion_ros.formats.ros.roles import Roles, find_roles
from gaze_fusion_ros.formats.ros.topics import (
    IMAGE_TYPES,
    PICTURE_TYPES,
    RAW_IMAGE_TYPE,
    VIDEO_TYPES,
    are_twins,
    is_debug,
)

_RATE_OVER = 50  # messages
_PERCEPTION_ROLES = ROLES.keys() - EYE_ROLES
"""Eye images go to the pupil node."""


@dataclass(slots=True)
class InputTopic:
    """One input's topic, and what has come of it. Times are on the steady clock."""

    role: Role
    topic: Topic
    since_ns: int
    is_reliable: bool = False
    """How we subscribe."""
    has_publisher: bool = True
    has_reliable_publisher: bool = True
    received: int = 0
    _times_ns: deque[int] = field(default_factory=lambda: deque(maxlen=_RATE_OVER))

    @property
    def is_raw_image(self) -> bool:
        """Whether each message is so large that DDS sends it in many fragments."""
        return self.topic.type == RAW_IMAGE_TYPE

    @property
    def needs_resending(self) -> bool:
        """Whether best effort would lose most images whole, or all up to the next key frame."""
        return self.is_raw_image or self.topic.type in VIDEO_TYPES

    @property
    def is_unheard_list(self) -> bool:
        """Whether it is an object list of which nothing has been used or recorded."""
        return self.role.informs == "objects" and not self.received

    @property
    def qos_depth(self) -> int:
        """Only its bytes tell whether a CompressedImage is part of a video."""
        may_be_video = self.topic.type in PICTURE_TYPES and not self.is_raw_image
        is_camera = self.role.informs == "camera"
        return PACKET_BACKLOG if is_camera and may_be_video else self.role.qos_depth

    def count(self, now_ns: int) -> None:
        """Note that a message has arrived."""
        self.received += 1
        self._times_ns.append(now_ns)

    def age_s(self, now_ns: int) -> float:
        """Return the time since the last message, or since subscribing."""
        return (now_ns - (self._times_ns[-1] if self._times_ns else self.since_ns)) / 1e9

    def rate_hz(self, now_ns: int) -> float:
        """Return the recent rate. It falls while the topic is silent."""
        intervals = len(self._times_ns) - 1
        if intervals < 1:
            return 0.0
        span_ns = self._times_ns[-1] - self._times_ns[0]
        overdue_ns = max(now_ns - self._times_ns[-1] - span_ns / intervals, 0)
        return intervals * 1e9 / max(span_ns + overdue_ns, 1)

    def why_silent(self) -> str:
        """Return the likeliest cause, with its remedy."""
        if not self.has_publisher:
            return "Its publisher has gone. Restart the sensor's driver."
        if self.is_reliable and not self.has_reliable_publisher:
            return (
                "Its publisher is best-effort, which a reliable subscriber cannot hear. "
                "Set live.reliability to best_effort."
            )
        never_heard = self.topic.type in IMAGE_TYPES and not self.received
        if not self.is_reliable and (self.is_raw_image or never_heard):
            remedy = (
                f"make its publisher reliable, or set topics.{self.role.name} to a compressed topic"
                if self.is_raw_image
                else "try live.reliability set to reliable"
            )
            return (
                "Its publisher sends nothing, or its images are too large for best-effort "
                f"delivery. Check the camera, then {remedy}."
            )
        return "Its publisher sends nothing, or has crashed. Check the sensor and its driver."


class TopicChoice:
    """Gives each role a topic once one appears, and never changes it behind the user's back.

    Only a list that has sent nothing gives way, as Autoware's stages appear in any order.
    """

    def __init__(
        self,
        settings: Settings,
        roles: Collection[str] = _PERCEPTION_ROLES,
        earlier: Mapping[str, str] | None = None,
        namespace: str = "",
    ) -> None:
        """Of several topics that fit, a role takes the one in the node's `namespace`.

        Otherwise it keeps the one that it had `earlier`.
        """
        self.by_role: dict[str, InputTopic] = {}
        self.topics = dict(earlier or {})
        """The topic that each role has, or last had."""
        self.in_camera_frame: set[str] = set()
        """The PointStamped topics whose frame has been found to be a camera's."""
        self._settings, self._roles, self._namespace = settings, roles, namespace
        self.problems = dict(self._find(()).problems)
        """The cause and the remedy, for each role that is missing or ambiguous."""
        self._last_graph: set[tuple[str, str]] = set()

    def update(self, published: Iterable[tuple[str, str]], now_ns: int) -> list[InputTopic]:
        """Take the names and types that are published now, and return the inputs that are new."""
        # A debug topic is often advertised before the sensor's own, and must not take its place.
        chosen = {f"/{wish.strip('/')}" for wish in self._settings.topics.model_dump().values()}
        graph = {
            (name, kind)
            for name, kind in published
            if not is_debug(name) or any(are_twins(name, wish) for wish in chosen)
        }
        graph |= {(f.topic.name, f.topic.type) for f in self.by_role.values()}
        # Discovery shows topics one by one. The first of two cameras must not win by being first.
        is_settled, self._last_graph = graph == self._last_graph, graph
        if not is_settled:
            return []
        roles, types, new = self._find(graph), dict(graph), []
        self.problems = dict(roles.problems)
        for role, name in roles.topics.items():
            if role not in self.by_role or self.by_role[role].is_unheard_list:
                if any(source.topic.name == name for source in self.by_role.values()):
                    continue
                self.topics[role] = name
                topic = Topic(name, types[name], 0, "cdr", "")
                self.by_role[role] = InputTopic(ROLES[role], topic, now_ns)
                new.append(self.by_role[role])
            elif not are_twins(name, in_use := self.by_role[role].topic.name):
                remedy = (
                    f"Choose one with --set topics.{role}=TOPIC."
                    if ROLES[role].has_setting
                    else "Restart the node to use it."
                )
                self.problems[role] = (
                    f"{name} has appeared, and fits better than {in_use}. {remedy}"
                )
        return new

    def _find(self, graph: Collection[tuple[str, str]]) -> Roles:
        find = partial(find_roles, in_camera_frame=self.in_camera_frame, in_use=self.topics)
        found = find(graph, self._settings)
        if found.problems and self._namespace:
            own = [topic for topic in graph if topic[0].startswith(f"{self._namespace}/")]
            ties = find(own, self._settings).topics.items()
            if wishes := {role: name for role, name in ties if role in found.problems}:
                topics = self._settings.topics.model_copy(update=wishes)
                found = find(graph, self._settings.model_copy(update={"topics": topics}))
        return Roles(
            {role: name for role, name in found.topics.items() if role in self._roles},
            {role: text for role, text in found.problems.items() if role in self._roles},
        )
