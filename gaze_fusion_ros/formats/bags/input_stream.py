"""A bag's records as the inputs that the data flow takes."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.formats.bags.bag import Bag
from gaze_fusion_ros.formats.bags.drive_events import SETTINGS_CHANGES, DriveEvents
from gaze_fusion_ros.formats.bags.storage import Record
from gaze_fusion_ros.formats.camera_delay import CameraDelay
from gaze_fusion_ros.formats.outages import Silences
from gaze_fusion_ros.formats.ros.inputs import CAMERA, INFO_ROLES, SCENE_INFO, InputConverter
from gaze_fusion_ros.formats.ros.recorded_frames import FRAME_NOTES, as_recorded
from gaze_fusion_ros.formats.ros.rig import Rig
from gaze_fusion_ros.formats.ros.roles import lead_role
from gaze_fusion_ros.formats.ros.topics import PICTURE_TYPES
from gaze_fusion_ros.samples import CameraImage, Frame, Input, ObjectList, Skipped
from gaze_fusion_ros.support.batches import batches

# In CDR and in ROS 1 alike, a message's header has its stamp behind it after this many bytes.
_STAMP_END = 12
# A packet of a few hundred bytes becomes a whole picture, so the number is limited too.
_BATCH_BYTES, _BATCH_PICTURES = 2**16, 4
_INFOS = {role.name for role in (*INFO_ROLES.values(), SCENE_INFO)}
_CAMERA_START_NS, _MOST_HELD = 10**9, 200


@dataclass(frozen=True, slots=True)
class Cut:
    """The part of a bag that is read."""

    records: Callable[[Iterable[Record]], Iterable[Record]]
    stamps_ns: Collection[int] | None = None
    """Of the main camera's pictures, where a video needs others decoded too."""


def inputs_of(
    bag: Bag,
    topics: Mapping[str, str],
    rig: Rig,
    silences: Silences | None = None,
    cut: Cut | None = None,
    events: DriveEvents | None = None,
) -> Iterator[Input]:
    """Yield what these roles' topics hold, in recorded order. `silences` is shown it too."""
    reader = _Reader(bag, rig, silences, cut.stamps_ns if cut else None)
    readers = {topic: partial(reader.read, role) for role, topic in topics.items()}
    changes = {SETTINGS_CHANGES: events.inputs_of} if events and events.changes else {}
    by_topic: dict[str, Callable[[Record], list[Input]]] = {**readers, **changes}
    pictures = {name for role, name in topics.items() if role in rig.cameras}
    pictures = {name for name in pictures if bag.topics[name].type in PICTURE_TYPES}

    def size(record: Record) -> int:
        return max(len(record.data), _BATCH_BYTES // _BATCH_PICTURES * (record.topic in pictures))

    def read(records: Iterable[Record]) -> Iterator[Input]:
        for batch in batches(records, size, _BATCH_BYTES):
            yield from [item for record in batch for item in by_topic[record.topic](record)]
        for role in topics:
            yield from reader.flush(role)

    if cut:
        inputs = read(cut.records(bag.records(by_topic)))
        return _without_results_beyond(cut, lead_role(topics), inputs)
    return read(bag.records(by_topic))


def _without_results_beyond(cut: Cut, lead: str, inputs: Iterable[Input]) -> Iterator[Input]:
    """Reading begins ahead of a cut, and ends behind a video's. Lists there would give results."""
    has_begun, end_ns = False, max(cut.stamps_ns or (), default=math.inf)
    for item in inputs:
        if isinstance(item, CameraImage | Frame | ObjectList):
            has_begun |= item.source == lead
            if not has_begun or item.stamp_ns > end_ns:
                continue
        yield item


def led_by_the_camera(inputs: Iterable[Input]) -> Iterator[Input]:
    """Put the main camera's first frame ahead of the lists and other frames that came just before.

    They would give results of their own, as if the camera were out. A row of them would do so
    behind it too, so only the last of each source is kept.
    """
    inputs = iter(inputs)
    held: list[CameraImage | Frame | ObjectList] = []
    for item in inputs:
        if not isinstance(item, CameraImage | Frame | ObjectList):
            yield item
            continue
        if item.source == CAMERA.name:
            held = [item, *{each.source: each for each in held}.values()]
            break
        held.append(item)
        if item.stamp_ns - held[0].stamp_ns > _CAMERA_START_NS or len(held) > _MOST_HELD:
            break
    yield from held
    held.clear()
    yield from inputs


class _Reader:
    def __init__(
        self, bag: Bag, rig: Rig, silences: Silences | None, kept_ns: Collection[int] | None
    ) -> None:
        self._bag, self._silences, self._kept_ns = bag, silences, kept_ns
        self._converter, self._delay = InputConverter(rig), CameraDelay()
        self._notes: dict[str, Any] = {}
        self._known_infos: dict[str, bytes] = {}
        self._recorded_ns = 0

    def read(self, role: str, record: Record) -> list[Input]:
        self._recorded_ns = record.recorded_ns
        return self._timed(self._convert(role, record), role)

    def flush(self, role: str) -> list[Input]:
        return self._timed(self._converter.flush(role), role)

    def _convert(self, role: str, record: Record) -> list[Input]:
        # Cameras repeat their model with every image.
        info = bytes(record.data[_STAMP_END:]) if role in _INFOS else None
        if info and self._known_infos.get(role) == info:
            return []
        try:
            message = self._bag.message(record)
        except BadMessageError as error:
            return [Skipped(error.cause, error.detail)]
        if role in FRAME_NOTES:
            self._notes[role] = message
            return []
        inputs = self._converter.convert(role, message)
        if info and not inputs:
            self._known_infos[role] = info
        return inputs

    def _timed(self, items: list[Input], role: str) -> list[Input]:
        if role == CAMERA.name and (kept_ns := self._kept_ns) is not None:
            items = [i for i in items if not isinstance(i, CameraImage) or i.stamp_ns in kept_ns]
        return [self._completed(item, role) for item in items]

    def _completed(self, item: Input, role: str) -> Input:
        item = self._delay.noted_in(item, role, self._recorded_ns)
        if self._silences:
            self._silences.add(item, role, self._recorded_ns)
        if self._notes and isinstance(item, Frame):
            item = as_recorded(item, self._notes.values())
            self._notes.clear()  # The next camera's frame may have the same stamp.
        return item
