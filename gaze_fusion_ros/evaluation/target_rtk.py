"""A target vehicle's true trajectory, from its own RTK and ours."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from pymap3d import geodetic2enu

from gaze_fusion_ros.adapters.bags.bag import Bag
from gaze_fusion_ros.adapters.ego_messages import fix_of
from gaze_fusion_ros.adapters.inputs import Input
from gaze_fusion_ros.adapters.roles import TYPES
from gaze_fusion_ros.adapters.transforms import nanoseconds
from gaze_fusion_ros.arrays import Floats, Ints
from gaze_fusion_ros.errors import BadMessageError, GazeFusionError
from gaze_fusion_ros.evaluation.reference import Trajectory, resample
from gaze_fusion_ros.geometry.angles import yaw_of
from gaze_fusion_ros.samples import CameraImage, Frame, GnssFix, ImuReading

NO_FRAME = "No frame of the bag could be used. `gaze-fusion replay` says why."
# A course is taken over twice this time, from an antenna that has moved at least this far.
_COURSE_NS, _COURSE_M = 250 * 10**6, 0.3


class TargetRtk:
    """Places the target in `base_link`. Points in the plane are complex numbers here."""

    def __init__(self, path: Path, topic: str, antenna_m: tuple[float, float]) -> None:
        self._theirs: list[GnssFix] = []
        self._ours: list[GnssFix] = []
        self._yaws: dict[int, float] = {}
        with Bag(path) as bag:
            self.topics = [name for name, kind in bag.recorded() if kind in TYPES["fix"]]
            """Every NavSatFix topic of the bag."""
            for message in bag.messages(topic if topic in self.topics else None):
                with suppress(BadMessageError):
                    stamp_ns = nanoseconds(message.header.stamp)
                    self._theirs.append(fix_of(message, stamp_ns, np.array([*antenna_m, 0])))
        if not self._theirs:
            raise GazeFusionError(
                f"{path} has no usable NavSatFix on {topic}. Give --target-topic one of: "
                f"{', '.join(self.topics) or 'it has none'}."
            )

    def trajectory(self, inputs: Iterable[Input]) -> Trajectory:
        """Return the target's centre at each camera frame among our own vehicle's inputs."""
        frames_ns = []
        for item in inputs:
            if isinstance(item, GnssFix):
                self._ours.append(item)
            elif isinstance(item, ImuReading) and item.enu_from_base is not None:
                self._yaws[item.stamp_ns] = yaw_of(item.enu_from_base)
            elif isinstance(item, CameraImage | Frame):
                frames_ns.append(item.stamp_ns)
        if not frames_ns:
            raise GazeFusionError(NO_FRAME)
        return self._placed(np.unique(frames_ns))

    def _placed(self, stamps_ns: Ints) -> Trajectory:
        if not self._ours:
            raise GazeFusionError(
                "The bag has no usable fix of our own vehicle, so the target's cannot be placed. "
                "Name ours with --set topics.fix=TOPIC, or use --truth."
            )
        if self._yaws:
            known_ns, yaws = zip(*sorted(self._yaws.items()), strict=True)
            heading = np.exp(1j * resample(np.array(known_ns), np.unwrap(yaws)[:, None], stamps_ns))
        else:
            heading = self._course(self._ours, stamps_ns, "Our vehicle", "Record an Imu with it")
        ours = self._antenna(self._ours, stamps_ns) - heading * complex(
            *self._ours[-1].antenna_m[:2]
        )
        theirs = self._antenna(self._theirs, stamps_ns)
        if lever := complex(*self._theirs[0].antenna_m[:2]):
            remedy = "Leave out --target-antenna"
            theirs = theirs - lever * self._course(self._theirs, stamps_ns, "The target", remedy)
        place, count = (theirs - ours) * heading.conj(), len(stamps_ns)
        positions_m = np.hstack([place.real, place.imag])
        return Trajectory(stamps_ns, positions_m, np.full((count, 4), np.nan), np.ones(count, bool))

    def _antenna(self, fixes: Sequence[GnssFix], stamps_ns: Ints) -> Floats:
        known_ns, rows = np.unique([fix.stamp_ns for fix in fixes], return_index=True)
        degrees = np.array([(fix.latitude_deg, fix.longitude_deg) for fix in fixes])[rows]
        origin = self._ours[0]
        east, north, _ = geodetic2enu(*degrees.T, 0, origin.latitude_deg, origin.longitude_deg, 0)
        return resample(known_ns, np.reshape(east + 1j * north, (-1, 1)), stamps_ns)

    def _course(self, fixes: Sequence[GnssFix], stamps_ns: Ints, who: str, remedy: str) -> Floats:
        """Return the direction of travel, bridging each standstill."""
        ahead, behind = (self._antenna(fixes, stamps_ns + s * _COURSE_NS) for s in (1, -1))
        steps = (ahead - behind)[:, 0]
        (moving,) = (np.abs(steps) > _COURSE_M).nonzero()
        if not len(moving):
            raise GazeFusionError(
                f"{who} has no fixes in motion while the camera runs, so its heading is unknown. "
                f"{remedy}, and check that the fixes are on the camera's clock."
            )
        angles = np.interp(np.arange(len(steps)), moving, np.unwrap(np.angle(steps[moving])))
        course: Floats = np.exp(1j * angles)[:, None]
        return course
