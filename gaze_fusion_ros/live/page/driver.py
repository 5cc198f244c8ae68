"""What the driver's view shows."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.live.status import Report
from gaze_fusion_ros.live.tones import allowed_silence_s
from gaze_fusion_ros.results import DriverWarning, FrameResult, Level

_SECTOR_DEG = 45
_HEARTBEAT_S = 0.2  # The browser takes five times this without an answer for a lost connection.
_VITAL_REPORTS = ("results", "camera")


@dataclass(frozen=True, slots=True)
class Hazard:
    """One lit sector round the vehicle."""

    level: Level
    bearing_deg: int
    """Of its middle, positive to the left."""


@dataclass(frozen=True, slots=True)
class DriverState:
    """All that the view is told."""

    shows: Literal["nothing", "clear", "hazard", "sensor-fault", "warnings-off"]
    hazards: tuple[Hazard, ...]
    changes: int
    """How often the hazards have changed. The view sends it back, to wait for the next change."""


class DriverView:
    """Takes results on the worker's thread and reports on the node's, and answers on any."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._has_error = self._is_sensor_faulty = False
        self._result_s = -math.inf
        self._hazards: tuple[Hazard, ...] = ()
        self._changes = 0
        self._changed = threading.Condition()

    @property
    def is_current(self) -> bool:
        """Whether results are coming."""
        return time.monotonic() - self._result_s < allowed_silence_s(self._settings.live.timeout_s)

    def warn(self, result: FrameResult) -> None:
        """Take a result. The views are woken only if the hazards are new."""
        status, hazards = result.status, _hazards(result.warnings)
        self._is_sensor_faulty = status.camera not in ("ok", "absent") or any(
            state != "ok" for _, state in status.sources
        )
        self._result_s = time.monotonic()
        if hazards != self._hazards:
            with self._changed:
                self._hazards, self._changes = hazards, self._changes + 1
                self._changed.notify_all()

    def update(self, reports: Iterable[Report], settings: Settings) -> None:
        """Take the node's diagnostics and settings."""
        self._settings = settings
        self._has_error = any(r.level == "ERROR" and r.name in _VITAL_REPORTS for r in reports)

    def state(self, changes_seen: int | None = None) -> DriverState:
        """Return the state as soon as the hazards have changed, or else after a heartbeat."""
        with self._changed:
            self._changed.wait_for(lambda: self._changes != changes_seen, _HEARTBEAT_S)
            hazards, changes = self._hazards, self._changes
        if self._settings.warnings.mode == "shadow":
            return DriverState("nothing", (), changes)
        if not self.is_current:
            return DriverState("warnings-off", (), changes)
        # What a faulty sensor still sees is more urgent than its fault.
        if hazards:
            return DriverState("hazard", hazards, changes)
        is_faulty = self._is_sensor_faulty or self._has_error
        return DriverState("sensor-fault" if is_faulty else "clear", (), changes)


def _hazards(warnings: tuple[DriverWarning, ...]) -> tuple[Hazard, ...]:
    """A glance takes in one message, so an alert hides the advisories."""
    urgent = [warning for warning in warnings if warning.level == "alert"] or warnings
    return tuple(dict.fromkeys(Hazard(warning.level, _sector_deg(warning)) for warning in urgent))


def _sector_deg(warning: DriverWarning) -> int:
    """Return one of eight directions. What is to one side is never shown ahead or behind."""
    if warning.side in ("ahead", "behind"):
        return 0 if warning.side == "ahead" else 180
    steps = min(max(round(abs(math.degrees(warning.bearing_rad)) / _SECTOR_DEG), 1), 3)
    return steps * _SECTOR_DEG * (1 if warning.side == "left" else -1)
