"""Calibrations from recordings: the gaze from the marker, and the extrinsics from a drive."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.detection.detector import workers_for_throughput
from gaze_fusion_ros.errors import BadMessageError, GazeFusionError
from gaze_fusion_ros.eye.calibration.fit import Outcome, Session
from gaze_fusion_ros.formats.bags.bag import Bag
from gaze_fusion_ros.formats.bags.input_stream import inputs_of
from gaze_fusion_ros.formats.bags.survey import find_scene, skip_sentence
from gaze_fusion_ros.formats.ros.inputs import EYE_ROLES, GLASSES_ROLES
from gaze_fusion_ros.formats.ros.rig import Rig, settings_of
from gaze_fusion_ros.formats.ros.roles import find_roles
from gaze_fusion_ros.samples import GlassesSample, SceneImage, SkipCounter, Skipped
from gaze_fusion_ros.support.feedback import Progress, silent


def calibrate(
    path: Path,
    settings: Settings,
    driver: str = "",
    progress: Progress = silent,
) -> Outcome:
    """Return the calibration that a bag gives, or raise `GazeFusionError`."""
    session, skipped, scenes = Session(), SkipCounter(), 0
    with Bag(path) as bag:
        roles = find_roles(bag.recorded(), settings)
        wanted = ("gaze", *GLASSES_ROLES)
        problems = [text for role, text in roles.problems.items() if role in wanted]
        if problems or "scene" not in roles.topics:
            cause = " ".join(problems) or "It has no scene camera. Name one in topics.scene."
            raise GazeFusionError(f"Cannot calibrate from {path}. {cause}")
        topics = {role: topic for role, topic in roles.topics.items() if role in wanted}
        if topics.keys() & EYE_ROLES:
            topics.pop("pupils", None)
        rig = Rig(settings, rectified=False)
        find_scene(bag, topics, rig)
        for item in inputs_of(bag, topics, rig):
            try:
                if isinstance(item, GlassesSample):
                    session.add(item)
                elif isinstance(item, Skipped):
                    skipped.add(item)
            except BadMessageError as error:
                skipped.add(Skipped(error.cause, error.detail))
            scenes += isinstance(item, SceneImage)
            progress(scenes, bag.topics[topics["scene"]].messages)
    skips = [skip_sentence(cause, example) for cause, example in skipped.examples.items()]
    skips += bag.losses
    try:
        outcome = session.finish(driver)
    except GazeFusionError as error:
        causes = " ".join([str(error), *skips] if scenes else skips or [str(error)])
        raise GazeFusionError(f"Cannot calibrate from {path}: {causes}") from None
    return Outcome(outcome.calibration, outcome.findings + skips)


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
    """Refine rough extrinsics, or raise `GazeFusionError`."""
    with Drive(path, settings) as drive:
        run = Run(drive.settings, workers_for_throughput())
        for _ in run.results(drive):
            progress(run.tally.frames, drive.frames)
    estimate = run.pipeline.extrinsics.estimate()
    if estimate is None:
        raise GazeFusionError(
            f"{path} shows no driving, and too few whole cars, near and far. Record a minute or "
            "two on a level, straight street with parked cars."
        )
    values, findings = settings_of(estimate.base_from_camera), []
    for name in ("pitch_deg", "yaw_deg", "roll_deg", "height_m"):
        if value := getattr(estimate, name):
            given = round(value.given, 2) + 0.0  # The sum has no negative zero.
            findings.append(f"{name}: {value.found:.2f} +- {value.sigma:.2f} (given: {given:.2f})")
        elif name != "roll_deg":
            findings.append(
                f"{name}: unchanged. It needs a longer drive, straight past parked cars."
            )
    return CameraOutcome({name: round(value, 3) for name, value in values.items()}, findings)
