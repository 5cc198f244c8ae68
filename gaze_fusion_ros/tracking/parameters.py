"""The tracker's fitted constants. Their values are in `models/parameters.json`."""

from dataclasses import dataclass
from typing import Annotated, TypeAlias

from pydantic import Field

from gaze_fusion_ros.support.parameter_set import Amount, ParameterSet, Positive, Share

Count: TypeAlias = Annotated[Positive, Field(ge=1)]
Pair: TypeAlias = tuple[Positive, Positive]
Sizes: TypeAlias = tuple[Positive, Positive, Positive]
"""For length, width and height."""
ByMode: TypeAlias = tuple[Amount, Amount, Amount]
"""For standing, cruising and manoeuvring, as are the next three."""
Odds: TypeAlias = tuple[Positive, Positive, Positive]
TimesByMode: TypeAlias = tuple[Positive, Positive, Positive]
ModeMatrix: TypeAlias = tuple[ByMode, ByMode, ByMode]
ByClass: TypeAlias = tuple[Positive, Positive, Positive, Positive, Positive, Positive]
"""For person, cyclist, motorcyclist, car, truck and bus, as is the next."""
SizesByClass: TypeAlias = tuple[Sizes, Sizes, Sizes, Sizes, Sizes, Sizes]
ByHeading: TypeAlias = Annotated[tuple[Amount, ...], Field(min_length=12, max_length=12)]


@dataclass(frozen=True)
class TrackingParameters(ParameterSet):
    """What depends on the detector, the camera and the traffic."""

    # Association: which box belongs to which track.
    gate_iou: Share
    """A box and a track may be paired if they overlap by more than this."""
    gate_chi2: Positive
    """They may also be paired within this squared Mahalanobis distance of the four edges."""
    other_family_iou: Share
    """The overlap that pairs a car, truck or bus with a person or a rider: a rare mix-up."""
    distance_cost: Amount
    """What each unit of squared Mahalanobis distance adds to a pair's cost, in units of IoU."""
    low_score_cost: Amount
    """How much more a box that scores 0 costs than one that scores 1."""
    handicap_cost: Amount
    """How much more a stale, young and tentative track costs than an established one."""

    # Measurement noise of a box's edges.
    edge_sigma_px: Positive
    """No detector places an edge better than this, however small the box."""
    edge_noise: ByClass
    """An edge's noise as a share of the box's size, before the noise scale. Limbs raise it."""
    reference_height_rad: Positive
    """`edge_noise` holds for a box of this height."""
    small_box_exponent: Share
    """A smaller box is noisier for its size, by this power of the ratio of the heights."""
    low_score_noise: Amount
    """A box that scores 0 is noisier than one that scores 1, by this many times the noise."""
    white_noise_factors: Pair
    """Horizontally and vertically, the factor for the error that is new in each frame."""
    bias_factors: Pair
    """The same for the part that lasts, which the bias states hold."""
    pitch_sigma_rad: Amount
    """The body's pitching that no IMU reports. It moves the top and the bottom edge together."""
    width_noise_factor: Amount
    """No road user is quite a cuboid, so a box's width errs by this many times an edge's noise."""
    outlier_sigmas: Positive
    """An innovation beyond this many standard deviations inflates its edge's noise."""
    initial_noise_scale: Positive
    """The adaptive noise scale's start. A large detector has under 2, and a tiny one over 3."""
    noise_scale_memory_boxes: Count
    """The noise scale is a running estimate over this many boxes."""
    initial_noise_scale_boxes: Count
    """Its initial value counts as this many boxes."""
    median_height_change: Positive
    """The median change of a box's height error between frames, in sigmas of an edge.

    White noise would give 1.35. A detector's errors last for several frames, so they change less.
    """
    decorrelation_s: Positive
    """A detector errs alike on like pictures, so frames closer than this count only in part."""

    # Optical flow. Pairs are for a box's growth and for its shift.
    flow_noise_factors: Pair
    """The factor on the standard deviation that the scatter of the box's points suggests."""
    flow_scale_errors: Pair
    """The error as a share of the change itself, since a road user is not flat."""
    flow_growth_noise: Amount
    """The error that the growth gathers in one second, however well the points agree."""
    narrow_box_noises: Pair
    """The errors a second for a box as narrow as a point's window, which then holds background."""
    narrow_vehicle_noises: Pair
    """The same for a vehicle, which fills its box and keeps its shape."""
    flow_wander_m: ByClass
    """How far the points wander over a road user in one second."""
    flow_outlier_sigmas: Positive
    """An innovation beyond this many standard deviations inflates the noise."""
    flow_span_s: Amount
    """While a video judders, displacements are summed over this time for the filter."""
    flow_start_share: Share
    """Flow can tell weak boxes that belong together, so this share of the start score is enough."""
    carry_s: Amount
    """Flow carries a box for this long after its last detection."""
    carried_penalty_per_s: Amount
    """The coasting penalty of a track whose box is carried."""
    box_gain: Share
    """A carried box moves this share of the way to its new detection."""
    partial_box_gain: Share
    """The same where a rider's box shows only the person, or only the machine."""
    carried_other_family_iou: Share
    """`other_family_iou` for a carried box, whose place is surer."""
    unsettled_handicap: Share
    """That holds only for a track with more handicap than this. An older one knows its class."""
    restart_iou: Share
    """A filter whose outline overlaps its own detection less than this starts again."""

    # Occlusion: an edge that a nearer road user may hide.
    occluder_span: Share
    """The nearer box spans more than this share of the edge."""
    occluder_reach: Pair
    """It ends between these shares of the box's side outside the edge and inside it."""
    occluded_noise_factor: Positive
    """Such an edge is this many times as noisy, if it falls short of the prediction."""

    # A new track's prior. Odds are those of standing, cruising and manoeuvring.
    size_sigmas_m: SizesByClass
    """The standard deviations of length, width and height about the class's usual size."""
    size_correlation: Share
    """The correlation of the three: a tall vehicle tends to be long and wide too."""
    child_height_m: Amount
    """A person whom the contact with the ground makes shorter than this may be a child."""
    child_sigma_m: Positive
    """The standard deviation of such a one's height."""
    speed_sigma_mps: ByClass
    """The standard deviation of the velocity on each axis."""
    acceleration_sigma_mps2: Positive
    """The same for a car's acceleration. Other classes scale it by their `agility`."""
    slope_sigma_rad: Positive
    """The same for the ground's slope. Roads rise, fall and camber, and no extrinsics are exact."""
    unseen_machine_speed_mps: Positive
    """With flow, a manoeuvring person's velocity has this sigma, as that may be a rider."""
    ego_speed_sigma_mps: Positive
    """While the ego speed is unknown, a relative velocity has this much more, along the road."""
    unknown_ego_speed_mps: Amount
    """People and riders are then expected to come nearer at this speed."""
    pedestrian_odds: Odds
    """For a person."""
    in_lane_odds: Odds
    """For any other road user in the ego lane."""
    off_lane_odds: Odds
    """For one outside that lane."""
    relative_odds: Odds
    """For all of them while the ego speed is unknown, so that nothing is known to stand."""
    half_lane_m: Positive
    """How far the ego lane reaches to each side."""
    following_range_m: Positive
    """Beyond this range it is ever less sure that traffic keeps the ego vehicle's pace."""
    cruising_speed_shares: Pair
    """A cruising track starts at the ego velocity, within these shares of `speed_sigma_mps`.

    The first is along the road, and the second across it.
    """
    fastest_sigmas: Positive
    """It starts no faster than this many times `speed_sigma_mps`: a cyclist does not keep up."""
    heading_costs: ByHeading
    """The prior cost of each heading in `birth`. Most vehicles follow the road or cross it."""
    heading_sigma_rad: Positive
    """The standard deviation of the heading that is chosen."""
    width_sigma_share: Positive
    """How well a box's width agrees with the class's usual size, as a share of that width."""

    # The IMM's motion models. Process noise is the standard deviation gained in one second.
    agility: ByClass
    """How abruptly each class changes its velocity, relative to a car."""
    position_noise_m: Amount
    """Process noise of the position."""
    velocity_noise_mps: ByMode
    """Process noise of a car's velocity."""
    pedestrian_velocity_noise_mps: ByMode
    """The same for people, who set off and stop within a step, in any direction."""
    longitudinal_noise_mps2: ByMode
    """Process noise of the acceleration along a car's length."""
    lateral_noise_mps2: ByMode
    """The same across it, from steering."""
    rolling_mps: Positive
    """Steering acts only on a car that rolls. At this speed it has half its variance."""
    heading_noise_rad: ByMode
    """Process noise of the heading."""
    acceleration_time_s: TimesByMode
    """The correlation time of the acceleration in each mode (Singer's model)."""
    size_time_s: Sizes
    """No road user is quite a cuboid, so its size returns to the class's with these times."""
    slope_time_s: Positive
    """The correlation time of the ground's slope."""
    guessed_slope_noise_rad: Amount
    """Its process noise under a guessed camera, whose height and horizon give no range."""
    bias_time_s: Positive
    """The correlation time of the detector's error at an edge."""
    platoon_mps: Positive
    """What cruises within about this of the ego velocity tends to share the ego acceleration."""
    switch_rates_per_s: ModeMatrix
    """The rates of transition to (rows) and from (columns) each mode."""
    relative_switch_factor: Positive
    """Relative motion switches this many times as often, since either driver may cause it."""
    stopping_mps: Positive
    """Only a road user slower than about this can come to a stand from one frame to the next."""
    turning_mps: Positive
    """Below about this speed a lateral acceleration is no turn."""
    alignment_sigmas: Positive
    """The heading turns towards a velocity that exceeds about this many standard deviations."""
    alignment_time_s: Positive
    """The time constant with which it does so."""
    known_speed_sigmas: Pair
    """An ego speed counts as known to within so many m/s, plus this share of itself."""
    ego_travel_noise: Amount
    """Process noise of the ego vehicle's travel, as a share of its speed."""
    ego_yaw_noise_rad: Amount
    """Process noise of the ego vehicle's heading while its turn is measured."""
    unmeasured_yaw_noise_rad: Amount
    """The same while nothing measures it."""
    unmeasured_yaw_rate_noise_rps: Amount
    """Process noise of that unmeasured yaw rate, which shows as each track's lateral velocity."""
    relative_velocity_noise_mps: ByMode
    """Without an ego speed, what the ego driver's pedals add to the velocity's process noise."""
    relative_acceleration_noise_mps2: ByMode
    """The same for the acceleration. Both allow for an emergency stop."""

    # Track management. The track score sums the boxes' scores, less the clutter score for each.
    clutter_factors: ByClass
    """The factor on the setting `tracking.clutter_score`. Poles and signs pass for people."""
    confirmation_score: Positive
    """From this track score on, a track is confirmed and published."""
    max_track_score: Positive
    """The track score is capped here."""
    score_decay_per_s: Amount
    """Lost while a track coasts. It is little, since a small road user is often missed."""
    coasting_penalty_per_s: Amount
    """Also taken off while it coasts, but given back at its next detection."""
    displaced_iou: Share
    """A coasting track that overlaps another track's box this much is a duplicate, or hidden."""
    displaced_penalty_per_s: Amount
    """The coasting penalty of such a track."""
    tentative_memory_s: Amount
    """A track that was never confirmed is deleted after this long without a detection."""
    stale_s: Positive
    """A track that has coasted for this long has no better claim to a box than a new one."""
    young_s: Positive
    """For about this long a new track yields boxes to older ones, of which it is often a copy."""
    duplicate_iou: Share
    """A spare box that overlaps a track's own box this much starts no track."""
    copy_iou: Share
    """A carried track that overlaps a surer one this much, and was never sure itself, is a copy."""
    class_hysteresis: Positive
    """Another class takes over once it has this many times the votes of the class in use."""
    class_change_mps: Positive
    """The velocity is this much less certain after a change of class."""
    vote_memory: Share
    """What is left of a vote for a class after each later one."""
    fastest_walk_mps: Positive
    """A rider who is faster than this does not become a person, whatever the boxes say."""
    rider_height_ratio: Positive
    """A rider is this many times as tall as the box of the machine alone."""
    moving_sigmas: Positive
    """A machine whose speed exceeds this many standard deviations has a rider."""
    slowest_ride_mps: Amount
    """It must also be at least this fast."""
    carried_support: Amount
    """What a weak box of a person or a rider adds on top, wherever the flow agrees with it."""
    on_path_m: Amount
    """Poles and signs do not come this near to the line ahead of the vehicle."""
    on_path_s: Amount
    """Only what reaches the vehicle within this time counts as coming there."""
    on_path_support: Amount
    """What a weak box of such a track adds on top, if the flow agrees with it."""
    crossing_sigmas: Positive
    """A track crosses the road if its lateral speed exceeds this many standard deviations."""
    crossing_fresh_s: Amount
    """This long after its last box, crossing into our path no longer confirms a track."""
    sure_scores: Pair
    """A track surely exists from this mean score: for people and riders, then for vehicles."""
    sure_age_s: Positive
    """So does one that has lasted this long. The two kinds of support add up."""
    part_support_share: Share
    """A box within a surer road user's may show a part of that one, and has this share of it."""
    part_score_share: Share
    """Under this share of that one's mean score it is not published, save a person at a vehicle."""
    mature_s: Pair
    """A younger track counts in part, as its motion is not yet known. The pair is as above."""
    weak_score: Share
    """A box that scores less is weak, and is helped by crossing or by being looked at."""
    crossing_support: Amount
    """What a weak box adds to the track score on top, if its track crosses the road."""
    looked_at_threshold_share: Share
    """A weak box that the driver looks at needs only this share of the usual scores."""

    # Gaze as a measurement of a track's azimuth.
    gaze_sigma_deg: Positive
    """The gaze's scatter about the point that it follows, mostly from microsaccades."""
    gaze_window_s: Positive
    """Because of those, only this much of the latest gaze gives the direction and the offset."""
    gaze_gate_deg: Positive
    """Further than this from the expected direction, the eyes have left the track."""
    gaze_lock_s: Positive
    """The gaze must keep its offset for this long. What merely passes through it does not."""
    gaze_settling_s: Amount
    """It still may by chance, so a lock that has lasted only this long has twice the scatter."""
    shortest_look_s: Amount
    """A gaze that has rested for less than this has taken nothing in."""

    # The published estimates and their predicted paths.
    path_acceleration_time_s: Positive
    """Along a path, the present longitudinal acceleration fades with this time constant."""
    path_curvature_time_s: Positive
    """The same for the present curvature."""
    path_shrinkage_sigmas: Pair
    """An acceleration of this many sigmas, along and across the course, counts half."""
    moving_path_sigma_mps2: Amount
    """The unknown acceleration that the driver of a moving car may yet choose."""
    standing_path_sigma_mps2: Amount
    """The same for a standing car."""
    range_bias_share: Amount
    """The range error from boxes that are always too large or small, for a noise scale of 1."""
    shape_sigma_m: Amount
    """The position error from taking a road user for a cuboid, for a noise scale of 1."""
    least_share_in_view: Share
    """A coasting road user with less of its box in view has left the image."""
