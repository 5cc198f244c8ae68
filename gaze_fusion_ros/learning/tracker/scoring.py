"""How well a drive's tracks agree with its `truth.csv`, as one loss and as the usual figures.

As in GOSPA (Rahmathullah et al. 2017), a missed road user, a false track and an identity switch
cost 1 each, and a matched track costs less. So dropping a difficult road user never pays.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.tables.table import Table
from gaze_fusion_ros.geometry.boxes import area, intersection, iou
from gaze_fusion_ros.results import FrameResult, RoadUser
from gaze_fusion_ros.support.arrays import Bools, Floats

_BOX = ("x1", "y1", "x2", "y2")
_POSITION, _MOTION = ("x", "y"), ("vx", "vy", "x_in_2s", "y_in_2s")
_FORECAST_S = 2.0
# KITTI's rules: the overlap of a match, and the share of a box in a "don't care" region.
_MATCH_IOU, _IGNORED_SHARE = 0.5, 0.5
# The errors that matter, of position, velocity and forecast, at this range. They grow with it.
_BANDWIDTHS, _BANDWIDTH_RANGE_M = np.array([1.0, 1.0, 2.0]), 20.0
_CHI2_95 = 5.991
# No camera sees a road user this far away, so a larger number is in another frame or unit.
_FARTHEST_M = 2000.0


@dataclass(frozen=True, slots=True, eq=False)
class Annotations:
    """A drive's truth, with a row for each road user in each frame."""

    rows_at: dict[int, list[int]]
    """The rows of each stamp."""
    ids: list[str]
    scored: Bools
    """The others need not be found, and a track on them is not false."""
    boxes: Floats
    states: Floats
    """Rows x (position, velocity, position 2 s later) x (x, y). NaN where unknown."""

    @staticmethod
    def read(path: Path) -> Annotations:
        """Read a `truth.csv`, or raise `GazeFusionError`. The columns of motion are optional."""
        table = Table(path)
        optional = [name for name in _MOTION if name in table.names]
        names = ["stamp_ns", "id", "scored", *_BOX, *_POSITION, *optional]
        columns = dict(zip(names, table.columns(*names), strict=True))
        if table.losses:
            raise GazeFusionError(f"{table.losses[0]}. Complete that line, or remove it.")
        scored = np.array([flag is True for flag in columns["scored"].flags()], bool)
        if not scored.any():
            raise GazeFusionError(f"{path} has no row with 1 under scored. Leave that drive out.")
        numbers = {name: columns[name].numbers() for name in (*_BOX, *_POSITION, *optional)}
        ids = columns["id"].words()
        rows_at: dict[int, list[int]] = defaultdict(list)
        is_repeat = np.zeros(len(scored), bool)
        for row, stamp_ns in enumerate(columns["stamp_ns"].stamps_ns(1).tolist()):
            is_repeat[row] = any(scored[r] and ids[r] == ids[row] for r in rows_at[stamp_ns])
            rows_at[stamp_ns].append(row)

        def refuse(name: str, is_bad: Bools, clause: str) -> None:
            if (bad := scored & is_bad).any():
                raise columns[name].fault(int(bad.argmax()), clause)

        for name in (*_BOX, *_POSITION):
            clause = "is no number. Give one, or write 0 under scored."
            refuse(name, ~np.isfinite(numbers[name]), clause)
        for low, high in (("x1", "x2"), ("y1", "y2")):
            clause = f"is not above {low}. Give the box's corners, and not its size."
            refuse(high, numbers[high] <= numbers[low], clause)
        for name in (*_POSITION, *optional):
            is_far = np.isfinite(numbers[name]) & (abs(numbers[name]) > _FARTHEST_M)
            refuse(name, is_far, "is too large. Give metres and seconds, in base_link.")
        refuse("id", is_repeat, "comes twice at one stamp. Give each road user an id of its own.")
        unknown = np.full(len(scored), np.nan)
        boxes, states = (
            np.column_stack([numbers.get(name, unknown) for name in group])
            for group in (_BOX, (*_POSITION, *_MOTION))
        )
        boxes[~np.isfinite(boxes).all(axis=1)] = 0
        states[~np.isfinite(states)] = np.nan
        return Annotations(dict(rows_at), ids, scored, boxes, states.reshape(-1, 3, 2))

    def annotated(self, stamps_ns: Iterable[int]) -> set[int]:
        """Return those of a drive's frames that the truth describes, be it as an empty road.

        It may cover a part of the drive, or keyframes only. Elsewhere, true tracks would count as
        false, and a fit would learn to drop them.
        """
        frames = sorted(stamps_ns)
        with_rows = [index for index, stamp_ns in enumerate(frames) if stamp_ns in self.rows_at]
        if len(with_rows) < 2 or np.median(np.diff(with_rows)) > 1:
            return {frames[index] for index in with_rows}
        return set(frames[with_rows[0] : with_rows[-1] + 1])


@dataclass(frozen=True, slots=True, eq=False)
class Score:
    """The outcome on one or more drives. Counts are of road users in frames."""

    truths: int
    false_tracks: int
    id_switches: int
    errors: Floats
    """For each match, the error of position, velocity and forecast. NaN where unknown."""
    inside_ellipse: Bools
    """For each match, whether the true position is in the track's 95% ellipse."""
    match_cost: float

    @staticmethod
    def pooled(scores: Sequence[Score]) -> Score:
        """Return the score of these drives as one."""
        return Score(
            sum(score.truths for score in scores),
            sum(score.false_tracks for score in scores),
            sum(score.id_switches for score in scores),
            np.concatenate([score.errors for score in scores]),
            np.concatenate([score.inside_ellipse for score in scores]),
            sum(score.match_cost for score in scores),
        )

    @property
    def cost(self) -> float:
        """Of all misses, false tracks, identity switches and matches."""
        misses = self.truths - len(self.errors)
        return misses + self.false_tracks + self.id_switches + self.match_cost

    @property
    def loss(self) -> float:
        """The cost for each true road user: 0 for a perfect tracker, and 1 for a silent one."""
        return self.cost / self.truths

    def figures(self) -> dict[str, float]:
        """Return the usual figures by their titles. One that nothing measures is NaN."""
        matches = len(self.errors)
        position, velocity, forecast = (_median(column) for column in self.errors.T)
        return {
            "Loss": self.loss,
            "Recall": matches / self.truths,
            "Precision": matches / (matches + self.false_tracks or math.nan),
            "Identity switches": self.id_switches,
            "Median position error, m": position,
            "Median velocity error, m/s": velocity,
            "Median error 2 s ahead, m": forecast,
            "Inside the 95% ellipse": int(self.inside_ellipse.sum()) / (matches or math.nan),
        }


def score_drive(results: Iterable[FrameResult], truth: Annotations) -> Score:
    """Match each frame's tracks to the truth by their boxes, and score them."""
    smallest_px = (truth.boxes[:, 3] - truth.boxes[:, 1])[truth.scored].min()
    false_tracks = id_switches = 0
    track_of: dict[str, int] = {}
    matches: list[tuple[RoadUser, int, bool]] = []
    for result in results:
        users = [user for user in result.objects if user.box is not None]
        rows = np.array(truth.rows_at.get(result.stamp_ns, []), int)
        boxes = np.array([user.box for user in users]).reshape(-1, 4)
        overlaps = iou(boxes, truth.boxes[rows])
        overlaps[~(overlaps >= _MATCH_IOU)] = 0
        unscored = truth.boxes[rows[~truth.scored[rows]]]
        is_false = boxes[:, 3] - boxes[:, 1] >= smallest_px
        is_false &= intersection(boxes, unscored).max(axis=1, initial=0) <= _IGNORED_SHARE * area(
            boxes
        )
        for index, column in zip(*linear_sum_assignment(overlaps, maximize=True), strict=True):
            if overlaps[index, column]:
                user, row, is_false[index] = users[index], rows[column], False
                if truth.scored[row]:
                    id_switches += track_of.get(truth.ids[row], user.id) != user.id
                    track_of[truth.ids[row]] = user.id
                    matches.append((user, row, result.ego is not None))
        false_tracks += int(is_false.sum())
    return Score(int(truth.scored.sum()), false_tracks, id_switches, *_measured(matches, truth))


def kernel_score(errors: Floats, covariances: Floats, bandwidths: Floats) -> Floats:
    """Return the Gaussian kernel score of 2D normal estimates, from 0 to 1.

    It is strictly proper (Gneiting and Raftery 2007): only a true mean with a true covariance
    minimises it. Unlike the log likelihood it is bounded, so one bad annotation decides nothing.
    """
    kernel = bandwidths[..., None, None] ** 2 * np.eye(2)
    to_truth = np.exp(-_squared_distances(errors, covariances + kernel) / 2)
    to_truth *= bandwidths**2 / np.sqrt(np.linalg.det(covariances + kernel))
    to_itself = bandwidths**2 / np.sqrt(np.linalg.det(2 * covariances + kernel))
    scores: Floats = (1 + to_itself) / 2 - to_truth
    return scores


def _measured(
    matches: list[tuple[RoadUser, int, bool]], truth: Annotations
) -> tuple[Floats, Bools, float]:
    """Return the matches' errors, which of them are in their ellipses, and their summed cost."""
    errors, covariances = np.zeros((len(matches), 3, 2)), np.zeros((len(matches), 3, 2, 2))
    for index, (user, row, has_ego) in enumerate(matches):
        step = round(_FORECAST_S / user.path[1, 0])
        errors[index] = (user.position_m, user.velocity_mps, user.path[step, 1:]) - truth.states[
            row
        ]
        if not has_ego:  # Velocities are then relative, and the truth's are over the ground.
            errors[index, 1:] = np.nan
        own = user.covariance
        covariances[index] = own[:2, :2], own[2:, 2:], user.path_covariance[step]
    ranges_m = np.linalg.norm(truth.states[[row for _, row, _ in matches], 0], axis=1)
    bandwidths = np.outer((1 + ranges_m / _BANDWIDTH_RANGE_M) / 2, _BANDWIDTHS)
    costs = np.nanmean(kernel_score(errors, covariances, bandwidths), axis=1)
    inside = _squared_distances(errors[:, 0], covariances[:, 0]) < _CHI2_95
    return np.linalg.norm(errors, axis=2), inside, float(costs.sum())


def _squared_distances(errors: Floats, covariances: Floats) -> Floats:
    distances: Floats = np.einsum("...i,...ij,...j", errors, np.linalg.inv(covariances), errors)
    return distances


def _median(values: Floats) -> float:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else math.nan
