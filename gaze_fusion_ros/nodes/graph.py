"""Which topics of the ROS graph may be inputs. It may hold our nodes in other namespaces too."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress

from rclpy.node import Node, NodeNameNonExistentError

from gaze_fusion_ros.config import TopicSettings
from gaze_fusion_ros.formats.ros.outputs import OUTPUT_TYPES, WARNINGS
from gaze_fusion_ros.formats.ros.topics import TRANSFORMS_TYPE, are_twins
from gaze_fusion_ros.live.publishers import LIVE_TYPES
from gaze_fusion_ros.nodes.process import PERCEPTION

_GLASSES_NODES = ("pupils", "pupil_core")
# DDS shows a publisher before it says whose that is, and may take a 3 s heartbeat to do so. Of a
# program that is no ROS node, it never says.
_OWNER_WAIT_NS = 5_000_000_000


class Graph:
    """Finds the topics of these types. One is held back while it may yet prove to be ours."""

    def __init__(self, node: Node, types: Collection[str], named: TopicSettings) -> None:
        self._node, self._types, self._named = node, types, named
        self._due_ns: dict[str, int] = {}
        """From when on each topic counts."""

    def published(self, now_ns: int) -> list[tuple[str, str]]:
        """Return the name and the type of each topic that has a publisher, and may be an input."""
        topics = _foreign_topics(self._node, self._types, self._named)
        before, self._due_ns = self._due_ns, {}
        for name, _ in topics:
            due_ns = before.get(name, now_ns + _OWNER_WAIT_NS)
            self._due_ns[name] = now_ns if due_ns > now_ns and self._has_owner(name) else due_ns
        return [topic for topic in topics if self._due_ns[topic[0]] <= now_ns]

    def _has_owner(self, topic: str) -> bool:
        nodes = self._node.get_node_names_and_namespaces()
        publishers = self._node.get_publishers_info_by_topic(topic)
        return any((each.node_name, each.node_namespace) in nodes for each in publishers)


def _foreign_topics(
    node: Node, types: Collection[str], named: TopicSettings
) -> list[tuple[str, str]]:
    """Our results are left out, and unless they are named, the glasses of another namespace."""
    ours, glasses = Counter[str](), set[str]()
    own = node.get_name(), node.get_namespace()
    for (name, namespace), topics in _our_nodes(node):
        # A node of the user's may be called perception too.
        if (name, namespace) == own or [OUTPUT_TYPES[WARNINGS]] in topics.values():
            ours.update(topics.keys())
        elif name in _GLASSES_NODES and namespace != node.get_namespace():
            glasses.update(topics)
    wishes = [f"/{wish.strip('/')}" for _, wish in named]
    return [
        (name, kind)
        for name, kinds in node.get_topic_names_and_types()
        for kind in kinds
        if kind in types and node.count_publishers(name) > ours[name]
        if kind == TRANSFORMS_TYPE or not (ours[name] or name in LIVE_TYPES)
        if name not in glasses or any(are_twins(name, wish) for wish in wishes)
    ]


def _our_nodes(node: Node) -> Iterator[tuple[tuple[str, str], dict[str, list[str]]]]:
    """Yield the name and namespace of each node that is named like ours, with what it publishes."""
    for each in node.get_node_names_and_namespaces():
        if each[0] in (PERCEPTION, *_GLASSES_NODES, node.get_name()):
            with suppress(NodeNameNonExistentError):  # It has ended since.
                yield each, dict(node.get_publisher_names_and_types_by_node(*each))
