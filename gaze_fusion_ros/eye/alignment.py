"""The eye tracker's bias and clock offset, from pursuits of tracked road users.

Eyes that move along with a road user are on it, wherever the tracker puts them. At the right clock
offset the gaze keeps its place on the box, and its distance from the box is the bias. The eyes may
also follow a neighbour or a sign, so each pursuit is a mixture, and the posterior is kept on a
grid. Resting eyes take no part: a stare beside a car must not be pulled onto it.

An offset is only reported, since sound gaze on the rear of each parked car seems up to 0.3 s early.
"""

from __future__ import annotations

import math
from collections import Counter, deque
from dataclasses import dataclass
from itertools import compress

import numpy as np

from gaze_fusion_ros.results import GazeState, Tracks
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints

_BIASES_DEG = np.linspace(-8, 8, 33)
_OFFSETS_S = np.linspace(-0.5, 0.5, 21)
# The grid's axes are azimuth, clock offset and elevation.
_AZIMUTH, _OFFSET, _ELEVATION = np.meshgrid(_BIASES_DEG, _OFFSETS_S, _BIASES_DEG, indexing="ij")
# A sound tracker errs by this much, and sound eyes lag by this much.
_IS_BIASED, _IS_OFFSET = np.hypot(_AZIMUTH, _ELEVATION) > 1.75, np.abs(_OFFSET) > 0.075
_LOG_PRIOR = -0.5 * ((_AZIMUTH**2 + _ELEVATION**2) / 3.0**2 + (_OFFSET / 0.2) ** 2)
# A fault is stated from the first probability on, and withdrawn below the second.
_SURE, _DOUBTFUL = 0.95, 0.5
_FEWEST_ROAD_USERS = 4
# The pursuits must be this much likelier (as a logarithm) than under gaze that follows no track.
_LEAST_LOG_RATIO = 5.0

# A longer pursuit is taken in pieces.
_SHORTEST_S, _LONGEST_S = 0.25, 1.5
_LEAST_TRAVEL_DEG = 1.0
# The eyes slip on what they follow by this much, and by this share of the way.
_SLIP_DEG, _SLIP_SHARE = 0.3, 0.03
# Slips that are this far apart in time are independent.
_SLIP_LASTS_S = 0.2
# The spot that they follow lies this far from the box's middle, and this share of its size.
_SPOT_DEG, _SPOT_SHARE = 0.6, 0.25
# The share of pursuits that follow a track, and the area over which the others spread.
_TRACKED_SHARE, _ELSEWHERE_DEG2 = 0.5, 150.0
# In a crowd, any bias puts the gaze on someone, and weighing them all would hold up a warning.
_MOST_CANDIDATES = 12
# Glasses slip, so the evidence is that of about the last 50 pursuits.
_KEPT = 1 - 1 / 50
_REMEMBERED_IDS = 200
# After so long without gaze, the glasses may have been put on anew, or by another driver.
_REFITTED_S = 10.0


@dataclass(frozen=True, slots=True, eq=False)
class _Boxes:
    """The tracks of one frame, with their bounds in radians."""

    time_s: float
    ids: Ints
    seen: Bools
    bounds: Floats


class GazeAlignment:
    """Leaves sound gaze alone. It gives a bias or an offset only once that is beyond doubt."""

    def __init__(self) -> None:
        self._look: list[tuple[float, float, float]] = []
        """The present steady look: a time, and the uncorrected azimuth and elevation in degrees."""
        self._waiting: deque[Floats] = deque()
        """Pursuits, as such rows, until the boxes are known at every clock offset."""
        self._boxes: deque[_Boxes] = deque()
        self._first_ns: int | None = None
        self._gaze_s = 0.0
        self._forget()

    def _forget(self) -> None:
        self.bias_rad: Floats = np.zeros(2)
        """Azimuth and elevation, to be subtracted from the tracker's gaze."""
        self._log_ratio: Floats = np.zeros(_LOG_PRIOR.shape)
        self._counts: Counter[int] = Counter()
        """How many pursuits each road user has had."""
        self._bias_advice = self._offset_advice = ""

    @property
    def advice(self) -> tuple[str, ...]:
        """A cause and a remedy for each fault, with its size when it was found."""
        return tuple(filter(None, (self._bias_advice, self._offset_advice)))

    def observe(self, stamp_ns: int, gaze_state: GazeState, tracks: Tracks) -> None:
        """Take a frame whose gaze has been corrected by `bias_rad`."""
        if self._first_ns is None:
            self._first_ns = stamp_ns
        now_s = (stamp_ns - self._first_ns) / 1e9
        if gaze_state.state != "ok":
            if self._counts and now_s - self._gaze_s > _REFITTED_S:
                self._forget()
            return
        self._gaze_s = now_s
        self._boxes.append(_Boxes(now_s, tracks.ids, tracks.seen, tracks.bounds))
        self._follow(now_s, gaze_state)
        while self._waiting and now_s - self._waiting[0][-1, 0] >= _OFFSETS_S[-1]:
            self._compare(self._waiting.popleft())
        while now_s - self._boxes[0].time_s > _LONGEST_S + 3 * _OFFSETS_S[-1]:
            self._boxes.popleft()

    def _follow(self, now_s: float, gaze_state: GazeState) -> None:
        steady_s = 0.0 if gaze_state.direction is None else gaze_state.steady_s
        if self._look and now_s - self._look[0][0] > min(steady_s, _LONGEST_S):
            look, self._look = np.array(self._look), []
            span_s, travel_deg, _ = np.abs(look[-1] - look[0])
            if span_s >= _SHORTEST_S and travel_deg >= _LEAST_TRAVEL_DEG:
                self._waiting.append(look)
        # The samples themselves, because the smoothed direction lags behind a slow pursuit.
        columns = gaze_state.sample_times_s.tolist(), *gaze_state.sample_directions.T.tolist()
        on_road = compress(zip(*columns, strict=True), gaze_state.sample_on_road.tolist())
        if taken := [sample for sample in on_road if sample[0] > -steady_s]:
            time_s, left, up = (sum(each) / len(taken) for each in zip(*taken, strict=True))
            bias_left, bias_up = self.bias_rad.tolist()
            look_deg = math.degrees(left + bias_left), math.degrees(up + bias_up)
            self._look.append((now_s + time_s, *look_deg))

    def _compare(self, pursuit: Floats) -> None:
        """Weigh every bias and clock offset by how well it puts this pursuit on a road user."""
        ids = np.concatenate([each.ids for each in self._boxes])
        bounds = np.degrees(np.concatenate([each.bounds for each in self._boxes]))
        counts = [len(each.ids) for each in self._boxes]
        times_s = np.repeat([each.time_s for each in self._boxes], counts)
        seen = np.concatenate([each.seen for each in self._boxes]) & np.isfinite(bounds).all(axis=1)
        ids, bounds, times_s = ids[seen], bounds[seen], times_s[seen]
        middles = (bounds[:, :2] + bounds[:, 2:]) / 2
        is_near = (np.abs(middles - pursuit[:, 1:].mean(axis=0)) < _BIASES_DEG[-1]).all(axis=1)
        is_during = (pursuit[0, 0] <= times_s) & (times_s <= pursuit[-1, 0])
        if len(candidates := np.unique(ids[is_near & is_during])) > _MOST_CANDIDATES:
            return
        densities = {
            track_id: _density(pursuit, times_s[ids == track_id], bounds[ids == track_id])
            for track_id in candidates.tolist()
        }
        peaks = {track_id: density.max() for track_id, density in densities.items()}
        if peaks and max(peaks.values()) * _ELSEWHERE_DEG2 > 1:
            ratio = sum(densities.values(), np.zeros(_LOG_PRIOR.shape))
            ratio *= _TRACKED_SHARE * _ELSEWHERE_DEG2
            ratio += 1 - _TRACKED_SHARE
            self._add(max(peaks, key=peaks.__getitem__), np.log(ratio))

    def _add(self, track_id: int, log_ratio: Floats) -> None:
        """Pursuits of one road user share their spot and their mistakes, so each counts less."""
        self._counts[track_id] += 1
        weight = 1 / self._counts[track_id]
        if len(self._counts) > _REMEMBERED_IDS:
            del self._counts[next(iter(self._counts))]
        self._log_ratio = self._log_ratio * _KEPT**weight + weight * log_ratio
        if len(self._counts) >= _FEWEST_ROAD_USERS:
            self._conclude()

    def _conclude(self) -> None:
        log_posterior = self._log_ratio + _LOG_PRIOR
        posterior = np.exp(log_posterior - log_posterior.max())
        posterior /= posterior.sum()

        def holds(fault: Bools, advice: str) -> bool:
            if advice:
                return bool(posterior[fault].sum() > _DOUBTFUL)
            return bool(posterior[fault].sum() > _SURE and log_posterior.max() > _LEAST_LOG_RATIO)

        left_deg, offset_s, up_deg = (
            float((posterior * axis).sum()) for axis in (_AZIMUTH, _OFFSET, _ELEVATION)
        )
        if holds(_IS_BIASED, self._bias_advice):
            self.bias_rad = np.radians([left_deg, up_deg])
            self._bias_advice = self._bias_advice or (
                f"The gaze lies about {math.hypot(left_deg, up_deg):.0f} degrees off the road "
                "users that it follows, and is corrected for that. Calibrate the eye tracker again."
            )
        else:
            self.bias_rad, self._bias_advice = np.zeros(2), ""
        if holds(_IS_OFFSET, self._offset_advice):
            self._offset_advice = self._offset_advice or (
                f"The gaze runs about {abs(offset_s):.1f} s "
                f"{'behind' if offset_s > 0 else 'ahead of'} the road users that it follows, so "
                "looks at them may be missed. Put the eye tracker and the camera on one clock."
            )
        else:
            self._offset_advice = ""


def _density(pursuit: Floats, times_s: Floats, bounds_deg: Floats) -> Floats:
    """Return, on the grid, the density of a pursuit that follows these boxes of one road user."""
    true_times_s = pursuit[:, 0] - _OFFSETS_S[:, None]
    # Indexed by clock offset, frame and edge.
    bounds = np.stack([np.interp(true_times_s, times_s, edge) for edge in bounds_deg.T], axis=-1)
    misses = pursuit[:, 1:] - (bounds[..., :2] + bounds[..., 2:]) / 2
    span_s, travel_deg, _ = pursuit[-1] - pursuit[0]
    slips = misses.var(axis=1).sum(axis=1) / (_SLIP_DEG**2 + (_SLIP_SHARE * travel_deg) ** 2)
    # Student's t, since a box jumps now and then.
    alike = (1 + slips / 2) ** -(1 + span_s / _SLIP_LASTS_S)
    sizes = (bounds[..., 2:] - bounds[..., :2]).mean(axis=(0, 1))
    sigmas = np.hypot(_SPOT_DEG, _SPOT_SHARE * sizes)
    errors = (misses.mean(axis=1) - _BIASES_DEG[:, None, None]) / sigmas
    normal = np.exp(-0.5 * errors**2) / (math.sqrt(math.tau) * sigmas)
    density: Floats = (alike * normal[..., 0])[..., None] * np.ascontiguousarray(normal[..., 1].T)
    return density
