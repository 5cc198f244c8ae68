"""The import from start to end."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from operator import attrgetter
from pathlib import Path

import numpy as np

from gaze_fusion_ros.adapters.bags.bag import Bag
from gaze_fusion_ros.adapters.bags.files import METADATA, is_bag_file
from gaze_fusion_ros.adapters.bags.storage import Record
from gaze_fusion_ros.adapters.importing.bag_writer import write_bag
from gaze_fusion_ros.adapters.importing.glasses import GAZE, SCENE_FRAME, Glasses
from gaze_fusion_ros.adapters.importing.road import Road
from gaze_fusion_ros.adapters.importing.road_bag import RoadBag
from gaze_fusion_ros.adapters.importing.road_video import RoadVideo
from gaze_fusion_ros.adapters.importing.timing import Offset, find_timing
from gaze_fusion_ros.adapters.roles import TYPES
from gaze_fusion_ros.adapters.trackers.recording import Recording
from gaze_fusion_ros.adapters.trackers.scene_camera import SceneCamera
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.feedback import Progress


@contextmanager
def open_road(path: Path, settings: Settings) -> Iterator[Road]:
    """Open a bag or a video."""
    if path.is_dir() or path.name == METADATA or is_bag_file(path):
        with Bag(path) as bag:
            yield RoadBag(bag, settings)
    else:
        yield RoadVideo(path, settings)


def import_drive(
    road: Road,
    recording: Recording,
    scene: SceneCamera | None,
    out: Path,
    *,
    offset: Offset,
    progress: Progress,
) -> list[str]:
    """Write the bag, and return a sentence for each thing that the user should know of it.

    Without a scene camera, the gaze is in the road camera.
    """
    if scene:
        glasses = Glasses(recording, scene.lens, SCENE_FRAME)
    elif recording.clips:
        raise GazeFusionError(
            "This recording has a scene video, so its gaze is not in the road camera. Leave out "
            "--gaze-in-road-camera."
        )
    else:
        glasses = Glasses(recording, road.lens, road.camera_frame)
    if taken := sorted(glasses.schemas.keys() & road.schemas.keys()):
        raise GazeFusionError(
            f"The road bag already has {', '.join(taken)}. Import into the original bag."
        )
    timing = find_timing(road, recording, glasses, offset, progress)
    # On a tie the glasses come first, so that a road frame finds them there.
    records = heapq.merge(
        glasses.records(road, timing.shift_ns), road.records(), key=attrgetter("recorded_ns")
    )
    write_bag(out, road.schemas | glasses.schemas, _shown(records, road, progress))

    lost = np.isnan(recording.gaze[:, 0]).mean()
    return [
        f"{recording.tracker}: {len(recording.gaze)} gaze samples, {lost:.0%} of them lost.",
        *recording.notes,
        *([scene.source] if scene and (recording.clips or recording.unit != "pixel") else []),
        *timing.notes,
        *(loss for clip in recording.clips for loss in clip.video.losses),
        *road.notes,
        *_replay_advice(road, needs_map=bool(scene) and not recording.clips),
    ]


def _shown(records: Iterable[Record], road: Road, progress: Progress) -> Iterator[Record]:
    frames = 0
    for record in records:
        yield record
        if record.topic == road.camera_topic:
            frames += 1
            progress(frames, len(road.stamps_ns))


def _replay_advice(road: Road, *, needs_map: bool) -> Iterator[str]:
    if needs_map:
        yield (
            "The recording has no scene video, so head turns are unknown. Replay needs the fixed "
            "map, --set gaze.fixed_map=X0,Y0,SCALE: road pixel = (scene pixel - (X0, Y0)) * SCALE. "
            "If the gaze is in the road camera's pixels, import with --gaze-in-road-camera."
        )
    if others := [name for name, each in road.schemas.items() if each.type in TYPES["gaze"]]:
        yield f"The bag also has {', '.join(others)}. Replay with --set topics.gaze={GAZE}."
