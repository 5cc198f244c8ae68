"""The cameras beside the main one. Each has a tracker of its own, and gives nothing but tracks.

Ego motion, extrinsics and lane marks come from the main camera alone, so these cannot spoil them.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from gaze_fusion_ros.fusion.fuser import CameraTracks
from gaze_fusion_ros.fusion.list_check import LIST_FAULTS, fault_sentences
from gaze_fusion_ros.fusion.poses import Poses
from gaze_fusion_ros.results import NO_GAZE, CameraState, Due, SourceState
from gaze_fusion_ros.samples import Frame
from gaze_fusion_ros.screening import with_usable_boxes, with_usable_flow
from gaze_fusion_ros.timeline import Cadence
from gaze_fusion_ros.tracking.tracker import Tracker
from gaze_fusion_ros.vision.camera_check import CAMERA_FAULTS, CameraCheck

# After a longer gap, a tracker would carry its road users too far to find them again.
_LONGEST_STEP_S = 3.0
_FAULTS = LIST_FAULTS | {
    state: f"is {what}. {remedy}" for state, (what, remedy) in CAMERA_FAULTS.items()
}


@dataclass(slots=True)
class _Camera:
    tracker: Tracker
    check: CameraCheck = field(default_factory=CameraCheck)
    cadence: Cadence = field(default_factory=Cadence)
    latest: CameraTracks | None = None
    state: CameraState = "ok"


class FurtherCameras:
    """Call it once a result, with the frames that are due."""

    def __init__(self, new_tracker: Callable[[], Tracker], skipped: Counter[str]) -> None:
        self._new_tracker, self._skipped = new_tracker, skipped
        self._cameras: dict[str, _Camera] = {}
        self.states: dict[str, SourceState] = {}
        """Of each that has been heard."""

    @property
    def faults(self) -> tuple[str, ...]:
        """A cause and a remedy for each camera that is not ok."""
        return fault_sentences(self.states, _FAULTS)

    def update(
        self, stamp_ns: int, frames: Mapping[str, Due[Frame]], poses: Poses
    ) -> list[CameraTracks]:
        """Return the latest tracks of each camera that still sends."""
        present = []
        for role, due in sorted(frames.items()):
            if role not in self._cameras:
                self._cameras[role] = _Camera(self._new_tracker())
            camera = self._cameras[role]
            for frame in due.samples:
                if camera.cadence.take(frame.stamp_ns, stamp_ns):
                    self._track(camera, frame, poses)
                else:
                    self._skipped[f"{role} repeated or out of order"] += 1
            if camera.latest and not camera.cadence.has_stopped(stamp_ns):
                self.states[role] = camera.state
                # The road users in a picture that stands still seem to keep our pace.
                present += [camera.latest] * (camera.state != "frozen")
            else:
                self.states[role] = "unsynchronised" if due.unsynchronised else "lost"
        return present

    def _track(self, camera: _Camera, frame: Frame, poses: Poses) -> None:
        frame = with_usable_flow(with_usable_boxes(frame, self._skipped), self._skipped)
        pose, before = poses.at(frame.stamp_ns), camera.latest
        dt_s = (frame.stamp_ns - before.frame.stamp_ns) / 1e9 if before else 0.0
        if dt_s > _LONGEST_STEP_S:
            camera.tracker = self._new_tracker()
        step = poses.step_between(before.pose if before else pose, pose, dt_s)
        camera.latest = CameraTracks(frame, pose, camera.tracker.update(frame, step, NO_GAZE))
        camera.state = camera.check.update(frame)
