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


def published_topics(
    node: Node, types: Collection[str], named: TopicSettings
) -> list[tuple[str, str]]:
    """Return the name and the type of each topic of these types that has a publisher.

    Our results are left out, and unless they are named, the glasses of another namespace.
    """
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
