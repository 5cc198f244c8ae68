"""Where the tracker's recording lies on the road camera's clock."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

from gaze_fusion_ros.adapters.importing.glasses import Glasses
from gaze_fusion_ros.adapters.importing.road import Road
from gaze_fusion_ros.adapters.importing.shared_motion import Footage, align
from gaze_fusion_ros.adapters.trackers.recording import Recording
from gaze_fusion_ros.arrays import Image, Ints
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.feedback import Progress
from gaze_fusion_ros.geometry.camera import Lens

Offset: TypeAlias = float | Literal["motion", "wall clock"]
"""Seconds from the first road frame to the recording's start, or how to find them."""

_COMPARED_WIDTH_PX = 640
_GIVE_IT = "Give --offset, the seconds from the first road frame to the start of the recording"
_GIVE_EITHER = f"{_GIVE_IT}, or --wall-clock if both clocks were set right."


@dataclass(frozen=True, slots=True)
class Timing:
    """How the two clocks relate."""

    shift_ns: int
    """Added to a stamp of the tracker, this gives the road's."""
    notes: list[str]


def find_timing(
    road: Road, recording: Recording, glasses: Glasses, offset: Offset, progress: Progress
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
    road: Road, recording: Recording, glasses: Glasses, progress: Progress
) -> tuple[int, str]:
    if not recording.clips:
        cause = "The recording has no scene video to estimate the time offset from."
        raise GazeFusionError(" ".join([*recording.notes, cause, _GIVE_EITHER]))
    if next(road.images(_COMPARED_WIDTH_PX), None) is None:
        raise GazeFusionError(
            f"The road bag has no images to estimate the time offset from. {_GIVE_EITHER}"
        )
    fit = align(
        _footage(road.lens, road.stamps_ns, road.images, progress),
        _footage(glasses.lens, glasses.scene_stamps_ns, glasses.images, progress),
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
    lens: Lens,
    stamps_ns: Ints,
    images: Callable[[int], Iterator[tuple[int, Image]]],
    progress: Progress,
) -> Footage:
    def shown() -> Iterator[tuple[int, Image]]:
        for done, image in enumerate(images(_COMPARED_WIDTH_PX), 1):
            yield image
            progress(done, len(stamps_ns))

    return Footage(lens, stamps_ns, shown)
