"""The shell that finds the road camera's mounting from an ordinary drive."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.adapters.mounting import settings_of
from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.detection.detector import lanes_for_throughput
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.feedback import Progress, silent


@dataclass(frozen=True, slots=True)
class CameraOutcome:
    """All six values of the settings under `camera`, and a sentence on each that was estimated."""

    values: dict[str, float]
    findings: list[str]


def calibrate_camera(
    path: Path,
    settings: Settings,
    progress: Progress = silent,
) -> CameraOutcome:
    """Refine a rough mounting, or raise `GazeFusionError`."""
    with Drive(path, settings) as drive:
        run = Run(drive.settings, lanes_for_throughput())
        for _ in run.results(drive):
            progress(run.tally.frames, drive.frames)
    estimate = run.pipeline.mounting.estimate()
    if estimate is None:
        raise GazeFusionError(
            f"{path} shows too few whole cars, near and far. Record a minute or two on a level, "
            "straight street with parked cars."
        )
    values = settings_of(drive.camera.base_from_camera)
    findings = [f"From {estimate.cars} cars:"]
    for name in ("pitch_deg", "yaw_deg", "height_m"):
        if value := getattr(estimate, name):
            values[name] = value.found
            given = round(value.given, 2) + 0.0  # The sum has no negative zero.
            findings.append(f"{name}: {value.found:.2f} +- {value.sigma:.2f} (given: {given:.2f})")
        else:
            findings.append(
                f"{name}: unchanged. It needs ego motion, and more cars passed going straight."
            )
    return CameraOutcome({name: round(value, 3) for name, value in values.items()}, findings)
