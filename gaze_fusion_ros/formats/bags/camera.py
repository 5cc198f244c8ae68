"""When a bag's road camera took each frame, or a list came in its place. Nothing is decoded."""

from __future__ import annotations

from array import array
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

import numpy as np

from gaze_fusion_ros.errors import BadMessageError, GazeFusionError
from gaze_fusion_ros.formats.bags.bag import Bag
from gaze_fusion_ros.formats.bags.storage import Record
from gaze_fusion_ros.formats.ros.pictures import Picture, Pictures, is_packet
from gaze_fusion_ros.formats.ros.topics import PICTURE_TYPES
from gaze_fusion_ros.formats.ros.transforms import stamp_of_message
from gaze_fusion_ros.formats.video.packets import is_entry_point
from gaze_fusion_ros.formats.video.reader import MOST_REORDERED
from gaze_fusion_ros.samples import Skipped
from gaze_fusion_ros.support.arrays import Bools, Ints

_DISORDER_NS = 10**9


class BagCamera:
    """Parallel arrays, a row for each message that has a stamp."""

    def __init__(self, bag: Bag, topic: str) -> None:
        self._bag, self.topic = bag, topic
        self.is_video = False
        self._entry_points = [0]
        """The places from which a video can be decoded."""
        rows = array("q")
        for place, record in enumerate(bag.records([topic])):
            with suppress(BadMessageError):
                message = bag.message(record)
                if (stamp_ns := stamp_of_message(message)) > 0:
                    rows.extend((place, stamp_ns, record.recorded_ns))
                if is_packet(message):
                    self.is_video = True
                    self._entry_points += [place] * is_entry_point(message.data.data)
        if not rows:
            raise GazeFusionError(
                f"No message on {topic} has a stamp. Record with a driver that sets them."
            )
        columns = np.array(rows).reshape(-1, 3).T
        self.places: Ints = columns[0]
        """Among all the topic's messages."""
        self.stamps_ns: Ints = _as_shown(columns[1]) if self.is_video else columns[1]
        self.recorded_ns: Ints = columns[2]

    def rising(self) -> Bools:
        """Tell which frames move time on. Raise `GazeFusionError` if the clock steps back."""
        steps_ns = self.stamps_ns - np.maximum.accumulate(np.r_[0, self.stamps_ns[:-1]])
        if steps_ns.min() < -_DISORDER_NS:
            raise GazeFusionError(
                f"The stamps on {self.topic} go back by {-steps_ns.min() / 1e9:.1f} s, so no one "
                "offset fits the bag. Split it there, and take each part on its own."
            )
        return np.asarray(steps_ns > 0)

    def within(
        self, kept: range, since: int, lasting: Collection[str], records: Iterable[Record]
    ) -> Iterator[Record]:
        """Yield these frames, the other records after frame `since`, and all `lasting` topics.

        A video's frames come with the packets round them that their decoding needs.
        """
        since_ns, place = int(self.recorded_ns[since]) if since >= 0 else 0, 0
        first, last = int(self.places[kept[0]]), int(self.places[kept[-1]])
        if self.is_video:
            first = max(at for at in self._entry_points if at <= max(first - MOST_REORDERED, 0))
            last += MOST_REORDERED
        for record in records:
            if record.topic == self.topic:
                if place >= first:
                    yield record
                if (place := place + 1) > last:
                    return
            elif record.recorded_ns >= since_ns or record.topic in lasting:
                yield record

    def images(self) -> Iterator[Picture]:
        """Yield the pictures that move time on. Detections have none."""
        last_ns = 0
        for picture in pictures_of(self._bag, self.topic):
            if isinstance(picture, Picture) and picture.stamp_ns > last_ns:
                last_ns = picture.stamp_ns
                yield picture


def pictures_of(bag: Bag, topic: str) -> Iterator[Picture | Skipped]:
    """Yield a topic's pictures, if it has any, and what stands for those that are lost."""
    pictures = Pictures()
    for message in bag.messages(topic if bag.topics[topic].type in PICTURE_TYPES else None):
        yield from pictures.read(message, stamp_of_message(message))
    yield from pictures.flush()


def _as_shown(stamps_ns: Ints) -> Ints:
    """Undo the order of B-frames, but leave a clock that steps back."""
    parts = np.split(stamps_ns, np.flatnonzero(np.diff(stamps_ns) < -_DISORDER_NS) + 1)
    return np.concatenate([np.sort(part) for part in parts])
