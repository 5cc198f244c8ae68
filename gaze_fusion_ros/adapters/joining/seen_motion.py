"""How well a track's speed and turns match those that the road camera sees, at every offset.

The camera's scale is not known, so each of the two is fitted as a multiple of the track's. An
offset's gain is the log likelihood ratio of that fit against a constant.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import uniform_filter1d

from gaze_fusion_ros.adapters.joining.road import RoadRecording
from gaze_fusion_ros.ego.epipolar import YAW
from gaze_fusion_ros.ego.mounting import Mounting
from gaze_fusion_ros.ego.visual_odometry import VisualOdometry
from gaze_fusion_ros.formats.tracks.track import Track
from gaze_fusion_ros.samples import Detections, Frame
from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.vision.flow import FlowImage, FlowTracker

_STEP_S, _SMOOTHED_S = 0.1, 1.0
_IMAGE_EVERY_NS = 60_000_000
# The match is tried after this long, and then whenever the time has doubled.
_FIRST_TRY_S, _LAST_TRY_S = 60.0, 960.0
# Errors are taken to be independent after this long, and a shorter overlap says nothing.
_INDEPENDENT_S, _LEAST_S = 1.0, 3.0
# An offset is sure if its gain leads that of every offset further off than a logger's period, by
# this much and by this share.
_RIVAL_S, _LEAD, _LEAD_SHARE = 1.5, 4.0, 0.3
# A short stretch finds its like in another drive too easily. So this share of the shorter recording
# must overlap, and over so long the fit must explain so much of the speed's or the turns' variance.
_OVERLAP_SHARE, _OVERLAPS_S, _EXPLAINED_SHARES = 0.8, (15.0, 40.0), (0.95, 0.8)
_CONTRADICTING_SIGMAS = 3.0


@dataclass(frozen=True, slots=True)
class _Quantity:
    sigma: float
    """No camera and logger agree better."""
    scale: float
    """The camera's guessed lens and height may put it off by this factor."""


_SPEED, _TURN = _Quantity(0.7, 2.5), _Quantity(0.012, 2.0)


class MotionMatch:
    """Takes the camera's speeds and turn rates as two rows, a column a step, NaN where unknown."""

    def __init__(self, seen: Floats, track: Track) -> None:
        times_s = np.arange(0, track.times_s[-1] + _STEP_S / 2, _STEP_S)
        logged = track.speed_mps(times_s), track.turn_rate_rps(times_s)
        self._fits = [
            _OffsetFit(_smoothed(camera), log, quantity)
            for camera, log, quantity in zip(seen, logged, (_SPEED, _TURN), strict=True)
        ]
        self._offsets_s = _STEP_S * np.arange(1 - len(times_s), seen.shape[1])
        self._lengths_s = float(times_s[-1]), seen.shape[1] * _STEP_S

    def sure_offset_s(self) -> float | None:
        """Return the time of the track's first point, if one stands out."""
        gains = self._fits[0].gains + self._fits[1].gains
        best = int(gains.argmax())
        offset_s = float(self._offsets_s[best])
        rival = gains[abs(self._offsets_s - offset_s) > _RIVAL_S].max(initial=0)
        overlap_s = min(offset_s + self._lengths_s[0], self._lengths_s[1]) - max(offset_s, 0)
        explained = max(fit.explained[best] for fit in self._fits)
        is_sure = (
            gains[best] - rival >= max(_LEAD, _LEAD_SHARE * gains[best])
            and overlap_s >= _OVERLAP_SHARE * min(self._lengths_s)
            and explained >= np.interp(overlap_s, _OVERLAPS_S, _EXPLAINED_SHARES)
        )
        return offset_s if is_sure and not self.contradicts(offset_s) else None

    def contradicts(self, offset_s: float) -> bool:
        """Tell whether the camera clearly sees another motion than the track has there."""
        row = int(abs(self._offsets_s - offset_s).argmin())
        return any(fit.is_wrong[row] for fit in self._fits)


class _OffsetFit:
    """Least squares over the steps that both know, for every offset at once."""

    def __init__(self, camera: Floats, log: Floats, quantity: _Quantity) -> None:
        # It brings scipy.stats with it, which would slow the start of every replay.
        from scipy.signal import correlate

        def total(camera_power: int, log_power: int) -> Floats:
            one = np.where(np.isnan(camera), 0, camera**camera_power)
            return np.asarray(correlate(one, np.where(np.isnan(log), 0, log**log_power)))

        steps = np.rint(total(0, 0))
        is_long = steps * _STEP_S >= _LEAST_S
        x, xx, xy, yy = (total(*each) / steps.clip(1) for each in ((1, 0), (2, 0), (1, 1), (0, 2)))
        scale = (xy / yy.clip(1e-9)).clip(1 / quantity.scale, quantity.scale)
        misfit, variance = (xx - 2 * scale * xy + scale**2 * yy).clip(0), (xx - x**2).clip(0)
        floor = quantity.sigma**2
        ratio = (variance + floor) / (misfit + floor)
        self.gains: Floats = is_long * steps * _STEP_S / _INDEPENDENT_S * np.log(ratio) / 2
        self.explained: Floats = is_long * (1 - 1 / ratio)
        # The camera's own errors grow with what it measures.
        self.is_wrong = is_long & (misfit > _CONTRADICTING_SIGMAS**2 * floor + xx / 4)


def matches(road: RoadRecording, track: Track) -> Iterator[MotionMatch]:
    """Yield the match over more and more of the road, so that a clear one spares the rest."""
    steps = round(min(road.length_s, _LAST_TRY_S) / _STEP_S) + 1
    seen, due_s = np.full((2, steps), np.nan), _FIRST_TRY_S
    for time_s, speed_mps, turn_rps in _seen(road):
        if (step := round(time_s / _STEP_S)) >= steps:
            break
        seen[:, step] = speed_mps, turn_rps
        if time_s >= due_s:
            yield MotionMatch(seen[:, :step], track)
            due_s *= 2
    yield MotionMatch(seen, track)


def _seen(road: RoadRecording) -> Iterator[tuple[float, float, float]]:
    """Yield times with the speed and the turn rate. No detector runs, so this is quick."""
    nothing = Detections(np.empty((0, 4)), np.empty(0), np.empty(0, int))
    flow, odometry, mounting, due_ns = FlowTracker(), VisualOdometry(), Mounting(road.camera), 0
    for stamp_ns, image in road.footage.images():
        if stamp_ns < due_ns:
            continue
        frame, due_ns = Frame(stamp_ns, mounting.camera, nothing), stamp_ns + _IMAGE_EVERY_NS
        frame = replace(frame, flow=flow.update(frame, FlowImage.of(image)))
        if (motion := mounting.update(frame, odometry)) and motion.is_timed:
            time_s = (stamp_ns - road.start_ns) / 1e9 - motion.dt_s / 2
            speed_mps = abs(motion.speed.mps) if motion.speed else np.nan
            yield time_s, speed_mps, motion.rotation_rad[YAW] / motion.dt_s


def _smoothed(values: Floats) -> Floats:
    """Average over a logger's period, where at least a third of that is known."""
    size, is_known = round(_SMOOTHED_S / _STEP_S) + 1, np.isfinite(values)
    sums, shares = (
        uniform_filter1d(1.0 * each, size) for each in (np.nan_to_num(values), is_known)
    )
    return np.where(shares > 1 / 3, sums / shares.clip(1e-9), np.nan)
