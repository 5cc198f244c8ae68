"""When to warn: early about what the driver has missed, and at the last moment about anything."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from gaze_fusion_ros.config import VehicleSettings, WarningSettings
from gaze_fusion_ros.hazards.conflicts import STANDING_MPS, Conflicts
from gaze_fusion_ros.hazards.cue import cue_for
from gaze_fusion_ros.hazards.parameters import HazardParameters
from gaze_fusion_ros.results import AWARE, DriverWarning, EgoState, Level, Tracks
from gaze_fusion_ros.samples import Label
from gaze_fusion_ros.support.arrays import Floats

# ISO 15623 wants the warning before braking harder than 0.68 g is needed.
_HARD_BRAKING_MPS2 = 0.68 * 9.81
# A camera often places a far road user a tenth too far, which costs most in a fast approach.
_CLOSING_FACTOR = 1.1
# Without ego motion, or with a speedometer that may be dead, the vehicle is taken to be in town.
_ASSUMED_MPS = 10.0
# Faster than this across or against the vehicle's axis, a road user is crossing or oncoming.
_CROSSING_MPS, _MOVING_MPS = 0.7, 1.5
BRAKING_MPS2 = 1.0


@dataclass(slots=True)
class _Episode:
    """One road user's conflict, from its first frame until it has been gone for a while."""

    last_ns: int
    risky_since_ns: int | None = None
    warning: DriverWarning | None = None
    called_for_ns: int = 0
    """When the warning's own level was last called for."""


class WarningPolicy:
    """Turns conflicts into steady warnings."""

    def __init__(
        self, settings: WarningSettings, vehicle: VehicleSettings, parameters: HazardParameters
    ) -> None:
        self._vehicle = vehicle
        self._parameters = parameters
        self.settings = settings
        """They may be replaced between two frames."""
        self._episodes: dict[int, _Episode] = {}
        self.held_back: tuple[DriverWarning, ...] = ()
        """The advisories that awareness muted in the last update."""

    def update(
        self,
        stamp_ns: int,
        tracks: Tracks,
        conflicts: Conflicts,
        awareness: Floats | None,
        ego: EgoState | None,
    ) -> tuple[DriverWarning, ...]:
        """Return the warnings, most urgent first."""
        muted = []
        for row in np.isfinite(conflicts.ttc_s).nonzero()[0].tolist():
            track_id, ttc_s = int(tracks.ids[row]), float(conflicts.ttc_s[row])
            episode = self._episodes.setdefault(track_id, _Episode(stamp_ns))
            episode.last_ns = stamp_ns
            level = self._lasting(self._level(row, tracks, conflicts, ego, episode), ttc_s, episode)
            reach_m = conflicts.closing_mps[row] * self._parameters.advisory_horizon_s
            is_remote = tracks.labels[row] >= Label.CAR and tracks.positions_m[row, 0] > reach_m
            is_beside = bool(tracks.fused) and tracks.positions_m[row, 0] < self._vehicle.front_m
            if not level or (
                level == "advisory" and is_remote and not (is_beside or episode.warning)
            ):
                continue
            aware = None if awareness is None else bool(awareness[row] >= AWARE)
            reason = _situation(tracks, row, ego, is_beside=is_beside) + (
                ", not looked at" * (aware is False)
            )
            warning = DriverWarning(
                track_id, level, ttc_s, reason, *cue_for(tracks, row, self._vehicle)
            )
            if aware and level == "advisory":
                muted.append(warning)
            else:
                _raise(episode, stamp_ns, warning)
        self._expire(stamp_ns, tracks, conflicts, ego)
        self.held_back = tuple(w for w in muted if not self._episodes[w.id].warning)
        warnings = [e.warning for i, e in self._episodes.items() if e.warning and i in tracks.ids]
        return tuple(sorted(warnings, key=lambda w: (w.level != "alert", w.ttc_s, w.id)))

    def _last_moment_s(self, closing_mps: float, ego: EgoState | None) -> float:
        """Return the time to collision at which the alert is due."""
        own_mps = float(ego.velocity_mps[0]) if ego else 0.0
        speed_mps = own_mps if own_mps >= STANDING_MPS else _ASSUMED_MPS
        speed_mps = max(speed_mps, _CLOSING_FACTOR * closing_mps)
        # Stopping from v at deceleration a takes as much road as v / 2a seconds of driving on.
        return self.settings.reaction_s + speed_mps / (2 * _HARD_BRAKING_MPS2)

    def _level(
        self,
        row: int,
        tracks: Tracks,
        conflicts: Conflicts,
        ego: EgoState | None,
        episode: _Episode,
    ) -> Level | None:
        """Return what this frame alone calls for. A warning that has begun needs less to go on."""
        parameters, begun = self._parameters, episode.warning.level if episode.warning else None
        probability, ttc_s = conflicts.probabilities[row], conflicts.ttc_s[row]
        is_sure = probability >= parameters.alert_probability or begun == "alert"
        if is_sure and ttc_s <= self._last_moment_s(conflicts.closing_mps[row], ego):
            return "alert"
        least = self._advisory_probability(tracks.labels[row], ttc_s, ego)
        limit_s = self.settings.advisory_ttc_s + parameters.advisory_hysteresis_s * bool(begun)
        return "advisory" if (begun or probability >= least) and ttc_s <= limit_s else None

    def _advisory_probability(self, label: int, ttc_s: float, ego: EgoState | None) -> float:
        """Return how likely a contact must be. Where time is short, waiting costs more."""
        parameters, is_vehicle = self._parameters, label >= Label.CAR
        least = parameters.advisory_probabilities[int(is_vehicle)]
        # A corner sweeps close past parked cars as a matter of course.
        is_corner = ego and abs(ego.yaw_rate_rps) * parameters.corner_radius_m > ego.velocity_mps[0]
        if is_vehicle and is_corner:
            return least
        return least * float(np.interp(ttc_s, parameters.urgent_s, (parameters.urgent_share, 1)))

    def _lasting(self, level: Level | None, ttc_s: float, episode: _Episode) -> Level | None:
        """Return the level once the risk has lasted long enough to be more than one bad box."""
        if not level:
            episode.risky_since_ns = episode.risky_since_ns if episode.warning else None
            return None
        if episode.risky_since_ns is None:
            episode.risky_since_ns = episode.last_ns
        parameters = self._parameters
        delay_s = parameters.alert_delay_s if level == "alert" else parameters.advisory_delay_s
        delay_s = min(delay_s, parameters.longest_delay_share * ttc_s)
        return level if (episode.last_ns - episode.risky_since_ns) / 1e9 >= delay_s else None

    def _expire(
        self, stamp_ns: int, tracks: Tracks, conflicts: Conflicts, ego: EgoState | None
    ) -> None:
        is_braking = ego is not None and ego.acceleration_mps2 < -BRAKING_MPS2
        for track_id, episode in list(self._episodes.items()):
            if episode.last_ns != stamp_ns and not episode.warning:
                episode.risky_since_ns = None
            is_alert = episode.warning is not None and episode.warning.level == "alert"
            is_closing = (conflicts.closing_mps[tracks.ids == track_id] > _MOVING_MPS).any()
            hold_s = self._parameters.hold_s
            if is_alert and not (is_closing and is_braking):
                hold_s = (
                    self._parameters.unheeded_hold_s
                    if is_closing
                    else self._parameters.resolved_hold_s
                )
            if (stamp_ns - episode.last_ns) / 1e9 > hold_s:
                del self._episodes[track_id]
            elif (stamp_ns - episode.called_for_ns) / 1e9 > hold_s:
                episode.warning = None


def _raise(episode: _Episode, stamp_ns: int, warning: DriverWarning) -> None:
    """Set the episode's warning. An alert does not fall back while the conflict lasts."""
    if episode.warning and episode.warning.level == "alert":
        warning = replace(warning, level="alert")
    episode.warning, episode.called_for_ns = warning, stamp_ns


def _situation(tracks: Tracks, row: int, ego: EgoState | None, *, is_beside: bool) -> str:
    """Return what the road user does, in the driver's words."""
    forward_mps, left_mps = tracks.velocities_mps[row]
    if abs(left_mps) > max(_CROSSING_MPS, abs(forward_mps) / 2):
        return f"crossing from the {'right' if left_mps > 0 else 'left'}"
    if is_beside:
        return f"alongside on the {'left' if tracks.positions_m[row, 1] > 0 else 'right'}"
    if ego is None:
        return "closing ahead"
    if math.hypot(forward_mps, left_mps) < _MOVING_MPS:
        return "standing ahead"
    if forward_mps < 0:
        return "oncoming"
    is_braking = tracks.accelerations_mps2[row, 0] < -BRAKING_MPS2
    return "braking ahead" if is_braking else "slower ahead"
