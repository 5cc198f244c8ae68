"""The shell that puts a recording of the marker through a calibration."""

from __future__ import annotations

from pathlib import Path

from gaze_fusion_ros.adapters.bags.bag import Bag
from gaze_fusion_ros.adapters.drive import inputs_of
from gaze_fusion_ros.adapters.rig import Rig
from gaze_fusion_ros.adapters.roles import EYE_ROLES, GLASSES_ROLES, find_roles
from gaze_fusion_ros.adapters.summary import Tally
from gaze_fusion_ros.adapters.survey import find_scene, skip_sentence
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.errors import BadMessageError, GazeFusionError
from gaze_fusion_ros.eye.calibration.session import Outcome, Session
from gaze_fusion_ros.feedback import Progress, silent
from gaze_fusion_ros.samples import GlassesSample, SceneImage, Skipped


def calibrate(
    path: Path,
    settings: Settings,
    driver: str = "",
    progress: Progress = silent,
) -> Outcome:
    """Return the calibration that a bag gives, or raise `GazeFusionError`."""
    session, tally, scenes = Session(), Tally(), 0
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
                    tally.skip(item)
            except BadMessageError as error:
                tally.skip(Skipped(error.cause, error.detail))
            scenes += isinstance(item, SceneImage)
            progress(scenes, bag.topics[topics["scene"]].messages)
    skips = [skip_sentence(cause, example) for cause, example in tally.skipped_examples.items()]
    skips += bag.losses
    try:
        outcome = session.finish(driver)
    except GazeFusionError as error:
        causes = " ".join([str(error), *skips] if scenes else skips or [str(error)])
        raise GazeFusionError(f"Cannot calibrate from {path}: {causes}") from None
    return Outcome(outcome.calibration, outcome.findings + skips)
