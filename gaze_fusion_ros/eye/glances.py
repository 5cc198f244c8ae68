"""Times glances from the gaze's own samples, after ISO 15007. The camera's rate does not matter.

A glance begins when the eyes leave the target before, so it holds the transition, and it ends when
they leave its own. A road user that drifts under resting eyes gets none, unless they follow it.
Nothing here feeds back into tracks, awareness or warnings.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from gaze_fusion_ros.config import GazeSettings, StudySettings
from gaze_fusion_ros.eye.gaze import MARGIN_SIGMAS, VAGUEST_RAD, Regions
from gaze_fusion_ros.geometry.angles import wrap
from gaze_fusion_ros.results import GazeState, Glance, GlanceEnding, GlanceTarget, Tracks
from gaze_fusion_ros.samples import LONGEST_GAZE_GAP_S
from gaze_fusion_ros.support.arrays import Floats

# The target of the sample before seems this much nearer, or jitter on an edge would make glances.
_HYSTERESIS_RAD = math.radians(0.5)
# A fast tracker's single samples are too noisy to say what is looked at.
_SMOOTHING_S = 0.015
# A turn of the head shifts the gaze too evenly to pass for a saccade. No pursuit is this fast, and
# no jitter this large.
_SWEEP_RPS, _SWEEP_RAD = math.radians(100), math.radians(2.5)
# The eyes stay on a road user whose track is missing for this long.
_MISSING_S = 0.5
# Resting eyes stay this near to where they came to rest.
_REST_RAD = math.radians(1.5)


class _Target(NamedTuple):
    kind: GlanceTarget
    region: str | None = None
    road_user: int | None = None


_ROAD, _OFF_ROAD = _Target("road"), _Target("off_road")


class _Area(NamedTuple):
    """Bounds are the least azimuth and elevation, then the greatest."""

    target: _Target
    bounds: list[float]
    before: list[float]
    """Its bounds at the frame before."""


@dataclass(slots=True)
class _Stay:
    """The gaze on one target. Moments are seconds since the first frame."""

    target: _Target
    direction_deg: tuple[float, float]
    start_s: float
    landed_open_s: float
    """How long the eye had been open, in all, when it landed."""
    end_s: float = 0.0
    dwell_s: float = 0.0
    mirrored: set[int] = field(default_factory=set)


class GlanceTimer:
    """Keeps the present glance, and a stay that may become the next."""

    def __init__(self, gaze: GazeSettings, study: StudySettings) -> None:
        self._lost_after_s, self._shortest_s = gaze.lost_after_s, study.shortest_glance_s
        regions = Regions(gaze)
        named = zip(regions.names, regions.bounds.tolist(), strict=True)
        self._regions = [_Area(_Target("region", name), box, box) for name, box in named]
        self._sigma_rad = math.radians(gaze.sigma_deg)
        self._first_ns: int | None = None
        self._frame_s = self._open_s = 0.0
        self._sample_s = self._eye_seen_s = self._followed_s = -math.inf
        self._direction = 0j
        """Smoothed, with the azimuth as the real part."""
        self._road_users: dict[int, list[float]] = {}
        self._rest_place = complex(math.inf)
        self._at_rest: dict[int, list[float]] = {}
        """Each road user's bounds when the eyes came to rest there, or else its first."""
        self._glance: _Stay | None = None
        self._stay: _Stay | None = None
        self._over: list[Glance] = []

    def update(
        self, stamp_ns: int, gaze_state: GazeState, tracks: Tracks, road_deg: Iterable[float]
    ) -> tuple[Glance, ...]:
        """Return the glances that have ended since the last frame, then the present one, if any.

        `road_deg` holds the bounds within which the eyes are on the road.
        """
        self._first_ns = stamp_ns if self._first_ns is None else self._first_ns
        before_s, now_s = self._frame_s, (stamp_ns - self._first_ns) / 1e9
        self._frame_s, self._over = now_s, []
        if gaze_state.gaze:
            self._sigma_rad = math.radians(gaze_state.gaze.sigma_deg)
        times_s, directions = gaze_state.sample_times_s + now_s, gaze_state.sample_directions
        road_users = self._near(tracks, directions) if len(times_s) else []
        road_rad = list(map(math.radians, road_deg))
        road = _Area(_ROAD, road_rad, road_rad)
        samples = times_s.tolist(), directions.tolist(), gaze_state.sample_in_flight.tolist()
        for time_s, direction, is_in_flight in zip(*samples, strict=True):
            span_s = self._span_s(time_s, direction)
            is_slow = bool(span_s) and self._is_slow(direction, span_s) and not is_in_flight
            if is_in_flight or abs(self._direction - self._rest_place) > _REST_RAD:
                self._rest_place, self._at_rest = self._direction, self._road_users
            if is_slow and time_s > 0:
                age = min((now_s - time_s) / (now_s - before_s), 1.0)
                self._rest(self._target(age, road_users, road), span_s)
        if gaze_state.gaze is None:
            self._lose()
        elif self._glance and self._glance.target.region == gaze_state.gaze.region:
            self._glance.mirrored.update(gaze_state.mirrored)
        return (*self._over, self._told(self._glance, "end")) if self._glance else tuple(self._over)

    def _near(self, tracks: Tracks, directions: Floats) -> list[_Area]:
        """Return the road users that any of these samples may be on."""
        before = self._road_users
        self._road_users = now = dict(zip(tracks.ids.tolist(), tracks.bounds.tolist(), strict=True))
        followed = self._glance.target.road_user if self._glance else None
        if followed in now or followed not in before:
            self._followed_s = self._frame_s
        elif followed is not None and self._frame_s - self._followed_s <= _MISSING_S:
            now[followed] = before[followed]
        self._at_rest = {id_: self._at_rest.get(id_) or now[id_] for id_ in now}
        if self._sigma_rad > VAGUEST_RAD:
            return []
        margin_rad = self._sigma_rad + _HYSTERESIS_RAD
        azimuths = [each for each in directions[:, 0].tolist() if not math.isnan(each)]
        if not azimuths:
            return []
        right, left = min(azimuths) - margin_rad, max(azimuths) + margin_rad
        is_behind, near = max(left, -right) > math.pi / 2, []
        for id_, bounds in now.items():
            box, old = bounds, before.get(id_) or bounds
            if is_behind:
                box, old = _facing(box, left), _facing(old, left)
            if (box[0] <= left or old[0] <= left) and (box[2] >= right or old[2] >= right):
                target = _Target("road_user", None, id_)
                near.append(_Area(target, box, box if math.isnan(old[0]) else old))
        return near

    def _span_s(self, time_s: float, direction: list[float]) -> float:
        """Take a sample, and return the time of open eyes that it stands for."""
        span_s, self._sample_s = time_s - self._sample_s, time_s
        if math.isnan(direction[0]):
            return 0.0
        if time_s - self._eye_seen_s > LONGEST_GAZE_GAP_S:
            self._direction = complex(*direction)
        if time_s - self._eye_seen_s > self._lost_after_s:
            self._lose()
        self._eye_seen_s = time_s
        span_s = span_s if span_s <= LONGEST_GAZE_GAP_S else 0.0
        self._open_s += span_s
        return span_s

    def _is_slow(self, direction: list[float], span_s: float) -> bool:
        """Smooth the direction, and tell whether it is slow enough for the eyes to rest."""
        step = complex(*direction) - self._direction
        self._direction -= step * math.expm1(-span_s / _SMOOTHING_S)
        return abs(step) < max(_SWEEP_RAD, _SWEEP_RPS * span_s)

    def _target(self, age: float, road_users: list[_Area], road: _Area) -> _Target:
        """`age` runs from 0 at this frame to 1 at the one before, between which boxes move."""
        sigma_rad = self._sigma_rad
        if self._regions:
            edge_rad, _, target = min(self._distances(each, age) for each in self._regions)
            if edge_rad <= MARGIN_SIGMAS * sigma_rad:
                return target
        measured = [self._distances(each, age) for each in road_users]
        near = [(middle, target) for edge, middle, target in measured if edge < sigma_rad]
        if chosen := [each for each in near if not self._has_drifted_in(each[1])]:
            return min(chosen)[1]
        return _ROAD if self._distances(road, age)[0] <= sigma_rad else _OFF_ROAD

    def _has_drifted_in(self, target: _Target) -> bool:
        """Tell whether a road user was elsewhere when the eyes came to rest."""
        if target.road_user is None or (self._stay and target == self._stay.target):
            return False
        then = self._at_rest[target.road_user]
        return self._distances(_Area(target, then, then), 0)[0] > self._sigma_rad + _HYSTERESIS_RAD

    def _distances(self, area: _Area, age: float) -> tuple[float, float, _Target]:
        """Return the gaze's distance to the edge and to the middle, and the area's target."""
        target, (right, bottom, left, top), old = area
        right, left = right + age * (old[0] - right), left + age * (old[2] - left)
        bottom, top = bottom + age * (old[1] - bottom), top + age * (old[3] - top)
        across = abs(wrap(self._direction.real - (left + right) / 2))
        up = abs(self._direction.imag - (bottom + top) / 2)
        beside, above = across - (left - right) / 2, up - (top - bottom) / 2
        edge_rad = math.hypot(beside if beside > 0 else 0.0, above if above > 0 else 0.0)
        bonus_rad = _HYSTERESIS_RAD if self._stay and target == self._stay.target else 0.0
        return edge_rad - bonus_rad, math.hypot(across, up) - bonus_rad, target

    def _rest(self, target: _Target, span_s: float) -> None:
        """The eyes moved at some time between two samples, so a sample reaches halfway."""
        start_s, glance = max(self._sample_s - span_s / 2, 0.0), self._glance
        stay = glance if glance and glance.target == target else self._stay
        if stay is None or stay.target != target:
            azimuth_deg, elevation_deg = map(
                math.degrees, (wrap(self._direction.real), self._direction.imag)
            )
            stay = _Stay(target, (azimuth_deg, elevation_deg), start_s, self._open_s - span_s)
        # No blink and transition together take this long. The gaze has found no rest to tell of.
        has_strayed = glance is not None and start_s - glance.end_s > 2 * self._lost_after_s
        if has_strayed:
            self._lose()
            self._rest(target, span_s)
            return
        stay.end_s, stay.dwell_s = self._sample_s + span_s / 2, self._open_s - stay.landed_open_s
        self._stay = stay
        if stay is not glance and round(stay.dwell_s, 4) >= self._shortest_s:
            if glance:
                stay.start_s = glance.end_s
                self._over.append(self._told(glance, "moved"))
            self._glance = stay

    def _lose(self) -> None:
        if self._glance:
            self._over.append(self._told(self._glance, "lost"))
        self._glance = self._stay = None

    def _told(self, stay: _Stay, ending: GlanceEnding) -> Glance:
        start_ns = (self._first_ns or 0) + round(stay.start_s * 1e9)
        duration_s = stay.end_s - stay.start_s
        dwell_s = min(stay.dwell_s, duration_s)
        landed_deg, mirrored = stay.direction_deg, tuple(sorted(stay.mirrored))
        return Glance(*stay.target, landed_deg, start_ns, duration_s, dwell_s, ending, mirrored)


def _facing(bounds: list[float], azimuth: float) -> list[float]:
    """Return the same bounds, in the turn of the circle in which this azimuth lies."""
    right, bottom, left, top = bounds
    turns = azimuth + wrap(left - azimuth) - left
    return [right + turns, bottom, left + turns, top]
