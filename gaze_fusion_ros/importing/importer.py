"""Writes a drive as one bag."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path

import numpy as np

from gaze_fusion_ros.adapters.bag_drive import BagDrive
from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.adapters.joining.joined import NEEDS_MAP, Added, Joined
from gaze_fusion_ros.adapters.video_drive import VideoDrive
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.bags.input_records import (
    camera_records,
    camera_schemas,
    gaze_record,
    jpeg_quality,
    schema,
)
from gaze_fusion_ros.formats.bags.storage import Record
from gaze_fusion_ros.formats.bags.writer import Schema, write_bag
from gaze_fusion_ros.formats.drive_files import DriveFiles
from gaze_fusion_ros.formats.ros.inputs import GAZE
from gaze_fusion_ros.formats.video.reader import is_video
from gaze_fusion_ros.importing.road import RoadBag, RoadVideo, check_camera
from gaze_fusion_ros.samples import GazePoint, HeadGaze, SceneImage
from gaze_fusion_ros.support.feedback import Progress, silent

_GAZE = "/glasses/gaze"
_SCENE_FRAME = "scene_camera"
_SCENE = "/glasses/scene"


def import_drive(
    files: DriveFiles, out: Path, settings: Settings, progress: Progress = silent
) -> list[str]:
    """Write the bag, and return a sentence for each thing that the user should know of it."""
    if files.track or files.start_s or files.end_s:
        raise GazeFusionError("A bag is imported whole, and without a track. Give those to replay.")
    if is_video(files.name):
        check_camera(settings.camera)
    with Drive(files, settings, progress=progress) as drive:
        if drive.camera.is_head_worn or not (joined := drive.joined):
            raise GazeFusionError(
                "A bag needs a road camera on the vehicle, and a tracker's recording. "
                "`gaze-fusion replay RECORDING` takes the scene video for the road camera."
            )
        assert isinstance(drive, BagDrive | VideoDrive)
        road = RoadBag(drive) if isinstance(drive, BagDrive) else RoadVideo(drive)
        glasses = _Glasses(joined, drive.camera_frame)
        if taken := sorted(glasses.schemas.keys() & road.schemas.keys()):
            raise GazeFusionError(
                f"The road bag already has {', '.join(taken)}. Import into the original bag."
            )
        added = (
            record._replace(recorded_ns=road.recorded_ns(record.recorded_ns))
            for sample in joined.samples(*drive.span_ns)
            for record in glasses.records(sample)
        )
        # On a tie the glasses come first, so that a road frame finds them there.
        records = heapq.merge(added, road.records(progress), key=attrgetter("recorded_ns"))
        write_bag(out, road.schemas | glasses.schemas, records, compressed=True)
        notes = [*drive.assumptions, *drive.losses, *road.notes, *[NEEDS_MAP] * joined.needs_map]
    if others := [name for name, each in road.schemas.items() if each.type in GAZE.types]:
        notes.append(
            f"The bag also has {', '.join(others)}. Replay with --set topics.gaze={_GAZE}."
        )
    return notes


class _Glasses:
    """The topics of the gaze and the scene video."""

    def __init__(self, joined: Joined, road_frame: str) -> None:
        self._video = joined.scene_video
        self._frame = _SCENE_FRAME if self._video or joined.needs_map else road_frame
        self._quality = 0
        self.schemas: dict[str, Schema] = {_GAZE: schema("geometry_msgs/PointStamped")}
        if self._video:
            self.schemas = {**camera_schemas(_SCENE), _GAZE: schema("gaze_fusion_msgs/GazeSample")}

    def records(self, sample: Added) -> Iterator[Record]:
        stamp_ns = sample.stamp_ns
        match sample:
            case SceneImage(intrinsics=lens) if self._video:
                self._quality = self._quality or jpeg_quality(self._video, lens)
                image = sample.decode(1)
                yield from camera_records(_SCENE, self._frame, lens, stamp_ns, image, self._quality)
            case HeadGaze(direction=direction):
                gaze = np.full(3, np.nan) if direction is None else direction
                yield gaze_record(_GAZE, self._frame, stamp_ns, gaze)
            case GazePoint(pixel=pixel):
                yield gaze_record(_GAZE, self._frame, stamp_ns, np.array(pixel or (np.nan, np.nan)))
