"""From the vehicle's own object lists to `ObjectList`, in the axes of `base_link`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from statistics import median
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from gaze_fusion_ros.formats.ros import object_messages as sent
from gaze_fusion_ros.formats.ros.topics import (
    DETECTED_OBJECTS_TYPES,
    DETECTIONS_3D_TYPE,
    RADAR_TRACKS_TYPE,
    TRACKED_OBJECTS_TYPES,
)
from gaze_fusion_ros.formats.ros.transforms import TransformTree, frame_name
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.samples import Input, ObjectList, Skipped
from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.limits import OBJECTS_PER_FRAME

UNKNOWN_FRAME = "objects in an unknown frame"

_READERS: dict[str, Callable[[Any], Iterable[sent.Sent]]] = {
    **dict.fromkeys(TRACKED_OBJECTS_TYPES, sent.tracked_objects),
    **dict.fromkeys(DETECTED_OBJECTS_TYPES, sent.detected_objects),
    DETECTIONS_3D_TYPE: sent.detections_3d,
    RADAR_TRACKS_TYPE: sent.radar_tracks,
}
# Where a position's 3x3 covariance lies, in a pose's 6x6 and in an upper triangle.
_IN_POSE, _IN_TRIANGLE = [0, 1, 2, 6, 7, 8, 12, 13, 14], [0, 1, 2, 1, 3, 4, 2, 4, 5]
_FARTHEST_M, _LARGEST_M, _FASTEST_MPS = 1000.0, 100.0, 300.0
_WORST_M2 = 50.0**2  # Drivers write a far larger variance where they have none.
_NIL = bytes(16)
# Over this time a radar's noise in range amounts to well under the speed that tells.
_BASELINE_NS, _TELLING_MPS, _MOST_VOTES = 300_000_000, 2.0, 3


class ObjectReader:
    """Reads one topic's lists."""

    def __init__(self, role: str, tree: TransformTree) -> None:
        self._role, self._tree = role, tree
        self._radar = _RadarVelocities()

    @np.errstate(all="ignore")  # Absurd numbers are sorted out once they are in our axes.
    def read(self, message: Any, stamp_ns: int, base_from_frame: Rigid) -> list[Input]:
        """Return the list, behind a `Skipped` if some of its objects cannot be used."""
        is_radar = message.__msgtype__ == RADAR_TRACKS_TYPE
        objects = list(_READERS[message.__msgtype__](message))
        uuids = _unique([each.uuid for each in objects])
        flat = chain.from_iterable([each.numbers for each in objects])
        numbers = np.fromiter(flat, float).reshape(-1, sent.NUMBERS)
        covariances = np.array([each.covariance for each in objects], float)
        covariances = covariances.reshape(-1, 6 if is_radar else 36)
        covariances = covariances[:, _IN_TRIANGLE if is_radar else _IN_POSE].reshape(-1, 3, 3)

        axes, has_axes = _axes(numbers[:, sent.ORIENTATION], base_from_frame.rotation)
        positions_m = base_from_frame.apply(numbers[:, sent.POSITION])
        positions_m += _in_base(axes[:, :, :2], numbers[:, sent.OFFSET])
        velocities_mps = _in_base(axes[:, :2], numbers[:, sent.VELOCITY])
        velocities_mps[~(np.hypot(*velocities_mps.T) <= _FASTEST_MPS)] = np.nan
        sizes_m, headings_rad = _upright(numbers[:, sent.SIZE], axes)
        headings_rad[~has_axes | (numbers[:, sent.HAS_HEADING] == 0)] = np.nan
        scores = numbers[:, sent.SCORE]

        kept, faults = _usable(positions_m)
        frame = frame_name(message.header.frame_id)
        is_sensors = frame != self._tree.base_frame and self._tree.base_from(frame)
        found = ObjectList(
            stamp_ns,
            self._role,
            tuple(uuids[row] for row in kept.tolist()),
            numbers[kept, sent.LABEL].astype(np.int64),
            np.where((scores > 0) & (scores < 1), scores, 1.0)[kept],
            positions_m[kept],
            _on_the_ground(covariances, base_from_frame.rotation)[kept],
            sizes_m[kept],
            headings_rad[kept],
            velocities_mps[kept],
            is_radar and self._radar.are_relative(stamp_ns, uuids, positions_m, velocities_mps),
            base_from_frame.translation if is_sensors else None,
        )
        return [*faults, found]


def _unique(uuids: list[bytes | None]) -> list[bytes | None]:
    """An id that two objects share was never filled in, or is no id."""
    if len(distinct := set(uuids)) == len(uuids) and _NIL not in distinct:
        return uuids
    counts = Counter(uuids)
    return [each if counts[each] == 1 and each != _NIL else None for each in uuids]


def _axes(quaternions: Floats, base_from_frame: Floats) -> tuple[Floats, Any]:
    """Return each object's `base_from_object`, and whether its quaternion was filled in."""
    is_unit = abs((quaternions * quaternions).sum(axis=1) - 1) < 0.5
    if not len(quaternions):
        return np.empty((0, 3, 3)), is_unit
    usable = np.where(is_unit[:, None], quaternions, (0.0, 0.0, 0.0, 1.0))
    return base_from_frame @ Rotation.from_quat(usable).as_matrix(), is_unit


def _in_base(axes: Floats, vectors: Floats) -> Floats:
    turned: Floats = np.einsum("nij,nj->ni", axes, vectors)
    return turned


def _upright(sizes_m: Floats, axes: Floats) -> tuple[Floats, Floats]:
    """Return length, width and height, and the heading. In an optical frame, y is the height."""
    order = np.array([[1, 2, 0], [0, 2, 1], [0, 1, 2]])[abs(axes[:, 2]).argmax(axis=1)]
    rows = np.arange(len(axes))
    sizes_m, ahead = sizes_m[rows[:, None], order], axes[rows, :, order[:, 0]]
    is_said = (sizes_m > 0) & (sizes_m <= _LARGEST_M)
    return np.where(is_said, sizes_m, np.nan), np.arctan2(ahead[:, 1], ahead[:, 0])


def _on_the_ground(covariances: Floats, base_from_frame: Floats) -> Floats:
    """Return the covariances of x and y, and NaN for those that cannot be one."""
    covariances = np.where(abs(covariances) <= _WORST_M2, covariances, 0.0)
    turned: Floats = base_from_frame[:2] @ covariances @ base_from_frame[:2].T
    xx, yy = turned[:, 0, 0], turned[:, 1, 1]
    xy = turned[:, 0, 1] = turned[:, 1, 0] = (turned[:, 0, 1] + turned[:, 1, 0]) / 2
    turned[~((xx > 0) & (xx * yy - xy * xy > 1e-9 * (xx + yy) ** 2))] = np.nan
    return turned


def _usable(positions_m: Floats) -> tuple[Any, list[Skipped]]:
    """Return the rows to keep, and why there are others."""
    ranges_m = np.sqrt((positions_m * positions_m).sum(axis=1))
    (kept,) = (ranges_m <= _FARTHEST_M).nonzero()
    faults = []
    if absurd := len(ranges_m) - len(kept):
        detail = f"{absurd} of a list have no position, or one over {_FARTHEST_M:.0f} m away"
        faults.append(Skipped("unusable object", detail))
    if len(kept) > OBJECTS_PER_FRAME:
        detail = f"of {len(kept)}, the nearest {OBJECTS_PER_FRAME} are kept"
        faults.append(Skipped("too many objects", detail))
        kept = np.sort(kept[np.argsort(ranges_m[kept], kind="stable")[:OBJECTS_PER_FRAME]])
    return kept, faults


class _RadarVelocities:
    """RadarTrack asks for velocities relative to the radar, and some drivers send absolute ones.

    Those exceed the rate at which the tracks move by the vehicle's own speed. At a standstill the
    two readings are the same, so tracks that stand still in the radar's view tell nothing.
    """

    def __init__(self) -> None:
        self._since_ns = 0
        self._before: dict[bytes | None, tuple[float, float]] = {}
        self._votes = 0
        """Positive for absolute velocities."""

    def are_relative(
        self, stamp_ns: int, uuids: Sequence[bytes | None], positions_m: Floats, speeds_mps: Floats
    ) -> bool:
        """Take a list, and return the verdict so far."""
        if not 0 <= stamp_ns - self._since_ns < _BASELINE_NS:
            forward = zip(positions_m[:, 0].tolist(), speeds_mps[:, 0].tolist(), strict=True)
            now = dict(zip(uuids, forward, strict=True))
            if 0 < (step_s := (stamp_ns - self._since_ns) / 1e9) < 1:
                both = (now.keys() & self._before.keys()) - {None}
                self._vote([(self._before[key], now[key]) for key in both], step_s)
            self._since_ns, self._before = stamp_ns, now
        return self._votes <= 0

    def _vote(self, tracks: list[tuple[tuple[float, float], ...]], step_s: float) -> None:
        rates = [((x1 - x0) / step_s, (v0 + v1) / 2) for (x0, v0), (x1, v1) in tracks]
        if rates := [(seen, said) for seen, said in rates if np.isfinite(seen + said)]:
            if median(said - seen for seen, said in rates) > _TELLING_MPS:
                self._votes = min(self._votes + 1, _MOST_VOTES)
            elif median(seen for seen, _ in rates) < -_TELLING_MPS:
                self._votes = max(self._votes - 1, -_MOST_VOTES)
