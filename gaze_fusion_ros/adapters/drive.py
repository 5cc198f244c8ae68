"""A recorded drive, as the stream of inputs that the core takes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Literal, TypeAlias, TypeVar

from gaze_fusion_ros.adapters.joining.joined import Added, Joined
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.bags.drive_record import DriveRecord
from gaze_fusion_ros.formats.drive_files import DriveFiles
from gaze_fusion_ros.formats.outages import Outage, Silences
from gaze_fusion_ros.formats.ros.inputs import ROLES
from gaze_fusion_ros.formats.summary import DriveChange, DriveMarker
from gaze_fusion_ros.formats.video.reader import Video, is_video
from gaze_fusion_ros.front_end import Measured
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.samples import Input
from gaze_fusion_ros.support.feedback import Progress, silent

T = TypeVar("T", Input, Measured)

Source: TypeAlias = DriveFiles | Path | Video
ImageUse: TypeAlias = Literal["none", "shown", "detected"]
"""What becomes of the images in the node's own recording, which holds their boxes too.

They are passed over, given to the frames of the recorded boxes, or put through the detector again.
A video's images are always searched, and with "none" they are then let go.
"""


class Drive:
    """Opens a drive's files for replay, or raises `GazeFusionError` with what is missing."""

    settings: Settings
    """Those given, on top of the drive's own if the live node recorded it."""
    record: DriveRecord | None = None
    topics: Mapping[str, str]
    """The topic of each role that is read. A video's camera has the file's name."""
    needs_detector = True
    """False where a bag holds only detections or object lists in place of images."""
    camera_frame: str
    frames: int
    """How many results to expect."""
    _camera: Camera | None
    start_s = 0.0
    """The time of its first frame in the uncut drive, for `DriveClock`."""
    span_ns: tuple[int, int]
    """The stamps of its first frame and its last. A bag has it only if it is joined."""
    joined: Joined | None = None
    """What an eye tracker's recording and a track add."""
    _silences: Silences

    def __new__(
        cls,
        path: Source,
        settings: Settings,  # noqa: ARG004
        images: ImageUse = "none",  # noqa: ARG004
        progress: Progress = silent,  # noqa: ARG004
    ) -> Drive:
        """Choose the subclass, as `pathlib.Path` does. `progress` follows the clocks' alignment."""
        # They import this module.
        from gaze_fusion_ros.adapters.bag_drive import BagDrive
        from gaze_fusion_ros.adapters.video_drive import VideoDrive

        files = files_of(path)
        return super().__new__(
            VideoDrive if is_video(files.name) or files.is_recording else BagDrive
        )

    def __enter__(self) -> Drive:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def __iter__(self) -> Iterator[Input]:
        raise NotImplementedError

    @property
    def camera(self) -> Camera:
        """The main camera, or else a further one. A drive with none raises `GazeFusionError`."""
        if self._camera is None:
            raise GazeFusionError("This needs a road camera, and the bag has only object lists.")
        return self._camera

    @property
    def has_images(self) -> bool:
        """Whether the frames will have images, as far as those were recorded."""
        raise NotImplementedError

    @property
    def markers(self) -> list[DriveMarker]:
        """The eye tracker's events, and the moments that the operator has named."""
        return self.joined.gaze.markers if self.joined and self.joined.gaze else []

    @property
    def changes(self) -> list[DriveChange]:
        """The settings that were changed while it was driven."""
        return []

    @property
    def losses(self) -> list[str]:
        """A sentence for each piece of damage to the files. Complete after iteration."""
        return self.joined.losses if self.joined else []

    @property
    def outages(self) -> list[Outage]:
        """Each time for which a sensor gave nothing usable. Complete after iteration."""
        found = self._silences.outages(role for role in self.topics if ROLES[role].is_sensor)
        if self._repeats_the_node:
            # The node records its other inputs while it is still loading the detector.
            return [outage for outage in found if outage.start_s >= 0]
        return found

    @property
    def assumptions(self) -> list[str]:
        """A sentence for each thing that had to be assumed. Complete after iteration."""
        return self.joined.notes if self.joined else []

    @property
    def _repeats_the_node(self) -> bool:
        """Whether the frames are those that the live node processed, and no others."""
        return bool(self.record and self.topics.get("camera", "") == self.record.detections_topic)

    def _with_joined(self, items: Iterable[T]) -> Iterator[T | Added]:
        if not self.joined:
            return iter(items)
        return self.joined.among(items, self.span_ns, self.settings.gaze, self._silences)


def files_of(source: Source | str) -> DriveFiles:
    """Return the files of whatever names a drive."""
    return DriveFiles.of(source.path if isinstance(source, Video) else source)
