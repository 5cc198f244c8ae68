"""A bag's inputs as a live vehicle would send them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

from gaze_fusion_ros.errors import BadMessageError, GazeFusionError
from gaze_fusion_ros.formats.bags.bag import Bag
from gaze_fusion_ros.formats.bags.codec import as_cdr
from gaze_fusion_ros.formats.bags.storage import Record
from gaze_fusion_ros.formats.ros.inputs import CAMERA_INFO, INPUT_TYPES
from gaze_fusion_ros.formats.ros.topics import (
    DETECTIONS_3D_TYPE,
    DETECTIONS_TYPE,
    is_ours,
    is_static,
)


def ros2_name(topic: str) -> str:
    """Return the nearest absolute name that ROS 2 accepts. ROS 1 was more lenient."""
    words = (re.sub(r"\W", "_", word, flags=re.ASCII) for word in topic.split("/") if word)
    return "".join(f"/n{word}" if word[0].isdigit() else f"/{word}" for word in words)


class Playback:
    """Every topic of a type that could be an input, as ROS 2 serialises it."""

    def __init__(self, bag: Bag) -> None:
        self._bag = bag
        self._faults: dict[str, str] = {}
        recorded = dict(bag.recorded())
        self.types = {
            topic.name: topic.type
            for topic in bag.topics.values()
            if topic.messages and topic.type in INPUT_TYPES and not is_ours(topic.name, recorded)
        }
        """The type of each topic that is played."""
        if not self.types:
            raise GazeFusionError(
                "the bag holds no input. `gaze-fusion inspect` lists its topics and their roles."
            )
        self.static = [name for name, kind in self.types.items() if is_static(name, kind)]
        """The topics that must be latched."""
        for name, kind in self.types.items():
            if kind in (DETECTIONS_TYPE, DETECTIONS_3D_TYPE):
                self._check_layout(name)

    @property
    def losses(self) -> list[str]:
        """A sentence for each piece of damage met so far."""
        unreadable = [
            f"Unreadable messages were left out ({each})." for each in self._faults.values()
        ]
        return self._bag.losses + unreadable

    def leave_out(self, topic: str) -> None:
        """Do not play a topic."""
        del self.types[topic]

    def count(self, topic: str) -> int:
        """Return how many messages a topic has."""
        return self._bag.topics[topic].messages

    def rig(self) -> list[Record]:
        """Return what may be sent early: all static transforms, and each first CameraInfo."""
        infos = [name for name, kind in self.types.items() if kind in CAMERA_INFO.types]
        counts = {name: self.count(name) for name in self.static} | dict.fromkeys(infos, 1)
        return [r for name, count in counts.items() for r in islice(self._records([name]), count)]

    def stream(self) -> Iterator[Record]:
        """Yield all but the static transforms, in recorded order."""
        return self._records([name for name in self.types if name not in self.static])

    def _records(self, topics: list[str]) -> Iterator[Record]:
        for record in self._bag.records(topics):
            try:
                data = as_cdr(self._bag.topics[record.topic], record.data)
            except BadMessageError as error:
                self._faults.setdefault(record.topic, error.detail)
                continue
            yield record._replace(data=data)

    def _check_layout(self, name: str) -> None:
        topic = self._bag.topics[name]
        newer = "Point2D" if topic.type == DETECTIONS_TYPE else "ObjectHypothesis hypothesis"
        if topic.definition and newer not in topic.definition:
            raise GazeFusionError(
                f"{name} is from before vision_msgs 4, which has another layout. "
                "`gaze-fusion replay` can read it."
            )
