"""Every setting, with its type, limits, default and description.

`config/default.yaml` is generated from these classes. Each value is one that a ROS parameter can
hold, so "not set" is an empty text or a zero, never None.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, model_validator

BackendName: TypeAlias = Literal["auto", "tensorrt", "onnxruntime", "openvino", "torch"]
StudyMode: TypeAlias = Literal["gaze-aware", "gaze-blind", "shadow"]
Switch: TypeAlias = Annotated[bool, Field(strict=False)]
"""Also takes on, off, yes and no, as ROS does."""


BUNDLED_NAME = "bundled"
"""In place of a file's name, for the one that the package brings."""


def path_of(setting: str) -> Path:
    """Return the path that a setting names. Like a shell, leave an unknown `~user` as it is."""
    return Path(os.path.expanduser(setting))  # noqa: PTH111


def _numbers(text: str, count: int, key: str) -> tuple[float, ...]:
    parts = re.split(r"\s*,\s*|\s+", text.strip())
    if len(parts) != count or not all(re.fullmatch(r"[-+]?\d{0,6}\.?\d+", p) for p in parts):
        raise ValueError(f"{key} has {text.strip()!r} where {count} numbers with commas belong")
    return tuple(map(float, parts))


def _named_numbers(text: str, key: str) -> list[tuple[str, tuple[float, ...]]]:
    parts = (each.partition(":") for each in re.split(r"[;\n]", text) if each.strip())
    return [(name.strip(), _numbers(numbers, 4, key)) for name, _, numbers in parts]


class Section(BaseModel):
    """A group of settings. The docstrings become the comments of `config/default.yaml`."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        strict=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
    )


class TopicSettings(Section):
    """The topic of each input. Empty finds it by message type, and "none" switches it off."""

    camera: str = ""
    """The road camera's images or compressed video, or Detection2DArray from your own detector."""
    camera_info: str = ""
    """CameraInfo of the road camera."""
    gaze: str = ""
    """GazeSample, or PointStamped in pixels of the road or the scene camera, NaN while lost."""
    scene: str = ""
    """Image or CompressedImage from the scene camera of the glasses."""
    scene_info: str = ""
    """CameraInfo of the scene camera."""
    eye0: str = ""
    """Image or CompressedImage from the only eye camera, or the right one."""
    eye1: str = ""
    """The same from the left one."""
    pupils: str = ""
    """Pupil, from the pupil node."""
    fix: str = ""
    """NavSatFix or GPSFix."""
    velocity: str = ""
    """The GNSS receiver's velocity: a twist with x east and y north, or GPSFix."""
    imu: str = ""
    """Imu."""
    twist: str = ""
    """TwistStamped, TwistWithCovarianceStamped or Autoware's VelocityReport."""
    odometry: str = ""
    """Odometry."""
    turn_signal: str = ""
    """Autoware's TurnIndicatorsReport."""
    steering: str = ""
    """Autoware's SteeringReport."""
    objects: str = ""
    """Detection3DArray, or Autoware's DetectedObjects or TrackedObjects."""
    radar: str = ""
    """RadarTracks."""
    camera2: str = ""
    """A further camera, of any type that topics.camera takes. It is used only if it is named."""
    camera2_info: str = ""
    """Its CameraInfo. Empty takes the one beside its topic."""
    camera3: str = ""
    """A third camera."""
    camera3_info: str = ""
    """Its CameraInfo."""
    camera4: str = ""
    """A fourth camera."""
    camera4_info: str = ""
    """Its CameraInfo."""


CAMERAS = ("camera", "camera2", "camera3", "camera4")
"""The name of each camera's role, topic setting and section. The first looks at the road ahead."""
EXTRINSICS = ("forward_m", "left_m", "height_m", "roll_deg", "pitch_deg", "yaw_deg")


class CameraSettings(Section):
    """The road camera, where CameraInfo or /tf_static is missing or wrong."""

    calibration_file: str = ""
    """A ROS camera calibration YAML file to use in place of CameraInfo."""
    fov_deg: float = Field(default=0.0, ge=0, le=180)
    """A video's field of view from left to right, without a calibration. 0 assumes a lens."""
    height_m: float = Field(default=0.0, ge=0, le=5)
    """Height above the road. Each of these six that you give overrules /tf_static or the guess."""
    forward_m: float = Field(default=0.0, ge=-20, le=20)
    """Distance ahead of the rear axle."""
    left_m: float = Field(default=0.0, ge=-2, le=2)
    """Distance left of the centre line."""
    roll_deg: float = Field(default=0.0, ge=-180, le=180)
    """Positive when the camera's right side is lower."""
    pitch_deg: float = Field(default=0.0, ge=-60, le=60)
    """Positive when the camera looks down."""
    yaw_deg: float = Field(default=0.0, ge=-180, le=180)
    """Positive when the camera looks left."""

    @property
    def given_extrinsics(self) -> dict[str, float]:
        """Those of the six that were given. Beside a stated height of 0, a zero is a default."""
        given = {name: getattr(self, name) for name in EXTRINSICS if name in self.model_fields_set}
        zeros_count = given.get("height_m") != 0
        return {name: value for name, value in given.items() if value or zeros_count}


class VehicleSettings(Section):
    """The test vehicle."""

    base_frame: str = Field(default="base_link", min_length=1)
    """The frame on the ground under the middle of the rear axle."""
    width_m: float = Field(default=1.82, gt=0, le=4)
    """Width of the body."""
    front_m: float = Field(default=3.65, gt=0, le=20)
    """Distance from the rear axle to the front bumper."""
    rear_m: float = Field(default=1.0, ge=0, le=10)
    """Distance from the rear axle to the rear bumper."""
    front_axle_m: float = Field(default=2.7, ge=0.5, le=15)
    """The wheelbase, which turns a steering angle into a curvature."""
    bonnet_height_m: float = Field(default=1.0, ge=0, le=3)
    """Height of the bonnet's front edge. What a box shows below that line is not trusted."""
    antenna_forward_m: float = Field(default=0.0, ge=-20, le=20)
    """The GNSS antenna's distance ahead of the rear axle, where /tf_static lacks its frame."""
    antenna_left_m: float = Field(default=0.0, ge=-2, le=2)
    """Its distance left of the centre line."""


class DetectorSettings(Section):
    """The road user detector."""

    model: str = ""
    """A name, or a .weights or .onnx file. Empty is yolov4 on a GPU and yolov4-tiny on a CPU."""
    backend: BackendName = "auto"
    """What runs the network. auto takes the fastest one present."""
    device: Literal["auto", "cpu", "gpu"] = "auto"
    """Where it runs. auto takes the GPU where the back end can use one."""
    precision: Literal["auto", "fp32", "fp16", "int8"] = "auto"
    """auto is fp16 on a GPU. On a CPU it is int8 given a calibration table, else fp32."""
    input_side_px: int = Field(default=0, ge=0, le=2048)
    """The longer side at which the network sees the whole image. 0 suits the model."""
    focus: Switch = True
    """Search a magnified band round the horizon too, for far road users."""
    search_rate_hz: float = Field(default=0.0, ge=0, le=1000)
    """About how many images a second are searched, at most. 0 is 10 on a CPU, and all on a GPU."""
    min_score: float = Field(default=0.1, gt=0, lt=1)
    """Detections that score less never reach the tracker."""


class GazeSettings(Section):
    """The eye tracker."""

    sigma_deg: float = Field(default=1.5, gt=0, le=10)
    """The standard deviation of its direction on each axis, unless a calibration measures it."""
    lost_after_s: float = Field(default=0.5, gt=0, le=5)
    """A shorter gap is a blink. After a longer one, awareness is unknown."""
    calibration_file: str = ""
    """The driver's file from `gaze-fusion calibrate`. It may change while the node is active."""
    scene_calibration_file: str = ""
    """A ROS camera calibration YAML file of the scene camera, in place of its CameraInfo."""
    max_slip_deg: float = Field(default=3.0, ge=0, le=10)
    """Slip of the glasses is corrected up to this angle. Beyond it, calibrate again."""
    fixed_map: str = ""
    """X0,Y0,SCALE for a rig with no scene images: road pixel = (gaze pixel - (X0, Y0)) * SCALE."""
    regions: str = ""
    """Mirrors and instruments, each as `name: azimuth from, to, elevation from, to;`.

    In degrees to the left and upwards, such as `left mirror: 35, 55, -15, -5; radio: ...`.
    """
    mirrors: str = ""
    """What a region that is a mirror shows, each as `name: forward, left, azimuth from, to;`.

    Its place in `base_link` in metres, and its field in degrees to the left, such as
    `left mirror: 2.1, 1.0, 158, 180`. Otherwise the name gives UN Regulation 46's least field.
    """

    @property
    def parsed_map(self) -> tuple[float, ...]:
        """X0, Y0 and the scale, or nothing."""
        return _numbers(self.fixed_map, 3, "gaze.fixed_map") if self.fixed_map else ()

    @property
    def parsed_regions(self) -> list[tuple[str, tuple[float, ...]]]:
        """Each name, with its two azimuths and its two elevations."""
        return _named_numbers(self.regions, "gaze.regions")

    @property
    def parsed_mirrors(self) -> dict[str, tuple[float, ...]]:
        """Each name, with its place and its two azimuths."""
        return dict(_named_numbers(self.mirrors, "gaze.mirrors"))

    @model_validator(mode="after")
    def _texts_parse(self) -> GazeSettings:
        if self.parsed_map and self.parsed_map[2] <= 0:
            raise ValueError("the scale in gaze.fixed_map must be above 0")
        if (self.regions.strip() and ":" not in self.regions) or not all(
            name for name, _ in self.parsed_regions
        ):
            raise ValueError("each of gaze.regions needs a name and a colon before its angles")
        for name, (_, _, first_deg, second_deg) in self.parsed_mirrors.items():
            if name not in dict(self.parsed_regions):
                raise ValueError(f"gaze.mirrors has {name!r}, which is none of gaze.regions")
            if not 0 < abs(second_deg - first_deg) <= 120:
                raise ValueError(
                    f"the field of {name!r} in gaze.mirrors must be up to 120 degrees wide. "
                    "Write one that spans straight behind as 170, 190"
                )
        return self


class PupilCoreSettings(Section):
    """The bridge node to Pupil Capture."""

    enabled: Switch = False
    """Start it with `gaze-fusion run`. The launch files have the argument pupil_core."""
    endpoint: str = Field(default="tcp://127.0.0.1:50020", min_length=1)
    """The address of Pupil Remote."""
    min_confidence: float = Field(default=0.6, ge=0, le=1)
    """Gaze of a lower confidence counts as lost."""
    eye_images: Switch = False
    """Publish the eye images in place of the tracker's gaze, for our own pupil tracker."""


class TrackingSettings(Section):
    """The road users' tracks."""

    start_score: float = Field(default=0.25, gt=0, lt=1)
    """A detection that scores less can continue a track, but not start one."""
    clutter_score: float = Field(default=0.4, ge=0, le=0.75)
    """A track is published only while it mostly scores more. People need 1.25 times this."""
    memory_s: float = Field(default=2.0, ge=0, le=10)
    """How long a road user that is no longer detected keeps its id."""
    fuse_gaze: Switch = True
    """Let the gaze direction update the track that the driver's eyes follow."""
    parameters_file: str = ""
    """The fitted constants of tracking, warnings and the look gate. Empty takes the bundled ones.

    `gaze-fusion train tracker` writes such a file for your own detector and camera.
    """


class AwarenessSettings(Section):
    """What counts as having noticed a road user."""

    method: Literal["classifier", "fixation_rule"] = "classifier"
    """fixation_rule: the gaze stayed within radius_deg of it for more than dwell_s."""
    model: str = ""
    """The classifier's file, from `gaze-fusion train awareness`.

    The default model is trained in simulation, and its accuracy says nothing about people.
    """
    gate: Switch = True
    """Let the classifier claim no more than a recent look at the road user supports."""
    radius_deg: float = Field(default=2.5, gt=0, le=30)
    """Measured from the edge of the road user's box. 2.5 is the fovea."""
    dwell_s: float = Field(default=0.12, gt=0, le=3)
    """The time that it takes to recognise something in the fovea."""
    window_s: float = Field(default=10.0, gt=0, le=60)
    """How long a look counts for the fixation rule."""

    @model_validator(mode="after")
    def _model_is_used(self) -> AwarenessSettings:
        if self.model and self.method != "classifier":
            raise ValueError("awareness.model needs awareness.method to be classifier")
        return self


class PredictedAttentionSettings(Section):
    """Where a driver would look, for planners. It never counts as the driver's awareness."""

    model: str = ""
    """`bundled`, or a generator's file from `gaze-fusion train attention`. Empty predicts none."""

    @property
    def reads_features(self) -> bool:
        """Tell whether it is a generator from drives, which reads the detector's backbone."""
        return self.model not in ("", BUNDLED_NAME) and not self.model.lower().endswith(".json")


class WarningSettings(Section):
    """When the driver is warned."""

    mode: StudyMode = "gaze-aware"
    """For studies: gaze-blind warns as if there were no gaze, and shadow makes no sound."""
    advisory_ttc_s: float = Field(default=4.0, ge=0, le=4.5)
    """A road user that the driver may have missed is pointed out from this time to collision."""
    reaction_s: float = Field(default=1.2, ge=0.5, le=3)
    """An alert leaves this long to react before hard braking must begin."""


class StudySettings(Section):
    """The glance measures, after ISO 15007. They change no warning."""

    shortest_glance_s: float = Field(default=0.1, ge=0.02, le=1)
    """The gaze must rest on a target for this long. A shorter stay is part of a transition."""
    long_glance_s: float = Field(default=2.0, gt=0, le=60)
    """A longer glance counts as a long one."""


class LiveSettings(Section):
    """The perception node."""

    autostart: Switch = True
    """Configure and activate at once. If false, the node waits for a lifecycle manager."""
    reliability: Literal["best_effort", "reliable"] = "best_effort"
    """How inputs are subscribed to. best_effort hears either kind of publisher.

    Raw images are still taken reliably where their publisher allows it.
    """
    timeout_s: float = Field(default=0.35, gt=0, le=10)
    """A longer time without an image, or without a result, is an error in the diagnostics."""


class OutputSettings(Section):
    """What the perception node gives to planners besides its own messages, and the blur."""

    autoware: Switch = True
    """Publish PredictedObjects, where autoware_perception_msgs is installed."""
    map_frame: str = Field(default="map", min_length=1)
    """The frame of PredictedObjects. The vehicle's localisation must give it on /tf."""
    ego_transform: Switch = True
    """Publish our odometry on /tf, unless the vehicle has its own odometry or transform."""
    zeromq: Switch = False
    """Publish each result as msgpack on a ZeroMQ PUB socket."""
    zeromq_endpoint: str = "tcp://127.0.0.1:5557"
    """Where that socket binds. It has no authentication, so open it only to a trusted network."""
    blur: Switch = False
    """Blur people and vehicles in the overlay and a replay's pictures, as far as detected."""


class RecordingSettings(Section):
    """Recording a live drive, so that a replay gives the warnings that the driver got."""

    folder: str = ""
    """Each activation writes a new MCAP file here. Empty records nothing."""
    images: Switch = True
    """Record the camera's topic too. A replay does not need it, and it is most of the file."""
    extrinsics_file: str = ""
    """The node keeps its settings here, with the camera's extrinsics as it finds them."""


class PageSettings(Section):
    """The page in the car, for the driver and the operator."""

    enabled: Switch = False
    """Serve it, on this machine's loopback address only."""
    port: int = Field(default=8750, ge=0, le=65535)
    """Its port. 0 takes any free one."""


class ToneSettings(Section):
    """The sounds for advisory, alert and fault."""

    enabled: Switch = True
    """Play them. This needs ALSA's aplay."""
    device: str = Field(default="default", min_length=1)
    """The ALSA device, as `aplay -L` lists them."""
    volume: float = Field(default=0.8, gt=0, le=1)
    """The alert's share of full scale. The other tones are softer."""


WHILE_DRIVING = ("warnings.mode", "warnings.advisory_ttc_s", "warnings.reaction_s", "tones.volume")
"""These may change on the active node. Its recording keeps each change, and a replay repeats it."""


class Settings(Section):
    """All settings."""

    topics: TopicSettings = TopicSettings()
    camera: CameraSettings = CameraSettings()
    camera2: CameraSettings = CameraSettings()
    camera3: CameraSettings = CameraSettings()
    camera4: CameraSettings = CameraSettings()
    vehicle: VehicleSettings = VehicleSettings()
    detector: DetectorSettings = DetectorSettings()
    gaze: GazeSettings = GazeSettings()
    pupil_core: PupilCoreSettings = PupilCoreSettings()
    tracking: TrackingSettings = TrackingSettings()
    awareness: AwarenessSettings = AwarenessSettings()
    predicted_attention: PredictedAttentionSettings = PredictedAttentionSettings()
    warnings: WarningSettings = WarningSettings()
    study: StudySettings = StudySettings()
    live: LiveSettings = LiveSettings()
    outputs: OutputSettings = OutputSettings()
    recording: RecordingSettings = RecordingSettings()
    tones: ToneSettings = ToneSettings()
    page: PageSettings = PageSettings()
    _overridden: frozenset[str] = PrivateAttr(frozenset())

    @property
    def overridden(self) -> frozenset[str]:
        """Those of `WHILE_DRIVING` that `--set` has named, which overrule a drive's changes."""
        return self._overridden

    def overriding(self, keys: Collection[str]) -> Settings:
        """Return the same values, with these keys as `overridden`."""
        settings = self.model_copy()
        settings._overridden = frozenset(keys) & frozenset(WHILE_DRIVING)  # noqa: SLF001
        return settings
