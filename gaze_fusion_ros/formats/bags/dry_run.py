"""Finds the inputs of a bag that a replay would drop, without running the detector."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.eye.glasses import Glasses
from gaze_fusion_ros.formats.bags.bag import Bag
from gaze_fusion_ros.formats.bags.storage import Record
from gaze_fusion_ros.formats.bags.survey import NOTICES, REMEDIES
from gaze_fusion_ros.formats.calibration_file import read_calibration
from gaze_fusion_ros.formats.ros.inputs import ROLES, InputConverter
from gaze_fusion_ros.formats.ros.rig import Rig
from gaze_fusion_ros.samples import (
    CameraImage,
    Frame,
    GazePoint,
    HeadGaze,
    Input,
    PupilSample,
    SceneImage,
    Skipped,
)
from gaze_fusion_ros.screening import admits
from gaze_fusion_ros.timeline import Timeline

# An input's first message passes checks that the later ones fail, such as that of a stamp of zero.
_ENOUGH_USED, _DROPPED_PER_USED = 3, 10
_OTHER_CLOCK = Skipped("on another clock", "the stamps are far from those of the camera's frames")
_REMEDIES = {**REMEDIES, _OTHER_CLOCK.cause: "Stamp it by the camera's clock."}
_SMALLEST_DECODING = 8


class _Fate:
    """What becomes of one input's messages."""

    def __init__(self) -> None:
        self.used = self.empty_frames = 0
        self.skips: Counter[str] = Counter()
        self.examples: dict[str, str] = {}
        self.off_clock: Counter[str] = Counter()
        self.timeline = Timeline(self.off_clock)

    def skip(self, skipped: Skipped, count: int = 1) -> None:
        self.skips[skipped.cause] += count
        self.examples.setdefault(skipped.cause, skipped.detail)

    def sentence(self, role: str, topic: str) -> str | None:
        """Say why the input is lost, unless it is not."""
        tolerated = _DROPPED_PER_USED * self.used + self.empty_frames / _DROPPED_PER_USED
        if self.used >= _ENOUGH_USED or self.skips.total() <= tolerated:
            return None
        ((cause, _),) = self.skips.most_common(1)
        remedy = _REMEDIES.get(
            cause, f"Mend that, or choose another with --set topics.{role}=TOPIC."
        )
        share = "Next to nothing" if self.used else "Nothing"
        return f"{share} on {topic} can be used: {cause} ({self.examples[cause]}). {remedy}"


def dropped_inputs(bag: Bag, topics: Mapping[str, str], rig: Rig) -> dict[str, str]:
    """Return a cause and a remedy for each role whose messages would all be dropped.

    The bag is read only until some of each input has been used, so a sound bag takes a moment.
    """
    run = _DryRun(bag, {r: t for r, t in topics.items() if ROLES[r].is_sensor}, rig)
    for record in bag.records(run.roles):
        run.take(record)
        if all(fate.used >= _ENOUGH_USED for fate in run.fates.values()):
            break
    for fate in run.fates.values():
        if fate.off_clock:
            fate.skip(_OTHER_CLOCK, fate.off_clock.total())
    lost = {r: text for r, fate in run.fates.items() if (text := fate.sentence(r, topics[r]))}
    # Without frames, no other input's clock can be judged.
    return {"camera": lost["camera"]} if "camera" in lost else lost


class _DryRun:
    """Puts messages through a replay's own conversion, screening and time line."""

    def __init__(self, bag: Bag, topics: Mapping[str, str], rig: Rig) -> None:
        self.roles = {topic: role for role, topic in topics.items()}
        self.fates = {role: _Fate() for role in topics}
        self._bag, self._converter = bag, InputConverter(rig)
        self._glasses = Glasses(rig.settings.gaze, read_calibration(rig.settings.gaze))

    def take(self, record: Record) -> None:
        role = self.roles[record.topic]
        fate = self.fates[role]
        if fate.used >= _ENOUGH_USED and ROLES[role].is_on_glasses and ROLES[role].takes_images:
            return
        try:
            for item in self._converter.convert(role, self._bag.message(record)):
                self._add(item, fate)
        except BadMessageError as error:
            fate.skip(Skipped(error.cause, error.detail))

    def _add(self, item: Input, fate: _Fate) -> None:
        if isinstance(item, Skipped):
            if item.cause not in NOTICES:
                fate.skip(item)
            return
        if isinstance(item, CameraImage | SceneImage) and fate.used < _ENOUGH_USED:
            item.decode(_SMALLEST_DECODING)
        if isinstance(item, HeadGaze | PupilSample):
            self._glasses.add(item)
        absurd = Counter[str]()
        if not (isinstance(item, CameraImage) or admits(item, absurd)):
            raise BadMessageError(next(iter(absurd)), "nothing can be computed from them")
        if isinstance(item, CameraImage | Frame):
            self._advance(item, fate)
        else:
            fate.timeline.add(GazePoint(item.stamp_ns, None))  # Only its stamp matters there.

    def _advance(self, frame: CameraImage | Frame, camera: _Fate) -> None:
        if not camera.timeline.advance(frame.stamp_ns):
            camera.off_clock.clear()
            raise BadMessageError("repeated frame", "its stamp is no later than the last one")
        # An empty frame does not show that this detector's boxes can be read.
        is_empty = isinstance(frame, Frame) and not len(frame.detections)
        camera.used += not is_empty
        camera.empty_frames += is_empty
        for fate in self.fates.values():
            if fate is not camera and (moment := fate.timeline.advance(frame.stamp_ns)):
                fate.used += len(moment.gaze.samples)
