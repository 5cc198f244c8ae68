"""The immutable values in which the live threads tell their state, and /diagnostics carries it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:  # The tone node and `doctor` need only `Report`, and load none of these.
    from pathlib import Path

    from gaze_fusion_ros.config import StudyMode
    from gaze_fusion_ros.detection.detector import DetectorInfo
    from gaze_fusion_ros.errors import GazeFusionError
    from gaze_fusion_ros.eye.calibration.model import Calibration
    from gaze_fusion_ros.results import Status
    from gaze_fusion_ros.support.stopwatch import Latency

INTERNAL_ERROR = "internal error"
"""The cause under which a message is skipped that has set off a bug."""


@dataclass(frozen=True, slots=True)
class Report:
    """A level, a message that names any cause and remedy, and figures."""

    name: str
    level: Literal["OK", "WARN", "ERROR"]
    message: str
    values: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Losses:
    """How many of one role's messages never reached the worker."""

    dropped: int = 0
    """Pushed out of the inbox by newer ones."""
    too_large: int = 0
    too_fast: int = 0
    refusal: str = ""
    """Why the rate limiter last turned one away, with the remedy."""
    refused_ns: int = 0


@dataclass(frozen=True, slots=True)
class RecordingStatus:
    """How the recording is going."""

    path: Path
    failure: str | None
    """Why it has ended."""
    is_nearly_full: bool
    images_left_out: int


@dataclass(frozen=True, slots=True)
class LatestResult:
    """What the latest warnings said of the inputs, and when they went out."""

    sent_ns: int
    status: Status
    input_faults: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class WorkerStatus:
    """All that other threads know of the worker. Times are on the steady clock."""

    failure: GazeFusionError | None
    """Why no result will ever come."""
    result: LatestResult | None
    frames: int
    time_s: float
    """Of the latest result, from the first."""
    mode: StudyMode
    resets: int
    skipped: Mapping[str, int]
    skip_examples: Mapping[str, str]
    latencies: Mapping[str, Latency]
    camera_frames: frozenset[str]
    """The frame ids of the road camera and the scene camera."""
    unplaced_frames: frozenset[str]
    """Those of sensors that /tf_static does not place."""
    extrinsics_advice: tuple[str, ...] | None
    """None until the camera's extrinsics have been checked."""
    glasses_advice: tuple[str, ...] | None
    """None while no glasses are worn."""
    gaze_calibration: Calibration | None
    serves_autoware: bool
    autoware_fault: str | None
    needs_tf: bool
    activity: str | None = None
    """What the detector is busy with or lacks, until it is ready."""
    detector: DetectorInfo | None = None
    detector_fault: GazeFusionError | None = None
    """Why a camera is left out, while other inputs give the results."""
    prediction_fault: str | None = None
    losses: Mapping[str, Losses] = field(default_factory=dict)
    """By role."""
    recording: RecordingStatus | None = None
