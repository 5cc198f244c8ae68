"""The true trajectories, from a table or a target's own RTK, at the camera's stamps."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pymap3d import geodetic2enu

from gaze_fusion_ros.errors import BadMessageError, GazeFusionError
from gaze_fusion_ros.formats.bags.bag import Bag
from gaze_fusion_ros.formats.ros.ego_messages import fix_of
from gaze_fusion_ros.formats.ros.inputs import FIX
from gaze_fusion_ros.formats.ros.transforms import nanoseconds
from gaze_fusion_ros.formats.tables.table import Table
from gaze_fusion_ros.geometry.angles import yaw_of
from gaze_fusion_ros.samples import CameraImage, Frame, GnssFix, ImuReading, Input
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints
from gaze_fusion_ros.support.feedback import Note, silent

# A stamp this close is the same one, rounded. A longer gap than the second is not bridged.
_SAME_NS, _LONGEST_GAP_NS = 2 * 10**6, 300 * 10**6

_BOX = ("x1", "y1", "x2", "y2")
_UNLABELLED_REGION = "-1"
_FARTHEST_M = 1e4
_NAV_SAT_FIX = "sensor_msgs/msg/NavSatFix"

NO_FRAME = "No frame of the bag could be used. `gaze-fusion replay` says why."
# A course is taken over twice this time, from an antenna that has moved at least this far.
_COURSE_NS, _COURSE_M = 250 * 10**6, 0.3


@dataclass(frozen=True, slots=True, eq=False)
class Trajectory:
    """One road user's truth, in order of time."""

    stamps_ns: Ints
    positions_m: Floats
    """Its centre in `base_link`."""
    boxes: Floats
    """NaN where the truth has none."""
    scored: Bools
    """Where this is false it may claim a track, but its error does not count."""


@dataclass(frozen=True, slots=True, eq=False)
class TrueState:
    """One road user's truth in one frame."""

    position_m: Floats
    box: Floats
    is_scored: bool
    closing_mps: float
    """How fast it comes nearer along our vehicle's axis, between the frames on either side."""


class Truth:
    """All true road users. A frame costs only as much as those that are there at its time."""

    def __init__(self, trajectories: Sequence[Trajectory]) -> None:
        self._known = [
            (each.stamps_ns, np.column_stack([each.positions_m, each.boxes, each.scored]))
            for each in trajectories
        ]
        self._first_ns, self._last_ns = np.array(
            [each.stamps_ns[[0, -1]] for each in trajectories]
        ).T

    def at(self, before_ns: int, stamp_ns: int, after_ns: int) -> dict[int, TrueState]:
        """Return those that are known in the middle one of three frames, by their index."""
        stamps_ns, states = np.array([before_ns, stamp_ns, after_ns]), {}
        is_there = (self._first_ns <= stamp_ns + _SAME_NS) & (stamp_ns - _SAME_NS <= self._last_ns)
        for index in np.flatnonzero(is_there).tolist():
            rows = resample(*self._known[index], stamps_ns)
            if (is_known := np.isfinite(rows[:, 0]))[1]:
                first, last = np.flatnonzero(is_known)[[0, -1]]
                elapsed_s = (stamps_ns[last] - stamps_ns[first]) / 1e9
                rate = (rows[first, 0] - rows[last, 0]) / elapsed_s if elapsed_s > 0 else 0.0
                states[index] = TrueState(rows[1, :2], rows[1, 2:6], bool(rows[1, 6] > 0.5), rate)
        return states


def resample(known_ns: Ints, values: Floats, wanted_ns: Ints) -> Floats:
    """Interpolate rows with rising stamps. A row is NaN outside them, and within a long gap."""
    after = known_ns.searchsorted(wanted_ns - _SAME_NS).clip(max=len(known_ns) - 1)
    is_same = np.abs(known_ns[after] - wanted_ns) <= _SAME_NS
    before = np.where(is_same, after, np.maximum(after - 1, 0))
    gap_ns = known_ns[after] - known_ns[before]
    share = (wanted_ns - known_ns[before]) / np.maximum(gap_ns, 1)
    rows: Floats = values[before] + share[:, None] * (values[after] - values[before])
    rows[~(is_same | ((share >= 0) & (share <= 1) & (gap_ns <= _LONGEST_GAP_NS)))] = np.nan
    return rows


def read_truth(path: Path, report: Note = silent) -> list[Trajectory]:
    """Read `stamp_ns`, `x` and `y`, and where the table has them `id`, `scored` and the box."""
    table = Table(path)
    names = ["stamp_ns", "x", "y", *(n for n in ("id", "scored", *_BOX) if n in table.names)]
    columns = dict(zip(names, table.columns(*names), strict=True))
    stamps_ns = columns["stamp_ns"].stamps_ns(1)
    count = len(stamps_ns)
    for note in table.notes:
        report(note)
    words = columns["id"].words() if "id" in columns else [""] * count
    numbers = {word: number for number, word in enumerate(sorted(set(words)))}
    ids = np.array([numbers[word] for word in words], int)
    flags = columns["scored"].flags() if "scored" in columns else [True] * count
    scored = np.array([flag is not False for flag in flags], bool)
    values = np.column_stack(
        [
            columns[n].numbers() if n in columns else np.full(count, np.nan)
            for n in ("x", "y", *_BOX)
        ]
    )
    is_labelled = ids != numbers.get(_UNLABELLED_REGION, -1)
    usable = (np.abs(values[:, :2]) < _FARTHEST_M).all(axis=1) & is_labelled
    if not usable.any():
        raise GazeFusionError(
            f"{path} has no row with a usable position. Give x and y in metres in base_link."
        )
    trajectories = []
    order = np.lexsort((stamps_ns, ids))
    order = order[usable[order]]
    for rows in np.split(order, np.flatnonzero(np.diff(ids[order])) + 1):
        for row in rows[1:][np.diff(stamps_ns[rows]) == 0][:1].tolist():
            raise columns["stamp_ns"].fault(
                row, "stands twice for one road user. Give each its own number in a column id."
            )
        trajectories.append(
            Trajectory(stamps_ns[rows], values[rows, :2], values[rows, 2:], scored[rows])
        )
    return trajectories


class TargetRtk:
    """Places the target in `base_link`. Points in the plane are complex numbers here."""

    def __init__(self, path: Path, topic: str, antenna_m: tuple[float, float]) -> None:
        self._theirs: list[GnssFix] = []
        self._ours: list[GnssFix] = []
        self._yaws: dict[int, float] = {}
        with Bag(path) as bag:
            fixes = {name: kind for name, kind in bag.recorded() if kind in FIX.types}
            candidates = [name for name, kind in fixes.items() if kind == _NAV_SAT_FIX]
            others = [name for name in fixes if name != topic]
            # Receivers' drivers publish a GPSFix beside the NavSatFix, which is no further vehicle.
            self.other_topics = [name for name in others if name in candidates] or others
            """The topics that could be our own vehicle's fix."""
            for message in bag.messages(topic if topic in candidates else None):
                with suppress(BadMessageError):
                    stamp_ns = nanoseconds(message.header.stamp)
                    self._theirs.append(fix_of(message, stamp_ns, np.array([*antenna_m, 0])))
        if not self._theirs:
            raise GazeFusionError(
                f"{path} has no usable NavSatFix on {topic}. Give --target-topic one of: "
                f"{', '.join(candidates) or 'it has none'}."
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
