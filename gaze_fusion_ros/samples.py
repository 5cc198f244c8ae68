"""What enters the core. Stamps are integer nanoseconds from message headers.

No stage meets a number that is not finite: `screening` sees to that. Vectors are in the axes of
`base_link` (REP 103: x forward, y left, z up) unless their name says otherwise.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import TypeAlias

import numpy as np

from gaze_fusion_ros.geometry.camera import Camera, Intrinsics
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.support.arrays import Bools, Floats, Image, Ints

DISORDER_NS = 500_000_000
"""Transport reorders messages by milliseconds. What is later than this is on another clock."""
LEAD_NS = 2_000_000_000
"""Samples run ahead of their frame for as long as the detector takes, which is well under this."""
LATE_S = 0.5
"""A frame that arrives so long after its stamp has used up most of the driver's time to react."""
MAIN_CAMERA = "camera"
"""The role of the camera that looks at the road ahead."""
LONGEST_GAZE_GAP_S = 0.15
"""The slowest trackers deliver 8.5 samples a second. In a longer silence the eye is lost."""


_WINDOW_OVER_NOISE = 140


class Label(IntEnum):
    """What a box shows. A cyclist or motorcyclist is the rider and the machine as one."""

    PERSON = 0
    CYCLIST = 1
    MOTORCYCLIST = 2
    CAR = 3
    TRUCK = 4
    BUS = 5
    TRAFFIC_LIGHT = 6
    BICYCLE = 7
    MOTORCYCLE = 8
    """These two are machines on which no person was detected. They are never published."""

    @cached_property
    def text(self) -> str:
        """The name in the outputs."""
        return self.name.lower()


@dataclass(frozen=True, slots=True, eq=False)
class Detections:
    """Parallel arrays, one row a box. Boxes have an area and are in pixels of the full image."""

    boxes: Floats
    scores: Floats
    labels: Ints
    """Values of `Label`."""

    @staticmethod
    def none() -> Detections:
        """Return no rows."""
        return Detections(np.empty((0, 4)), np.empty(0), np.empty(0, int))

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Bools | Ints) -> Detections:
        return Detections(self.boxes[rows], self.scores[rows], self.labels[rows])


@dataclass(frozen=True, slots=True, eq=False)
class CameraImage:
    """A road camera image on its way to the detector, still encoded."""

    stamp_ns: int
    camera: Camera
    decode: Callable[[int], Image]
    """Return the pixels, or raise `BadMessageError`. Safe to call from any thread.

    The argument (1, 2, 4 or 8) is the factor by which the image may be shrunk where that saves
    time, as it does for JPEG.
    """
    delay_s: float = 0.0
    """As in `Frame`."""
    source: str = MAIN_CAMERA
    """As in `Frame`."""


@dataclass(frozen=True, slots=True, eq=False)
class SceneView:
    """An image of the glasses' scene camera, which may be smaller than its intrinsics say."""

    image: Image
    intrinsics: Intrinsics
    base_from_scene: Floats
    """The rotation from its optical axes."""


@dataclass(frozen=True, slots=True)
class ImageQuality:
    """How much a road camera image shows."""

    brightness: float
    """The mean grey level, from 0 to 1."""
    saturated_share: float
    """Of the pixels."""
    textured_share: float
    """Of the tiles in the image's middle rows, those with structure. Zero if a strip is covered."""
    sharpness: float
    """The reciprocal of the width of the edges, from 0 to about 1."""
    is_repeat: bool = False
    """Every pixel is as in the image before."""


@dataclass(frozen=True, slots=True, eq=False)
class Flow:
    """Points tracked from an earlier road image to this one, in pixels of the full image."""

    since_ns: int
    """The earlier image's stamp."""
    before: Floats
    after: Floats
    noise_px: float
    """No point is tracked better than this."""

    @property
    def window_px(self) -> float:
        """The side of the patch that a point stands for, which grows with the noise."""
        return self.noise_px * _WINDOW_OVER_NOISE


@dataclass(frozen=True, slots=True, eq=False)
class Frame:
    """What was detected in one road camera image."""

    stamp_ns: int
    camera: Camera
    detections: Detections
    image: Image | None = None
    """As it was decoded for the detector, so it may be smaller than the intrinsics say."""
    scene: SceneView | None = None
    """What the glasses saw last, if that is registered to the vehicle."""
    rays: tuple[GazeRay, ...] = ()
    """The glasses' looks since the last frame."""
    features: Floats | None = None
    """The backbone's, as rows x columns x channels, while attention is predicted.

    They are of the last searched image, and no gaze has had a part in them.
    """
    quality: ImageQuality | None = None
    """None where the boxes come from the user's own detector."""
    delay_s: float = 0.0
    """How long after its stamp it arrived. Zero where no clock tells."""
    flow: Flow | None = None
    is_searched: bool = True
    """False where the detector has left this image out, so it says nothing of any road user."""
    lane_marks: Floats | None = None
    """Straight pieces of what may be lane marks or road edges. None where none were looked for.

    Each row is x and y of the lower end, then of the upper, in pixels of the full image.
    """
    to_blur: Floats | None = None
    """The boxes that no picture of it may show sharp, under `outputs.blur`. No stage reads them."""
    drive_start_s: float = 0.0
    """Where its drive was cut, the time of the first frame that is left. Only pictures tell it."""
    source: str = MAIN_CAMERA
    """The role of the input that it comes from: a camera, or a list that stands in for one."""
    is_stand_in: bool = False
    """It has the main camera's model, or a virtual one, and nothing that any camera has seen."""


UNKNOWN_CLASS = -1
"""In place of a `Label`, for an object that its source has not classified as a road user."""


@dataclass(frozen=True, slots=True, eq=False)
class ObjectList:
    """What the vehicle's own perception has found. Parallel arrays, one row an object.

    NaN stands for what the source does not say. All is in `base_link` as it was at the stamp.
    """

    stamp_ns: int
    source: str
    """The input's role: `objects` or `radar`."""
    uuids: tuple[bytes | None, ...]
    """The source's own ids, of 16 bytes. None for a detection that it does not track."""
    labels: Ints
    """Values of `Label`, or `UNKNOWN_CLASS`."""
    scores: Floats
    positions_m: Floats
    """The centres: x, y and z."""
    position_covariances: Floats
    """2x2 each, of x and y."""
    sizes_m: Floats
    """Length, width and height."""
    headings_rad: Floats
    velocities_mps: Floats
    """x and y."""
    velocities_are_relative: bool = False
    """To the moving sensor, as a radar measures them. Otherwise they are over the ground."""
    sensor_m: Floats | None = None
    """The sensor's place, where the list comes in its frame."""

    def __len__(self) -> int:
        return len(self.scores)


@dataclass(frozen=True, slots=True)
class GazePoint:
    """Where the driver looks, in pixels of the road camera. It may lie outside the image."""

    stamp_ns: int
    pixel: tuple[float, float] | None
    """None while the tracker has lost the eye."""


@dataclass(frozen=True, slots=True, eq=False)
class GazeRay:
    """Where the driver looks, as a direction from the road camera."""

    stamp_ns: int
    direction: Floats | None
    """None while it is unknown."""
    sigma_deg: float = 0.0
    """Zero where only the settings know it."""
    slip_deg: float = 0.0
    origin_m: Floats | None = None
    """Where it starts, if that is not the road camera: the eyes, for a dashboard tracker."""


@dataclass(frozen=True, slots=True, eq=False)
class HeadGaze:
    """Where a tracker in the glasses says that the driver looks."""

    stamp_ns: int
    direction: Floats | None
    """In the scene camera's optical axes. None while the tracker has lost the eye."""
    sigma_deg: float = 0.0


@dataclass(frozen=True, slots=True, eq=False)
class SceneImage:
    """An image of the glasses' scene camera, still encoded. See `CameraImage`."""

    stamp_ns: int
    intrinsics: Intrinsics
    decode: Callable[[int], Image]


@dataclass(frozen=True, slots=True)
class Pupil:
    """An ellipse in pixels of an eye image. The centre of the first pixel is (0, 0)."""

    center_px: tuple[float, float]
    axes_px: tuple[float, float]
    """The whole length, then the whole width."""
    angle_deg: float
    """From the columns' axis to the length, towards the rows' axis."""
    confidence: float


@dataclass(frozen=True, slots=True)
class PupilSample:
    """What one image of the first (0) or second (1) eye camera shows."""

    stamp_ns: int
    eye: int
    image_size: tuple[int, int]
    pupil: Pupil | None


@dataclass(frozen=True, slots=True, eq=False)
class GnssFix:
    """The antenna's position on the WGS 84 ellipsoid."""

    stamp_ns: int
    latitude_deg: float
    longitude_deg: float
    covariance: Floats | None
    """2x2, east and north, in m^2. None where the receiver gives none."""
    antenna_m: Floats
    """The lever arm: the antenna's place in `base_link`."""
    status: int = 0
    """The kind of solution, as in `NavSatStatus`. Only its changes matter."""


@dataclass(frozen=True, slots=True, eq=False)
class GroundVelocity:
    """The velocity that a GNSS receiver measures. It does not say which way the vehicle faces."""

    stamp_ns: int
    east_north_mps: Floats


@dataclass(frozen=True, slots=True, eq=False)
class ImuReading:
    """An inertial reading, turned into the axes of `base_link`."""

    stamp_ns: int
    enu_from_base: Floats | None
    """The vehicle's rotation matrix in east-north-up axes. None where the IMU gives none."""
    angular_velocity_rps: Floats | None


@dataclass(frozen=True, slots=True, eq=False)
class Twist:
    """The velocity of `base_link`'s origin, the sensor's lever arm taken out."""

    stamp_ns: int
    linear_mps: Floats
    angular_rps: Floats


@dataclass(frozen=True, slots=True, eq=False)
class Odometry:
    """The vehicle's pose in some fixed frame with z up, and its twist where the source has one."""

    stamp_ns: int
    odom_from_base: Rigid
    twist: Twist | None


@dataclass(frozen=True, slots=True)
class TurnSignal:
    """The vehicle's own turn signal."""

    stamp_ns: int
    side: int
    """+1 for left, -1 for right, and 0 for off or the hazard lights."""


@dataclass(frozen=True, slots=True)
class Steering:
    """Where the front wheels point."""

    stamp_ns: int
    curvature: float
    """The tangent of their angle over the wheelbase, in 1/m and positive to the left."""


@dataclass(frozen=True, slots=True)
class SettingsChange:
    """Settings that were changed while driving. They hold from the next frame in the stream on."""

    values: Mapping[str, object]
    """Under dotted keys, such as `warnings.mode`, and already checked."""


@dataclass(frozen=True, slots=True)
class Skipped:
    """Stands in the stream for a message that could not be used."""

    cause: str
    """A few fixed words under which skips are counted."""
    detail: str


class SkipCounter(Counter[str]):
    """Counts what could not be used, by cause."""

    def __init__(self, counts: Mapping[str, int] | Iterable[str] = (), /) -> None:
        super().__init__(counts)
        self.examples: dict[str, str] = {}
        """The first detail of each cause that came with one."""

    def add(self, skipped: Skipped) -> None:
        """Count a message."""
        self.examples.setdefault(skipped.cause, skipped.detail)
        self[skipped.cause] += 1


EgoSample: TypeAlias = GnssFix | GroundVelocity | ImuReading | Twist | Odometry
GazeSample: TypeAlias = GazePoint | GazeRay
ControlSample: TypeAlias = TurnSignal | Steering
Sample: TypeAlias = GazeSample | EgoSample | ControlSample | ObjectList
GlassesSample: TypeAlias = HeadGaze | PupilSample | SceneImage
"""These become a `GazeRay` ahead of the core."""
Input: TypeAlias = Sample | GlassesSample | CameraImage | Frame | SettingsChange | Skipped
"""All that the data flow takes."""
