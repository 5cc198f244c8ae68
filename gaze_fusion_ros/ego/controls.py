"""The turn signal and the steering angle, which show a turn before the yaw rate does.

Only the angle's change is used, on top of the measured curvature, so a bias or a stuck sensor adds
nothing. A regression of the yaw rate on it finds the understeer, and exposes a wrong sign or unit.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from gaze_fusion_ros.results import EgoState, EgoStep
from gaze_fusion_ros.samples import ControlSample, Steering, TurnSignal
from gaze_fusion_ros.support.arrays import Floats

# Some vehicles report the lamp and not the lever, and a flashing lamp is dark for up to this long.
_SIGNAL_HELD_NS = 600_000_000
_STEERING_STALE_NS = 250_000_000
# A car's yaw rate follows its steering with about this time constant.
_YAW_LAG_S = 0.15
# Changes are measured from a running mean over this long. Under the rate, they are noise.
_MEAN_S, _LEAST_CHANGE_RPS = 1.0, 0.02
# In time spent steering: how long until the regression counts, and how far back it remembers.
_PROVEN_S, _MEMORY_S = 1.0, 3.0
# Understeer takes the gain well below 1 on a motorway. A steering wheel's angle gives under 0.1.
_GAINS, _LEAST_CORRELATION = (0.25, 1.5), 0.9
# A sensor that has just failed misses the measured change by more than this share of it.
# It is then left out for a while, since a wrong angle crosses the right one now and then.
_MISFIT_SHARE, _BARRED_S = 0.4, 1.0
# Below this speed, yaw rate over speed is noise and not a curvature.
_CRAWL_MPS = 2.0
# No driver steers further ahead of the yaw rate than this. It is a glitch of the sensor.
_MOST_LEAD_MPS2, _MOST_LEAD_RPS = 3.0, 0.2

_DISAGREES = (
    "The steering angle does not follow the yaw rate, and is left out. It must be the front "
    "wheels' angle in radians, positive to the left. Check vehicle.front_axle_m too."
)


class Controls:
    """Adds what the driver signals and steers to the vehicle's state."""

    def __init__(self) -> None:
        self._signal: TurnSignal | None = None
        self._steering: Steering | None = None
        self._check = _SteeringCheck()

    def update(self, stamp_ns: int, samples: Iterable[ControlSample], step: EgoStep) -> EgoStep:
        """Take the samples that are due, and return the step with those that still hold."""
        for sample in samples:
            if isinstance(sample, Steering):
                self._steering = sample
            elif sample.side:
                self._signal = sample
        signal, steering, ego = self._signal, self._steering, step.state
        if not (signal or steering):
            return step
        side = signal.side if signal and stamp_ns - signal.stamp_ns <= _SIGNAL_HELD_NS else 0
        curvature = None
        is_fresh = steering and stamp_ns - steering.stamp_ns <= _STEERING_STALE_NS
        if steering and is_fresh and ego and not step.turn_uncertainty:
            curvature = self._check.update(steering.curvature, ego, step.dt_s)
        else:
            self._check.interrupt()
        state = ego and replace(ego, turn_signal=side, steering_curvature=curvature)
        return replace(step, state=state, faults=step.faults + (_DISAGREES,) * self._check.is_wrong)


class _SteeringCheck:
    """Compares the steered curvature with the driven one."""

    def __init__(self) -> None:
        self._products = np.zeros((2, 2))
        """Running means of the products of the changes in the steered and the measured yaw rate."""
        self._steered_s = self._barred_s = 0.0
        self._gain: float | None = None
        self.interrupt()

    @property
    def is_wrong(self) -> bool:
        """Whether there has been enough steering to tell, and the two disagree."""
        return self._steered_s >= _MEMORY_S and self._gain is None

    def interrupt(self) -> None:
        """Forget the recent angles, but not what they have proven."""
        self._lagged: float | None = None
        self._driven: tuple[float, float] | None = None
        """The lagged and the measured curvature, when the vehicle was last fast enough."""
        self._means = np.zeros(2)

    def update(self, steered: float, ego: EgoState, dt_s: float) -> float | None:
        """Return the curvature that the vehicle is about to drive, if the angle can be trusted."""
        speed_mps = float(ego.velocity_mps[0])
        before = steered if self._lagged is None else self._lagged
        self._lagged = steered + math.exp(-dt_s / _YAW_LAG_S) * (before - steered)
        if abs(speed_mps) >= _CRAWL_MPS:
            driven = self._lagged, ego.yaw_rate_rps / speed_mps
            share = -math.expm1(-dt_s / _MEAN_S) if self._driven else 1.0
            self._means += share * (driven - self._means)
            self._driven = driven
            self._regress((driven - self._means) * speed_mps, dt_s)
        if self._gain is None or self._driven is None:
            return None
        expected_rps, measured_rps = (self._driven - self._means) * (self._gain, 1) * speed_mps
        if abs(expected_rps - measured_rps) > _LEAST_CHANGE_RPS + _MISFIT_SHARE * abs(measured_rps):
            self._barred_s = _BARRED_S
        self._barred_s -= dt_s
        curvature = self._driven[1] + self._gain * (steered - self._driven[0])
        lead_rps = abs(curvature * speed_mps - ego.yaw_rate_rps)
        is_possible = lead_rps <= _MOST_LEAD_RPS and lead_rps * abs(speed_mps) <= _MOST_LEAD_MPS2
        return curvature if is_possible and self._barred_s < 0 else None

    def _regress(self, changes_rps: Floats, dt_s: float) -> None:
        """A straight road says nothing, so it forgets nothing either."""
        if abs(changes_rps).max() < _LEAST_CHANGE_RPS:
            return
        self._steered_s += dt_s
        share = -math.expm1(-dt_s / _MEMORY_S)
        self._products += share * (np.outer(changes_rps, changes_rps) - self._products)
        (steered, both), (_, measured) = self._products.tolist()
        agrees = both > _LEAST_CORRELATION * math.sqrt(steered * measured)
        is_in_range = _GAINS[0] * steered < both < _GAINS[1] * steered
        is_proven = agrees and is_in_range and self._steered_s >= _PROVEN_S
        self._gain = both / steered if is_proven else None
