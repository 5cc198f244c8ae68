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
ByClass: TypeAlias = tuple[Amount, Amount, Amount, Amount, Amount, Amount]
"""For person, cyclist, motorcyclist, car, truck and bus."""


@dataclass(frozen=True)
class HazardParameters(ParameterSet):
    """What trades early warnings against false ones."""

    # The ego vehicle's plausible paths.
    wander_mps2: Amount
    """Drivers keep their lane with about this much lateral acceleration, without noticing."""
    slowest_wander_mps: Positive
    """Below this speed the steering wheel wanders no further."""
    guessed_wander_mps2: Amount
    """A camera that is not calibrated misjudges the turn, as if by this much more."""
    curvature_means_s: tuple[Positive, Positive]
    """The curvature is compared with its means over these times. On a steady bend they agree."""
    steering_change_share: Amount
    """The curvature is uncertain by this share of its difference from the longer mean."""
    young_bend_share: Amount
    """It is also uncertain by this share of itself, which fades as the bend goes on."""
    steering_lead: Amount
    """The wheel is taken to turn on, by this share of the difference from the shorter mean."""
    lane_keeping_mps2: Amount
    """A difference between them under this lateral acceleration only keeps the lane."""
    lane_keeping_radius_m: Positive
    """At low speed, the difference must also be gentler than this radius."""
    corner_radius_m: Positive
    """A tighter turn is a corner, which may end."""
    corner_lasts_s: Amount
    """It does so at any time up to this."""
    road_sigmas: Ramp
    """The road's course counts once it leaves the arc by the first number of sigmas."""
    off_road_m: Ramp
    """A driver whose arc is this far off that course within a second does not follow it."""
    unsure_probability: Share
    """On a way that the driver may well not take, a conflict counts for this at most."""
    ego_pedal_mps2: Amount
    """The standard deviation of the acceleration that our driver may yet choose."""
    throttle_held_s: Amount
    """Braking is extrapolated to a stand, but speeding up only for this long."""

    # Other road users' courses along the ego path.
    pedal_mps2: ByClass
    """The same for a road user, along our path."""
    swerve_mps2: ByClass
    """The same across it."""
    yield_share: Share
    """Of the people who walk towards our path, this share stop short of it while they can."""
    yield_s: Amount
    """They can while they are this far from it in time."""
    drift_sigma_mps: Positive
    """What keeps to the road drifts sideways by about this at most, however unsure its track is."""
    drift_lasts_s: Positive
    """What keeps to the road drifts sideways for about this much longer."""
    oncoming_free_share: Share
    """An oncoming road user that drifts may just be on a bend. This share does leave its lane."""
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
    flow_braking_mps2: Ramp
    """The same range where there is flow, which shows more of the braking."""
    unseen_braking_mps2: Amount
    """The most that is added."""

    # Conflicts.
    steering_mps2: Ramp
    """Over this range of lateral acceleration beyond a steady bend's, the driver is steering."""
    dodge_mps2: Amount
    """Such a driver steers round a vehicle with this much more, as a matter of course."""
    dodge_share: Share
    """That clears at most this share of the greatest overlap."""
    wing_m: Amount
    """A contact counts this far behind the front bumper, where the driver could have stopped."""
    conflict_probability: Share
    """From this probability of contact on, there is a time to collision."""
    advisory_probabilities: tuple[Share, Share]
    """An advisory takes this much: for people and riders, who may not survive, and for vehicles."""
    urgent_s: Ramp
    """Below this range of times to collision, nothing is left to gain by waiting for certainty."""
    urgent_share: Share
    """An advisory then takes only this share of its probability."""
    advisory_horizon_s: Amount
    """For a vehicle it also takes a range that the present speeds use up within this time.

    A lead's braking alone is too noisy for an advisory, and is mostly over in a moment.
    """
    alert_probability: Share
    """An alert takes this much."""
    walking_mps: Amount
    """People walk up to a standing vehicle. What closes no faster than this is no conflict."""

    # Debouncing of the warnings.
    alert_delay_s: Amount
    """A conflict must last this long for an alert, to be more than one bad box."""
    advisory_delay_s: Amount
    """The same for an advisory, which can afford more."""
    longest_delay_share: Share
    """Neither delay takes more than this share of the time to collision."""
    hold_s: Amount
    """So that a warning does not flicker, it outlasts its cause by this long."""
    advisory_hysteresis_s: Amount
    """An advisory that has begun goes on up to this much more time to collision."""
    unheeded_hold_s: Amount
    """An alert's hold while the gap still closes and the driver does not brake."""
    resolved_hold_s: Amount
    """An alert's hold once the gap has stopped closing."""
