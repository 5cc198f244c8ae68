"""What leaves the core: one `FrameResult` a camera frame. Below it, what its stages pass on.

Positions are object centres in metres and velocities are over the ground, both in the axes of
`base_link` at the frame's stamp. Every number is finite.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import repeat
from typing import Generic, Literal, TypeAlias, TypeVar

import numpy as np

from gaze_fusion_ros.config import StudyMode
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.samples import MAIN_CAMERA, Frame, Label, Sample
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints

InputState: TypeAlias = Literal["ok", "lost", "absent", "unsynchronised"]
"""Usable now; usable earlier but not now; never usable; or on another clock than the camera."""
CameraState: TypeAlias = Literal[
    "ok", "dark", "dazzled", "covered", "blurred", "frozen", "late", "absent", "lost"
]
"""The last two are for results that an object list or another camera gives in its place."""
SourceState: TypeAlias = InputState | CameraState | Literal["contradicted"]
"""Of an object list or a further camera. A list is contradicted by the main camera."""
Side: TypeAlias = Literal["left", "ahead", "right", "behind"]
EgoSource: TypeAlias = Literal["twist", "odometry", "gnss", "camera"]
GazeEvent: TypeAlias = Literal["fixation", "pursuit", "saccade", "lost"]
Phase: TypeAlias = Literal["scanning", "examining", "re-evaluating"]
Distraction: TypeAlias = Literal["long", "repeated"]
"""One look away of 3 s, or 10 s off the road in the last 30."""
Level: TypeAlias = Literal["advisory", "alert"]
Noticing: TypeAlias = Literal["noticed", "not noticed", "unknown"]
GlanceTarget: TypeAlias = Literal["road_user", "region", "road", "off_road"]
GlanceEnding: TypeAlias = Literal["moved", "lost", "end"]

AWARE = 0.5
"""From this probability on, a road user counts as noticed."""

_LABELS = {label.value: label for label in Label}
"""Several times as fast as calling `Label`."""


@dataclass(frozen=True, slots=True)
class Status:
    """The state of each input that may fail alone. Unless ego is ok, velocities are relative."""

    gaze: InputState
    ego: InputState
    camera: CameraState = "ok"
    """Unless it is ok, an empty result does not mean a clear road."""
    sources: tuple[tuple[str, SourceState], ...] = ()
    """The role and state of each object list and further camera that has been heard."""


@dataclass(frozen=True, slots=True)
class OffRoad:
    """Eyes-off-road time up to the frame's stamp."""

    now: bool | None = None
    """Whether the eyes are off the road. None during a blink."""
    look_s: float = 0.0
    """How long the present look away has lasted."""
    in_30_s: float = 0.0
    """The time off the road within the last 30 s."""
    distraction: Distraction | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Gaze:
    """The driver's gaze at the frame's stamp."""

    pixel: tuple[float, float] | None
    """None during a blink, and for a look so far aside that the lens gives it no pixel."""
    sigma_deg: float
    event: GazeEvent
    direction_deg: tuple[float, float] | None = None
    """Azimuth and elevation. None during a blink."""
    region: str | None = None
    """The mirror or instrument that is looked at."""
    slip_deg: float = 0.0
    """How far the glasses seem to have slipped."""
    off_road: OffRoad = OffRoad()


@dataclass(frozen=True, slots=True)
class Glance:
    """The gaze on one target, from when it left the one before."""

    target: GlanceTarget
    region: str | None
    road_user: int | None
    direction_deg: tuple[float, float]
    """Where it landed."""
    start_ns: int
    duration_s: float
    dwell_s: float
    """Without the transition and the blinks."""
    ending: GlanceEnding
    """`end` while it lasts."""
    mirrored: tuple[int, ...] = ()
    """For a mirror, the ids of the road users that it showed for long enough."""


@dataclass(frozen=True, slots=True, eq=False)
class EgoState:
    """The vehicle at the frame's stamp, in a local frame that never jumps."""

    world_from_base: Rigid
    velocity_mps: Floats
    """Forward and left."""
    yaw_rate_rps: float
    acceleration_mps2: float
    """Forward; negative while braking."""
    covariance: Floats
    """6x6, of x, y and yaw in the local frame, then of the velocity and the yaw rate."""
    source: EgoSource = "twist"
    """The input that the speed rests on."""
    is_speed_confirmed: bool = False
    """Two devices agree on the speed, or the camera sees a standstill: no speedometer has died."""
    turn_signal: int = 0
    """+1 for left and -1 for right. 0 while it is off or unknown, and for the hazard lights."""
    steering_curvature: float | None = None
    """What the front wheels steer, in 1/m, left positive. None unless the yaw rate bears it out."""


# A frozen one takes four times as long to build, and a warning waits for a hundred of them.
@dataclass(slots=True, eq=False)
class RoadUser:
    """One tracked road user."""

    id: int
    label: Label
    score: float
    seen: bool
    """False while the track coasts without a detection."""
    box: Floats | None
    """[x1, y1, x2, y2]; the predicted box while coasting, and None outside the image."""
    position_m: Floats
    velocity_mps: Floats
    covariance: Floats
    """4x4, of x, y, vx and vy."""
    size_m: Floats
    """Length, width and height."""
    heading_rad: float
    """The direction of the length axis, counter-clockwise from x."""
    path: Floats
    """Rows of [seconds ahead, x, y], in even steps from 0 to 4 s or more."""
    path_covariance: Floats
    """One 2x2 position covariance for each row of `path`."""
    ttc_s: float | None
    """Time to collision; None where no collision is predicted."""
    awareness: float | None
    """The probability that the driver has noticed it; None while gaze is unknown."""
    phase: Phase | None
    """The driver's attention phase; None while gaze is unknown."""
    gaze_spot: tuple[float, float] | None = None
    """Where in its box the gaze rests, in shares from the top left. At most one has it."""
    features: Floats | None = None
    """Its row of `awareness.features.NAMES`; None while gaze is unknown. It is not serialised."""
    collision_probability: float = 0.0
    """Of a contact within 5 s, unless one of the two drivers does something about it."""
    predicted_attention: float | None = None
    """Its share of the frame's `PredictedAttention`; None without one, and outside the image."""
    uuid: bytes | None = None
    """Its id in the vehicle's own object list, of 16 bytes. It stays after the list loses it."""
    sources: tuple[str, ...] = (MAIN_CAMERA,)
    """The roles of the inputs that see it, or that keep it while none does."""
    is_classified: bool = True
    """False for a list's object of no known class. `label` is then the class that it moves like."""

    @property
    def noticing(self) -> Noticing:
        """Its `awareness` in words."""
        if self.awareness is None:
            return "unknown"
        return "noticed" if self.awareness >= AWARE else "not noticed"


@dataclass(frozen=True, slots=True, eq=False)
class PredictedAttention:
    """Where a driver would look, judged from the images alone. It says nothing of this driver."""

    phase: Phase | None
    """None from a generator that was trained on all fixations, as the bundled one was."""
    map: Floats
    """Rows x columns over the whole image, with a sum of 1."""


@dataclass(frozen=True, slots=True)
class DriverWarning:
    """A warning about the road user with this id."""

    id: int
    level: Level
    ttc_s: float
    reason: str
    label: Label
    bearing_rad: float
    """Of the road user's centre from the middle of the front bumper, positive to the left."""
    side: Side
    range_m: float
    """The gap between the vehicle and the road user."""


@dataclass(frozen=True, slots=True, eq=False)
class FrameResult:
    """All that is known at one camera frame."""

    stamp_ns: int
    status: Status
    gaze: Gaze | None
    """None unless `status.gaze` is ok."""
    ego: EgoState | None
    """None unless `status.ego` is ok."""
    objects: tuple[RoadUser, ...]
    warnings: tuple[DriverWarning, ...]
    """Most urgent first."""
    held_back: tuple[DriverWarning, ...] = ()
    """The advisories that were due, but that the driver's awareness muted."""
    predicted_attention: PredictedAttention | None = None
    """Added once the pipeline has finished, so that no stage can use it."""
    input_faults: tuple[str, ...] = ()
    """A fixed sentence, with the remedy, for each distrusted input and misaligned gaze."""
    base_from_camera: Rigid | None = None
    """The extrinsics that were used, where they are not the frame's own."""
    glances: tuple[Glance, ...] = ()
    """Those that ended since the last frame, then the present one. They are not serialised."""
    mode: StudyMode = "gaze-aware"
    """The `warnings.mode` in force."""


S = TypeVar("S", bound=Sample | Frame)


@dataclass(frozen=True, slots=True)
class Due(Generic[S]):
    """One input's samples for one frame, oldest first. None is stamped later than the frame."""

    samples: list[S]
    unsynchronised: bool
    """The samples that arrived last were all on another clock."""

    def state(self, *, usable: bool, was_usable: bool) -> InputState:
        """Return the input's state, given whether it is usable now and whether it ever was."""
        if usable:
            return "ok"
        if self.unsynchronised:
            return "unsynchronised"
        return "lost" if was_usable else "absent"


@dataclass(frozen=True, slots=True, eq=False)
class GazeState:
    """The gaze as the stages take it. A direction is azimuth and elevation, in radians."""

    state: InputState
    gaze: Gaze | None
    direction: Floats | None
    """At the frame's stamp; None unless the eye is open and may be on a road user."""
    steady_s: float
    """How long the present fixation or pursuit has lasted."""
    sample_times_s: Floats
    """When each sample since the last frame was taken, relative to this frame."""
    sample_directions: Floats
    """One row for each of those samples; NaN while the eye was lost."""
    sample_on_road: Bools
    """Which of them may be on a road user: not lost, not vague, and not in a mirror."""
    sample_in_flight: Bools
    """Which of them are part of a saccade."""
    held_s: float = 0.0
    """How long the tracker has repeated one value."""
    mirrored: tuple[int, ...] = ()
    """The ids of the road users that the present look into a mirror has taken in."""


NO_GAZE = GazeState(
    "absent", None, None, 0.0, np.empty(0), np.empty((0, 2)), np.empty(0, bool), np.empty(0, bool)
)
"""For a tracker that is to make no use of the gaze."""


@dataclass(frozen=True, slots=True, eq=False)
class EgoStep:
    """The vehicle's motion from the last frame to this one."""

    input_state: InputState
    state: EgoState | None
    dt_s: float
    shift_m: Floats
    """In the last frame's axes; zero while speed is unknown."""
    turn_rad: float
    turn_uncertainty: float
    """From 0, for a turn that is measured, to 1, for one of which nothing is known."""
    tilt_rad: Floats
    """How far the ground has risen, ahead and on the left, as the body pitched and rolled."""
    velocity_offset_mps: Floats | None
    """Add this to the tracks when their velocities turn from relative to absolute, or back."""
    faults: tuple[str, ...] = ()
    """A sentence for each input that is distrusted."""


@dataclass(frozen=True, slots=True, eq=False)
class Fused:
    """What tracks have that are not the main camera's alone. The first five are parallel."""

    uuids: tuple[bytes | None, ...]
    sources: tuple[tuple[str, ...], ...]
    is_classified: Bools
    is_ranged: Bools
    """An object list has measured its range."""
    is_doubted: Bools
    """It is a weak track of the camera's that a list lacks, and is published only in a conflict."""
    pictured: Tracks
    """The main camera's own tracks, so that no other source can hide what they show."""
    rows: Ints
    """The fused track that each of those went into, or -1."""
    is_disputed: Bools
    """Which of those differ from their fused track by more than their covariance allows."""


@dataclass(frozen=True, slots=True, eq=False)
class Tracks:
    """The road users as parallel arrays, for the stages. `RoadUser` describes most fields."""

    ids: Ints
    labels: Ints
    scores: Floats
    existences: Floats
    """The probability that each is real."""
    seen: Bools
    boxes: Floats
    """NaN outside the image."""
    bounds: Floats
    """Each box in radians: least azimuth and elevation, then greatest.

    They are seen from the main camera. Behind the vehicle, an azimuth may pass pi.
    """
    gaze_spots: Floats
    """NaN for all that are not looked at."""
    positions_m: Floats
    velocities_mps: Floats
    accelerations_mps2: Floats
    covariances: Floats
    sizes_m: Floats
    headings_rad: Floats
    paths: Floats
    path_covariances: Floats
    fused: Fused | None = None

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def looked_at(self) -> int | None:
        """The row that has the gaze spot, if one has."""
        shares = self.gaze_spots[:, 0].tolist()
        return next((row for row, share in enumerate(shares) if share >= 0), None)

    def road_users(
        self,
        ttc_s: Floats,
        collision_probabilities: Floats,
        awareness: Floats | None,
        features: Floats | None,
        phases: list[Phase] | None,
    ) -> tuple[RoadUser, ...]:
        """Return one record a track. An infinite time to collision becomes None."""
        outside, fused = np.isnan(self.boxes[:, 0]).tolist(), self.fused
        return tuple(
            map(
                RoadUser,
                self.ids.tolist(),
                [_LABELS[label] for label in self.labels.tolist()],
                self.scores.tolist(),
                self.seen.tolist(),
                [None if out else box for out, box in zip(outside, self.boxes, strict=True)],
                self.positions_m,
                self.velocities_mps,
                self.covariances,
                self.sizes_m,
                self.headings_rad.tolist(),
                self.paths,
                self.path_covariances,
                [ttc if ttc < np.inf else None for ttc in ttc_s.tolist()],
                repeat(None) if awareness is None else awareness.tolist(),
                phases or repeat(None),
                [None if math.isnan(u) else (u, v) for u, v in self.gaze_spots.tolist()],
                repeat(None) if features is None else features,
                collision_probabilities.tolist(),
                repeat(None),
                fused.uuids if fused else repeat(None),
                fused.sources if fused else repeat((MAIN_CAMERA,)),
                fused.is_classified.tolist() if fused else [True] * len(self),
            )
        )
