"""What the operator did during a recorded drive: the settings changed, and the markers set."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from gaze_fusion_ros.config import WHILE_DRIVING, Settings
from gaze_fusion_ros.errors import BadMessageError, GazeFusionError
from gaze_fusion_ros.formats.bags.bag import Bag
from gaze_fusion_ros.formats.bags.drive_record import DriveRecord
from gaze_fusion_ros.formats.bags.storage import Record
from gaze_fusion_ros.formats.dotted_settings import dotted, validated_settings
from gaze_fusion_ros.formats.ros.outputs import WARNINGS
from gaze_fusion_ros.formats.ros.topics import OUTPUT_NAMESPACE
from gaze_fusion_ros.formats.ros.transforms import stamp_of_message
from gaze_fusion_ros.formats.summary import DriveChange, DriveMarker
from gaze_fusion_ros.samples import Input, SettingsChange

SETTINGS_CHANGES = f"{OUTPUT_NAMESPACE}settings_changes"
"""A `std_msgs/String` that holds a `RecordedChange` as JSON, where the core took it."""
DRIVE_MARKERS = f"{OUTPUT_NAMESPACE}drive_markers"
"""The same, of a `RecordedMarker`."""


class _Event(BaseModel):
    format_version: Literal[1] = 1
    time_s: float
    """Of the latest result, from the first."""


class RecordedChange(_Event):
    """Settings that were changed together."""

    values: dict[str, Any]
    """Under dotted keys."""


class RecordedMarker(_Event):
    """A moment that the operator has named."""

    name: str


E = TypeVar("E", bound=_Event)


class DriveEvents:
    """Those of a bag that the node has recorded. Any other bag has none.

    A setting that the user has `given` for the replay holds throughout, unless it only repeats the
    value that the drive began with, as the drive's own settings file does. `--set` always holds.
    """

    def __init__(
        self, bag: Bag, record: DriveRecord | None, given: Settings, topics: Mapping[str, str]
    ) -> None:
        self.markers: list[DriveMarker] = []
        self.changes: list[DriveChange] = []
        self._bag = bag
        self._overruled = frozenset[str]()
        if not record:
            return
        self._overruled = given.overridden | record.differences(dotted(given, only_given=True))
        camera = topics.get("camera", "")
        lead_s = _lead_s(bag, camera) if camera != record.detections_topic else 0.0
        self.markers = [
            DriveMarker(name=marker.name, time_s=round(marker.time_s + lead_s, 3))
            for marker in self._all(DRIVE_MARKERS, RecordedMarker)
        ]
        for change in self._all(SETTINGS_CHANGES, RecordedChange):
            if not change.values.keys() <= set(WHILE_DRIVING):
                raise _unreadable(SETTINGS_CHANGES)
            validated_settings(change.values)
            time_s = round(change.time_s + lead_s, 3)
            self.changes += [
                DriveChange(time_s=time_s, key=key, value=value, overruled=key in self._overruled)
                for key, value in change.values.items()
            ]

    def inputs_of(self, record: Record) -> list[Input]:
        """Return what a record of `SETTINGS_CHANGES` gives the data flow."""
        changed = self._read(record, RecordedChange).values
        values = {key: value for key, value in changed.items() if key not in self._overruled}
        return [SettingsChange(values)] if values else []

    def _all(self, topic: str, kind: type[E]) -> list[E]:
        records = self._bag.records([topic]) if topic in self._bag.topics else ()
        return [self._read(record, kind) for record in records]

    def _read(self, record: Record, kind: type[E]) -> E:
        try:
            return kind.model_validate_json(self._bag.message(record).data)
        except (BadMessageError, ValidationError):
            raise _unreadable(record.topic) from None


def _lead_s(bag: Bag, camera: str) -> float:
    """A replay from the images begins with those that came while the node was getting ready."""
    image = next(bag.messages(camera), None)
    result = next(bag.messages(WARNINGS), None) if WARNINGS in bag.topics else None
    if not (image and result):
        return 0.0
    return max(stamp_of_message(result) - stamp_of_message(image), 0) / 1e9


def _unreadable(topic: str) -> GazeFusionError:
    return GazeFusionError(f"{topic} is damaged, or from a later release. Upgrade gaze_fusion_ros.")
