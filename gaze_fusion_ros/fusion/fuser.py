"""One road user, one id: the main camera's tracks, the object lists and the further cameras.

Each source is tracked on its own, and only the results are merged. So a source that fails takes
nothing from another, and with one camera and no list its tracks pass through untouched.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from gaze_fusion_ros.config import VehicleSettings
from gaze_fusion_ros.fusion.association import NO_KEY, may_be_one
from gaze_fusion_ros.fusion.boxes import Boxes
from gaze_fusion_ros.fusion.clutter import Clutter
from gaze_fusion_ros.fusion.estimates import Estimates
from gaze_fusion_ros.fusion.identities import Identities
from gaze_fusion_ros.fusion.list_check import LIST_FAULTS, ListCheck, fault_sentences
from gaze_fusion_ros.fusion.list_tracker import ListTracker
from gaze_fusion_ros.fusion.measurements import OBJECTS, RADAR
from gaze_fusion_ros.fusion.merging import (
    Merged,
    SourceTracks,
    absorb,
    disagreements,
    merge,
    on_its_own,
)
from gaze_fusion_ros.fusion.poses import ORIGIN, Pose, Poses
from gaze_fusion_ros.fusion.report import completed, outlines, predicted, report
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.geometry.view import View, Viewpoint
from gaze_fusion_ros.results import Due, Fused, SourceState, Tracks
from gaze_fusion_ros.samples import MAIN_CAMERA, UNKNOWN_CLASS, Frame, Label, ObjectList
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints

# Of the lists that wait for one result, no more are taken. It bounds a flood's work.
_MOST_LISTS = 8
# To contradict a list, a box needs this score, and this share of the image between it and the side.
_CLEAR_SCORE, _BORDER_SHARE = 0.6, 0.01
_OWN_COLUMNS = "accelerations_mps2", "headings_rad", "paths", "path_covariances"


@dataclass(frozen=True, slots=True, eq=False)
class CameraTracks:
    """A further camera's tracks at its latest frame."""

    frame: Frame
    pose: Pose
    tracks: Tracks


class Fuser:
    """`usual_sizes_m` has a row for each class, for a list that gives no size."""

    def __init__(
        self,
        vehicle: VehicleSettings,
        usual_sizes_m: Floats,
        ids: Iterator[int],
        skipped: Counter[str],
    ) -> None:
        _load_compiled_code()
        self._vehicle, self._usual_sizes_m = vehicle, usual_sizes_m
        self._ids, self._skipped = ids, skipped
        self._checks: dict[str, ListCheck] = {}
        self.states: dict[str, SourceState] = {}
        """Of each list that has been heard."""
        self.start_afresh()

    @property
    def faults(self) -> tuple[str, ...]:
        """A cause and a remedy for each list that is not ok, or is offset."""
        trusted = (self._checks[role] for role, state in self.states.items() if state == "ok")
        advice = (sentence for check in trusted for sentence in check.advice)
        return *fault_sentences(self.states, LIST_FAULTS), *advice

    def start_afresh(self) -> None:
        """Forget the scene."""
        self._trackers: dict[str, ListTracker] = {}
        self._listed: dict[str, Estimates] = {}
        self._identities, self._boxes, self._clutter = Identities(self._ids), Boxes(), Clutter()
        self._alone: tuple[Frame, Pose, Tracks] | None = None
        """The last result, while the main camera has been the only source."""
        for check in self._checks.values():
            check.start_afresh()

    def update(
        self,
        frame: Frame,
        pictured: Tracks,
        lists: Mapping[str, Due[ObjectList]],
        further: list[CameraTracks],
        poses: Poses,
    ) -> Tracks:
        """Return all road users, given the main camera's. Their gaze spots are yet to be set."""
        if not (lists or further or self._identities.has_begun):
            self._alone = frame, poses.now, pictured
            return pictured
        if self._alone:
            before, pose, tracks = self._alone
            self._merged(before.stamp_ns, pose, [_camera(MAIN_CAMERA, before.camera, tracks)])
            self._identities.note_shown(tracks.ids, before.stamp_ns)
            self._alone = None
        main = _camera(MAIN_CAMERA, frame.camera, pictured)
        is_clear = _is_clear(frame.camera, pictured)
        clearly_seen = main.estimates.take(is_clear) if is_clear.any() else None
        listed = [
            self._list(role, due, frame, clearly_seen, poses) for role, due in sorted(lists.items())
        ]
        trusted = [each for each in listed if self.states[each.role] == "ok"]
        sources = [each for each in trusted if each.role != RADAR]
        column = len(sources)
        sources += [main, *(_carried(each, frame.stamp_ns, poses.now) for each in further)]
        is_radar_alone = frame.is_stand_in and len(sources) == 1
        radars = [each for each in trusted if each.role == RADAR]
        sources += map(on_its_own, radars) if is_radar_alone else radars
        merged = self._merged(frame.stamp_ns, poses.now, sources)

        rows = _rows_of(merged.members[:, column], len(pictured))
        tracks = self._tracks(frame, merged, pictured, rows, poses.step.dt_s)
        is_clutter = np.zeros(len(tracks), bool)
        if self._has_objects and len(pictured):
            is_covered = self._checks[OBJECTS].covers(pictured.positions_m)
            self._clutter.update(pictured, poses.step.dt_s)
            is_clutter, is_void = self._clutter.among(tracks, merged, pictured, rows, is_covered)
            tracks.existences[is_void] = 0  # It is then warned of only if it looms.
        fused = Fused(
            self._identities.uuids(
                tracks.ids, {each.role: self._trackers[each.role].uuids for each in trusted}
            ),
            _roles(sources, merged),
            merged.estimates.labels != UNKNOWN_CLASS,
            merged.is_ranged,
            is_clutter,
            pictured,
            rows,
            _disputed(tracks, frame.camera, main.estimates, is_clear, merged, rows),
        )
        self._identities.note_shown(tracks.ids[~is_clutter], frame.stamp_ns)
        return replace(tracks, fused=fused)

    def _tracks(
        self, frame: Frame, merged: Merged, pictured: Tracks, rows: Ints, dt_s: float
    ) -> Tracks:
        """Return the road users, with all that the main camera knows best."""
        view = View.of(frame.camera, self._vehicle)
        tracks = report(merged.estimates, view.point, self._usual_sizes_m)
        boxes, bounds = np.full(tracks.boxes.shape, np.nan), tracks.bounds.copy()
        if len(own := (rows >= 0).nonzero()[0]):
            is_alone = merged.is_single[rows[own]]
            alone, shown = own[is_alone], own[is_alone | pictured.seen[own]]
            for name in _OWN_COLUMNS:
                getattr(tracks, name)[rows[alone]] = getattr(pictured, name)[alone]
            boxes[rows[shown]], bounds[rows[shown]] = pictured.boxes[shown], pictured.bounds[shown]
            tracks.boxes[rows[alone]] = np.nan
        found = frame.detections
        detected = found.boxes[found.labels != Label.TRAFFIC_LIGHT.value]
        has_shape = merged.members[:, 0] >= 0 if self._has_objects else np.zeros(len(tracks), bool)
        boxes, is_swapped = self._boxes.update(view, tracks.boxes, boxes, has_shape, detected, dt_s)
        bounds[is_swapped] = tracks.bounds[is_swapped]
        return replace(tracks, boxes=boxes, bounds=bounds)

    @property
    def _has_objects(self) -> bool:
        """The first source is a list with shapes, which unlike a radar reports what stands."""
        return OBJECTS in self._trackers and self.states[OBJECTS] == "ok"

    def _list(
        self,
        role: str,
        due: Due[ObjectList],
        frame: Frame,
        clearly_seen: Estimates | None,
        poses: Poses,
    ) -> SourceTracks:
        """Take one list's news, judge it, and return its tracks."""
        if role not in self._trackers:
            self._trackers[role] = ListTracker(role, self._ids)
            self._checks.setdefault(role, ListCheck(role))
        tracker, check = self._trackers[role], self._checks[role]
        if surplus := len(due.samples[:-_MOST_LISTS]):
            self._skipped[f"{role} beyond {_MOST_LISTS} lists a frame"] += surplus
        for found in due.samples[-_MOST_LISTS:]:
            if not check.cadence.take(found.stamp_ns, frame.stamp_ns):
                self._skipped[f"{role} repeated or out of order"] += 1
            elif check.is_fresh(found, pose := poses.at(found.stamp_ns), self._listed.get(role)):
                tracker.update(found, pose)
        estimates = self._listed[role] = tracker.estimates(frame.stamp_ns, poses.now)
        state = check.state(frame.stamp_ns, unsynchronised=due.unsynchronised)
        if state in ("ok", "contradicted"):
            camera_m = frame.camera.base_from_camera.translation
            check.compare(estimates, clearly_seen, camera_m, poses.step.dt_s)
        self.states[role] = check.state(frame.stamp_ns, unsynchronised=due.unsynchronised)
        if check.is_suspect:  # Until that is settled, it raises no warning of its own.
            estimates = estimates._replace(existences=np.zeros(len(estimates.ids)))
        return SourceTracks(role, estimates, None)

    def _merged(self, stamp_ns: int, pose: Pose, sources: list[SourceTracks]) -> Merged:
        merged = merge(sources, keys := list(map(self._identities.keys, sources)))
        ids = self._identities.assign(stamp_ns, pose, sources, keys, merged)
        return merged._replace(estimates=merged.estimates._replace(ids=ids)).only(ids != NO_KEY)


def _is_guessed(camera: Camera) -> bool:
    return camera.horizon_sigma_rad > 0 or camera.is_head_worn


def _is_clear(camera: Camera, tracks: Tracks) -> Bools:
    """Tell which a calibrated camera sees well and whole enough to contradict a list."""
    is_clear = tracks.seen & (tracks.scores >= _CLEAR_SCORE) & (not _is_guessed(camera))
    if is_clear.any():
        size = camera.lens.width, camera.lens.height
        gaps_px = np.minimum(tracks.boxes[:, :2], size - tracks.boxes[:, 2:])
        is_clear &= gaps_px[:, camera.quarter_turns % 2] > _BORDER_SHARE * max(size)
    return is_clear


def _camera(role: str, camera: Camera, tracks: Tracks) -> SourceTracks:
    place_m = camera.base_from_camera.translation
    return SourceTracks(
        role, Estimates.of(tracks, place_m, is_guessed=_is_guessed(camera)), place_m
    )


def _carried(latest: CameraTracks, stamp_ns: int, pose: Pose) -> SourceTracks:
    source = _camera(latest.frame.source, latest.frame.camera, latest.tracks)
    ahead_s = (stamp_ns - latest.frame.stamp_ns) / 1e9
    return source._replace(estimates=source.estimates.carried(latest.pose.seen_from(pose), ahead_s))


def _rows_of(members: Ints, count: int) -> Ints:
    """Return the road user of each of a source's tracks, or -1."""
    rows = np.full(count + 1, -1)
    rows[members] = np.arange(len(members))
    return rows[:count]


def _disputed(
    tracks: Tracks, camera: Camera, own: Estimates, is_clear: Bools, merged: Merged, rows: Ints
) -> Bools:
    """Return which of the main camera's tracks are disputed. It may void their fused ones."""
    is_disputed = np.zeros(len(rows), bool)
    (shared,) = ((rows >= 0) & ~np.append(merged.is_single, True)[rows]).nonzero()
    if len(shared):
        both = merged.estimates.take(rows[shared]), own.take(shared)
        apart = disagreements(*both, camera.base_from_camera.translation)
        is_disputed[shared] = apart.across | apart.is_safer
        # Nothing measures a bearing better than a calibrated camera, so its track alone warns.
        tracks.existences[rows[shared[apart.across & is_clear[shared]]]] = 0
    return is_disputed


def _roles(sources: list[SourceTracks], merged: Merged) -> tuple[tuple[str, ...], ...]:
    """Return the sources that see each road user, or that keep it while none does."""
    sees = merged.of_members([each.estimates.seen for each in sources], 0)
    holds = np.where(sees.any(axis=1, keepdims=True), sees, merged.members >= 0)
    codes = (holds @ (1 << np.arange(len(sources)))).tolist()
    roles = {
        code: tuple(sorted(each.role for bit, each in enumerate(sources) if code >> bit & 1))
        for code in set(codes)
    }
    return tuple(map(roles.__getitem__, codes))


@cache
def _load_compiled_code() -> None:
    """Call each entry point, so that no frame waits for it."""
    tracker, row, table = ListTracker(RADAR, itertools.count()), np.ones(1), np.ones((1, 3))
    for stamp_ns in range(2):
        fields = row, table, np.eye(2)[None].copy(), table, row, np.ones((1, 2))
        found = ObjectList(stamp_ns, RADAR, (None,), np.zeros(1, int), *fields)
        tracker.update(found, ORIGIN)
    estimates, rows = tracker.estimates(1, ORIGIN), np.empty(0, int)
    absorb(estimates, rows, estimates, rows, estimates.seen, True)  # noqa: FBT003
    may_be_one(rows, rows)
    _, shapes_m, headings_rad = completed(estimates, table)
    outlines(estimates.states, shapes_m, headings_rad, Viewpoint(0.0, 0.0, 1.0, 0.0))
    predicted(estimates.states, estimates.covariances)
