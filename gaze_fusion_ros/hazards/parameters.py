"""The warnings' fitted constants. Their values are in `models/parameters.json`."""

from dataclasses import dataclass
from typing import Annotated, TypeAlias

from pydantic import AfterValidator

from gaze_fusion_ros.support.parameter_set import Amount, ParameterSet, Positive, Share


def _rising(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] >= ends[1]:
        raise ValueError("the second number must exceed the first")
    return ends


Ramp: TypeAlias = Annotated[tuple[Amount, Amount], AfterValidator(_rising)]
"""Where something begins to count, and where it counts in full."""


@dataclass(frozen=True)
class HazardParameters(ParameterSet):
    """What trades early warnings against false ones."""

    # The ego vehicle's plausible paths.
    wander_mps2: Amount
    """Drivers keep their lane with about this much lateral acceleration, without noticing."""
    slowest_wander_mps: Positive
    """Below this speed the steering wheel wanders no further."""
    curvature_mean_s: Positive
    """The curvature is compared with its mean over this time. On a steady bend the two agree."""
    lane_keeping_mps2: Amount
    """A difference between them under this lateral acceleration only keeps the lane."""
    lane_keeping_radius_m: Positive
    """At low speed, the difference must also be gentler than this radius."""
    corner_radius_m: Positive
    """A tighter turn is a corner, which may end."""
    steering_held_s: Amount
    """The steering is held this long, so that what stands in the corner still gets its alert."""
    throttle_held_s: Amount
    """Braking is extrapolated to a stand, but speeding up only for this long."""

    # Other road users' courses along the ego path.
    lateral_speed_sigmas: Ramp
    """A lateral speed counts from the first number of sigmas, and fully at the second.

    Traffic keeps its lane, and noise would carry it out of any conflict, or into one.
    """
    driving_mps: Amount
    """What goes our way faster than this may be following the road."""
    lane_change_slope: Amount
    """It is, if it moves sideways at less than this slope. A lane change then ends in our lane."""
    in_lane_m: Amount
    """From this near the ego path, it is leaving our lane and not entering it."""
    seen_braking_mps2: Ramp
    """A camera sees a lead's braking late and too gently, so more is added over this range."""
    unseen_braking_mps2: Amount
    """The most that is added."""

    # Conflicts.
    overlap_sigmas: Amount
    """A conflict begins once the footprints overlap sideways by this many standard deviations."""
    max_overlap_share: Share
    """That margin is at most this share of the largest possible overlap."""
    imminent_s: Positive
    """Under this time to collision, the margin shrinks to nothing."""
    walking_mps: Amount
    """People walk up to a standing vehicle. What closes no faster than this is no conflict."""
    closing_sigmas: Amount
    """A closing speed under this many sigmas may be noise, and begins no conflict."""
    still_closing_sigmas: Amount
    """This many keep a conflict going."""

    # Debouncing of the warnings.
    alert_delay_s: Amount
    """A conflict must last this long for an alert, to be more than one bad box."""
    advisory_delay_s: Amount
    """The same for an advisory, which can afford more."""
    hold_s: Amount
    """So that a warning does not flicker, it outlasts its cause by this long."""
    advisory_hysteresis_s: Amount
    """An advisory that has begun goes on up to this much more time to collision."""
    unheeded_hold_s: Amount
    """An alert's hold while the gap still closes and the driver does not brake."""
    resolved_hold_s: Amount
    """An alert's hold once the gap has stopped closing."""
