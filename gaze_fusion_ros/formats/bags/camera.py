"""When a bag's road camera took each frame, found without decoding any."""

from __future__ import annotations

from array import array
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from gaze_fusion_ros.errors import BadMessageError, GazeFusionError
from gaze_fusion_ros.formats.bags.bag import Bag
from gaze_fusion_ros.formats.bags.storage import Record
from gaze_fusion_ros.formats.ros.topics import IMAGE_TYPES
from gaze_fusion_ros.formats.ros.transforms import nanoseconds
from gaze_fusion_ros.support.arrays import Bools, Ints

_DISORDER_NS = 10**9


class BagCamera:
    """Parallel arrays, a row for each message that has a stamp."""

    def __init__(self, bag: Bag, topic: str) -> None:
        self._bag, self.topic = bag, topic
        rows = array("q")
        for place, record in enumerate(bag.records([topic])):
            with suppress(BadMessageError):
                if (stamp_ns := nanoseconds(bag.message(record).header.stamp)) > 0:
                    rows.extend((place, stamp_ns, record.recorded_ns))
        if not rows:
            raise GazeFusionError(
                f"No message on {topic} has a stamp. Record with a driver that sets them."
            )
        columns = np.array(rows).reshape(-1, 3).T
        self.places: Ints = columns[0]
        """Among all the topic's messages."""
        self.stamps_ns: Ints = columns[1]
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
        """Yield these frames, the other records after frame `since`, and all `lasting` topics."""
        since_ns, place = int(self.recorded_ns[since]) if since >= 0 else 0, 0
        for record in records:
            if record.topic == self.topic:
                if place >= self.places[kept[0]]:
                    yield record
                if (place := place + 1) > self.places[kept[-1]]:
                    return
            elif record.recorded_ns >= since_ns or record.topic in lasting:
                yield record

    def images(self) -> Iterator[Any]:
        """Yield the messages that move time on, unless they are detections."""
        last_ns = 0
        is_image = self._bag.topics[self.topic].type in IMAGE_TYPES
        for message in self._bag.messages(self.topic if is_image else None):
            if (stamp_ns := nanoseconds(message.header.stamp)) > last_ns:
                last_ns = stamp_ns
                yield message
