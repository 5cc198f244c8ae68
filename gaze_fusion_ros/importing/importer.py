"""The import of an eye tracker's recording onto the road camera's clock, from start to end."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np

from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.bags.bag import Bag
from gaze_fusion_ros.formats.bags.files import is_bag
from gaze_fusion_ros.formats.bags.input_records import (
    camera_records,
    camera_schemas,
    gaze_record,
    schema,
)
from gaze_fusion_ros.formats.bags.storage import Record
from gaze_fusion_ros.formats.bags.writer import write_bag
from gaze_fusion_ros.formats.eye_trackers.recording import Recording
from gaze_fusion_ros.formats.eye_trackers.scene_camera import SceneCamera, gaze_pixels, gaze_rays
from gaze_fusion_ros.formats.ros.inputs import GAZE
from gaze_fusion_ros.formats.video.reader import at_most
from gaze_fusion_ros.geometry.camera import Intrinsics
from gaze_fusion_ros.importing.road import Road, RoadBag, RoadVideo
from gaze_fusion_ros.importing.shared_motion import Footage, align
from gaze_fusion_ros.support.arrays import Image, Ints
from gaze_fusion_ros.support.feedback import Progress

_GAZE = "/glasses/gaze"
_SCENE_FRAME = "scene_camera"
_SCENE = "/glasses/scene"
_SCENE_WIDTH_PX = 960
_LEAD_NS = 10**9  # Kept from before the first road frame, so that gaze is known on it.

Offset: TypeAlias = float | Literal["motion", "wall clock"]
"""Seconds from the first road frame to the recording's start, or how to find them."""

_COMPARED_WIDTH_PX = 640
_GIVE_IT = "Give --offset, the seconds from the first road frame to the start of the recording"
_GIVE_EITHER = f"{_GIVE_IT}, or --wall-clock if both clocks were set right."


@contextmanager
def open_road(path: Path, settings: Settings) -> Iterator[Road]:
    """Open a bag or a video."""
    if is_bag(path) or path.is_dir():  # A folder is no video, and `Bag` says what it lacks.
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
        glasses = _Glasses(recording, scene.intrinsics, _SCENE_FRAME)
    elif recording.clips:
        raise GazeFusionError(
            "This recording has a scene video, so its gaze is not in the road camera. Leave out "
            "--gaze-in-road-camera."
        )
    else:
        glasses = _Glasses(recording, road.intrinsics, road.camera_frame)
    if taken := sorted(glasses.schemas.keys() & road.schemas.keys()):
        raise GazeFusionError(
            f"The road bag already has {', '.join(taken)}. Import into the original bag."
        )
    timing = _find_timing(road, recording, glasses, offset, progress)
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


@dataclass(frozen=True, slots=True)
class Timing:
    """How the two clocks relate."""

    shift_ns: int
    """Added to a stamp of the tracker, this gives the road's."""
    notes: list[str]


class _Glasses:
    """Gaze in the camera with these intrinsics: a direction with a scene video, else pixels."""

    def __init__(self, recording: Recording, intrinsics: Intrinsics, frame: str) -> None:
        self._recording, self.intrinsics, self._frame = recording, intrinsics, frame
        if recording.clips:
            self._gaze = gaze_rays(recording, intrinsics)
            self.schemas = camera_schemas(_SCENE)
            self.schemas[_GAZE] = schema("gaze_fusion_msgs/GazeSample")
        else:
            self._gaze = gaze_pixels(recording, intrinsics)
            self.schemas = {_GAZE: schema("geometry_msgs/PointStamped")}

    @property
    def scene_stamps_ns(self) -> Ints:
        """The scene frames' stamps, rising."""
        return np.unique(np.concatenate([clip.stamps_ns for clip in self._recording.clips]))

    def images(self, width: int) -> Iterator[tuple[int, Image]]:
        """Yield the scene frames at most this wide, with rising stamps on the tracker's clock."""
        size, last_ns = at_most((self.intrinsics.width, self.intrinsics.height), width), -(2**63)
        for clip in self._recording.clips:
            for number, image in clip.video.frames(size):
                if number < len(clip.stamps_ns) and clip.stamps_ns[number] > last_ns:
                    last_ns = int(clip.stamps_ns[number])
                    yield last_ns, image

    def records(self, road: Road, shift_ns: int) -> Iterator[Record]:
        """Yield what falls within the road's time, once `shift_ns` is added to each stamp."""
        first_ns = max(int(road.stamps_ns[0]) - _LEAD_NS, 1)
        span = range(first_ns, int(road.stamps_ns[-1]) + 1)
        streams = self._scene_records(span, shift_ns), self._gaze_records(span, shift_ns)
        for record in heapq.merge(*streams, key=attrgetter("recorded_ns")):
            yield record._replace(recorded_ns=road.recorded_ns(record.recorded_ns))

    def _scene_records(self, span: range, shift_ns: int) -> Iterator[Record]:
        intrinsics = self.intrinsics.resized(
            *at_most((self.intrinsics.width, self.intrinsics.height), _SCENE_WIDTH_PX)
        )
        for own_ns, image in self.images(intrinsics.width):
            if (stamp_ns := own_ns + shift_ns) >= span.stop:
                return
            if stamp_ns in span:
                yield from camera_records(_SCENE, self._frame, intrinsics, stamp_ns, image)

    def _gaze_records(self, span: range, shift_ns: int) -> Iterator[Record]:
        for own_ns, gaze in zip(self._recording.stamps_ns.tolist(), self._gaze, strict=True):
            if own_ns + shift_ns in span:
                yield gaze_record(_GAZE, self._frame, own_ns + shift_ns, gaze)


def _find_timing(
    road: Road, recording: Recording, glasses: _Glasses, offset: Offset, progress: Progress
) -> Timing:
    """Return the timing, or raise `GazeFusionError` if it is unsure or leaves nothing shared."""
    road_start_ns = int(road.stamps_ns[0])
    if offset == "motion":
        shift_ns, source = _from_motion(road, recording, glasses, progress)
    elif offset == "wall clock":
        shift_ns, source = _from_wall_clocks(road, recording), "from the wall clocks"
    else:
        shift_ns, source = road_start_ns + round(offset * 1e9) - recording.start_ns, "as given"

    start_s, first_s, last_s = (
        (int(stamp_ns) + shift_ns - road_start_ns) / 1e9
        for stamp_ns in (recording.start_ns, recording.stamps_ns[0], recording.stamps_ns[-1])
    )
    road_s = (int(road.stamps_ns[-1]) - road_start_ns) / 1e9
    shared_s = min(last_s, road_s) - max(first_s, 0)
    if shared_s <= 0:
        raise GazeFusionError(
            f"The recordings do not overlap in time. With an offset of {start_s:.3f} s, {source}, "
            f"gaze runs from {first_s:.1f} to {last_s:.1f} s and the road from 0 to {road_s:.1f} "
            f"s. Check that they are of one drive. {_GIVE_IT}."
        )
    notes = [
        f"Offset: {start_s:.3f} s, {source}.",
        f"Gaze covers {shared_s:.1f} s of the road's {road_s:.1f} s.",
    ]
    return Timing(shift_ns, notes)


def _from_wall_clocks(road: Road, recording: Recording) -> int:
    if recording.to_unix_ns is None or not road.has_wall_clock:
        which = "tracker's recording" if road.has_wall_clock else "road video"
        raise GazeFusionError(f"The {which} does not say when it was made. {_GIVE_IT}.")
    return recording.to_unix_ns


def _from_motion(
    road: Road, recording: Recording, glasses: _Glasses, progress: Progress
) -> tuple[int, str]:
    if not recording.clips:
        cause = "The recording has no scene video to estimate the time offset from."
        raise GazeFusionError(" ".join([*recording.notes, cause, _GIVE_EITHER]))
    if next(road.images(_COMPARED_WIDTH_PX), None) is None:
        raise GazeFusionError(
            f"The road bag has no images to estimate the time offset from. {_GIVE_EITHER}"
        )
    fit = align(
        _footage(road.intrinsics, road.stamps_ns, road.images, progress),
        _footage(glasses.intrinsics, glasses.scene_stamps_ns, glasses.images, progress),
    )
    if not (fit and fit.is_sure):
        finding = (
            f"only {fit.agreeing} of {fit.keys} moments agree on one"
            if fit
            else "the scene video and the road's images show nothing in common"
        )
        raise GazeFusionError(
            f"The time offset is unsure: {finding}. The recordings may not overlap in time, or "
            f"the vehicle hardly moves in them. {_GIVE_EITHER}"
        )
    return fit.shift_ns, (
        f"from the videos' shared motion ({fit.agreeing} of {fit.keys} moments agree, with a "
        f"scatter of {fit.scatter_ns / 1e6:.0f} ms)"
    )


def _footage(
    intrinsics: Intrinsics,
    stamps_ns: Ints,
    images: Callable[[int], Iterator[tuple[int, Image]]],
    progress: Progress,
) -> Footage:
    def shown() -> Iterator[tuple[int, Image]]:
        for done, image in enumerate(images(_COMPARED_WIDTH_PX), 1):
            yield image
            progress(done, len(stamps_ns))

    return Footage(intrinsics, stamps_ns, shown)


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
    if others := [name for name, each in road.schemas.items() if each.type in GAZE.types]:
        yield f"The bag also has {', '.join(others)}. Replay with --set topics.gaze={_GAZE}."
