"""What a replay did: the content of `summary.json`."""

from __future__ import annotations

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from gaze_fusion_ros.awareness.eyes_off_road import OffRoadTally, OffRoadTotals
from gaze_fusion_ros.eye.calibration.model import Calibration
from gaze_fusion_ros.formats.bags.drive_record import DriveRecord
from gaze_fusion_ros.formats.outages import LONGEST_GAP_S, Outage, StateSpans
from gaze_fusion_ros.results import FrameResult, Level
from gaze_fusion_ros.support.stopwatch import Latency

# A jump of the clock gets this little room on the time line.
_JUMP_S = 1.0


class DriveClock:
    """Counts from the first frame, and never goes back. A cut drive begins at `start_s`."""

    def __init__(self, start_s: float = 0.0) -> None:
        self._time_s = start_s
        self._stamp_ns: int | None = None

    def time_s(self, stamp_ns: int) -> float:
        """Take the next frame's stamp, and return its time."""
        if self._stamp_ns is not None:
            step_s = (stamp_ns - self._stamp_ns) / 1e9
            self._time_s += step_s if 0 < step_s <= LONGEST_GAP_S else _JUMP_S
        self._stamp_ns = stamp_ns
        return self._time_s


class EgoTotals(BaseModel):
    """The vehicle's motion over the frames at which it was known."""

    mean_speed_mps: float
    top_speed_mps: float
    top_yaw_rate_rps: float
    sources: dict[str, int]
    """Frames, by the input that the speed rested on."""


class DriveMarker(BaseModel):
    """An eye tracker's event or an operator's marker, such as the start of a task."""

    name: str
    time_s: float
    """From the first frame of the uncut drive."""


class DriveChange(BaseModel):
    """A setting that was changed while driving."""

    time_s: float
    """Of the last frame before it, from the first frame of the uncut drive."""
    key: str
    value: Any
    overruled: bool = False
    """The replay was given this setting, and has not repeated the change."""


class Summary(BaseModel):
    """`docs/replay.md` describes each field."""

    format_version: Literal[1] = 1
    bag: str
    frames: int
    start_s: float = 0.0
    """Of the first frame, in the uncut drive."""
    duration_s: float = 0.0
    processing_s: float
    backend: str | None = None
    device: str | None = None
    precision: str | None = None
    model: str | None = None
    model_sha256: str | None = None
    input_size: tuple[int, int] | None = None
    close_up_size: tuple[int, int] | None = None
    stages: dict[str, Latency]
    topics: dict[str, str]
    status: dict[str, dict[str, int]]
    ego: EgoTotals | None = None
    road_users: int
    advisories: int
    alerts: int
    eyes_off_road: OffRoadTotals | None = None
    skipped: dict[str, int]
    skipped_examples: dict[str, str]
    assumptions: list[str]
    advice: list[str]
    gaze_calibration: Calibration | None = None
    losses: list[str]
    outages: list[Outage] | None = None
    """None in a summary from before they were looked for."""
    resets: int
    offset_s: float | None = None
    track_offset_s: float | None = None
    markers: list[DriveMarker] = []
    changes: list[DriveChange] = []
    recorded: DriveRecord | None = None
    settings: dict[str, Any]


def path_text(path: Path) -> str:
    """Return a full path as text that any file can hold."""
    return storable(str(path.absolute()))


def storable(text: str) -> str:
    """Spell out those bytes of a file's name that are no UTF-8, so that two names stay apart."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


class Tally:
    """Counts results as they pass."""

    def __init__(self) -> None:
        self.frames = 0
        self.duration_s = 0.0
        self._clock = DriveClock()
        self.status: dict[str, Counter[str]] = defaultdict(Counter)
        self.off_road = OffRoadTally()
        self.spans = StateSpans()
        self.input_faults: dict[str, None] = {}
        """Each once, in the order in which they came."""
        self._sources: Counter[str] = Counter()
        self._speeds_mps = self._top_speed_mps = self._top_yaw_rate_rps = 0.0
        self._ids: set[int] = set()
        self._warned: set[tuple[int, Level]] = set()

    def add(self, result: FrameResult) -> None:
        """Count a frame."""
        self.frames += 1
        self.duration_s = self._clock.time_s(result.stamp_ns)
        self.status["camera"][result.status.camera] += 1
        self.status["gaze"][result.status.gaze] += 1
        self.status["ego"][result.status.ego] += 1
        self.spans.add(self.duration_s, result.status)
        self.input_faults.update(dict.fromkeys(result.input_faults))
        if ego := result.ego:
            speed_mps = abs(float(ego.velocity_mps[0]))
            self._sources[ego.source] += 1
            self._speeds_mps += speed_mps
            self._top_speed_mps = max(self._top_speed_mps, speed_mps)
            self._top_yaw_rate_rps = max(self._top_yaw_rate_rps, abs(float(ego.yaw_rate_rps)))
        self.off_road.add(result)
        self._ids.update(user.id for user in result.objects)
        self._warned.update((warning.id, warning.level) for warning in result.warnings)

    @property
    def ego(self) -> EgoTotals | None:
        """None if the motion was never known."""
        if not self._sources:
            return None
        return EgoTotals(
            mean_speed_mps=round(self._speeds_mps / self._sources.total(), 3),
            top_speed_mps=round(self._top_speed_mps, 3),
            top_yaw_rate_rps=round(self._top_yaw_rate_rps, 4),
            sources=dict(self._sources),
        )

    @property
    def road_users(self) -> int:
        """How many tracks have been published."""
        return len(self._ids)

    def warnings(self, level: Level) -> int:
        """Return how many road users have been warned about at this level."""
        return sum(warned == level for _, warned in self._warned)
