"""A road video, with its camera model and mounting from the settings."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from gaze_fusion_ros.adapters.bags.storage import Record
from gaze_fusion_ros.adapters.importing import messages
from gaze_fusion_ros.adapters.lens import read_lens
from gaze_fusion_ros.adapters.mounting import mounting_in_settings
from gaze_fusion_ros.adapters.trackers.video import Video, at_most
from gaze_fusion_ros.arrays import Image
from gaze_fusion_ros.config import Settings, path_of
from gaze_fusion_ros.errors import GazeFusionError

_NAMESPACE, _TRANSFORMS = "/camera", "/tf_static"
_UNDATED_START_NS = 10**18  # Any time far from zero, which means "no stamp".


class RoadVideo:
    """See `Road`."""

    camera_frame = "camera_optical"
    camera_topic = f"{_NAMESPACE}/image/compressed"

    def __init__(self, path: Path, settings: Settings) -> None:
        self._video, self._settings = Video(path), settings
        wanted = {
            "--set camera.calibration_file=FILE": settings.camera.calibration_file,
            "--set camera.height_m=METRES (with camera.forward_m, left_m, roll_deg, pitch_deg "
            "and yaw_deg where they are not 0)": settings.camera.height_m,
        }
        if missing := [option for option, value in wanted.items() if not value]:
            raise GazeFusionError(
                f"A video has no camera model or mounting, and without them there are no metres. "
                f"Add {' and '.join(missing)}, or put that in a --config file."
            )
        self.lens = read_lens(path_of(settings.camera.calibration_file), rectified=False)
        width, height = self._video.size
        if (width, height) != (self.lens.width, self.lens.height):
            raise GazeFusionError(
                f"{path} is {width}x{height}, and camera.calibration_file is for "
                f"{self.lens.width}x{self.lens.height}. Give a calibration of this video's size."
            )
        self.has_wall_clock = self._video.created_ns is not None
        self.stamps_ns = self._video.times_ns + (self._video.created_ns or _UNDATED_START_NS)
        self.schemas = messages.camera_schemas(_NAMESPACE)
        self.schemas[_TRANSFORMS] = messages.schema("tf2_msgs/TFMessage")

    @property
    def notes(self) -> list[str]:
        """Sentences on the video's damage."""
        return self._video.losses

    def images(self, width: int) -> Iterator[tuple[int, Image]]:
        """Yield the frames that can be decoded."""
        for number, image in self._video.frames(at_most(self._video.size, width)):
            yield int(self.stamps_ns[number]), image

    def records(self) -> Iterator[Record]:
        """Yield the mounting, then each frame with its CameraInfo."""
        base, place = self._settings.vehicle.base_frame, mounting_in_settings(self._settings.camera)
        start_ns = int(self.stamps_ns[0])
        yield messages.transform_record(_TRANSFORMS, base, self.camera_frame, start_ns, place)
        for frame in self.images(self.lens.width):
            yield from messages.camera_records(_NAMESPACE, self.camera_frame, self.lens, *frame)

    def recorded_ns(self, stamp_ns: int) -> int:
        """Return the stamp itself."""
        return stamp_ns
