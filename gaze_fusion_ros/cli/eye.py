"""`gaze-fusion pupil` and `events`."""

from __future__ import annotations

import gc
import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gaze_fusion_ros.cli.options import (
    MIN_CONFIDENCE,
    RECORDING_HELP,
    Columns,
    MinConfidence,
    SceneCalibration,
    SceneFov,
    recording_for,
)
from gaze_fusion_ros.cli.terminal import note
from gaze_fusion_ros.errors import BadMessageError, GazeFusionError

if TYPE_CHECKING:
    from gaze_fusion_ros.samples import Pupil

_IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}


def pupil(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="file", help="Infrared images or a video of one eye."),
    ],
) -> None:
    """Find the pupil in images or a video of an eye.

    Each image or frame gives a line of JSON. Images are independent of each other, and a video
    is tracked from frame to frame.
    """
    _start_up()
    for path in files:
        _print_pupils(path)


def events(
    gaze_file: Annotated[Path, typer.Argument(metavar="recording", help=RECORDING_HELP)],
    *,
    columns: Columns = None,
    min_confidence: MinConfidence = MIN_CONFIDENCE,
    scene_calibration: SceneCalibration = None,
    scene_fov: SceneFov = None,
) -> None:
    """List a recording's fixations, pursuits, saccades and losses.

    Times are in seconds, on the recording's own clock.
    """
    from gaze_fusion_ros.eye.events import find_events
    from gaze_fusion_ros.formats.eye_trackers.scene_camera import find_scene_camera, gaze_angles

    recording = recording_for(gaze_file, columns, min_confidence)
    camera = find_scene_camera(recording, scene_calibration, scene_fov)
    for text in recording.notes:
        note(text)
    if recording.unit != "degree":
        note(camera.source)
    for event in find_events(recording.stamps_ns / 1e9, gaze_angles(recording, camera.intrinsics)):
        print(json.dumps({"kind": event.kind, "start_s": event.start_s, "end_s": event.end_s}))


def _start_up() -> None:
    # numba makes many objects that live to the end. Not collecting them saves a fifth of a second.
    gc.disable()
    import cv2

    from gaze_fusion_ros.eye.pupil.tracker import load_compiled_code

    # Waking other threads costs more than filtering an image this small.
    cv2.setNumThreads(1)
    load_compiled_code()
    gc.freeze()
    gc.enable()


def _print_pupils(path: Path) -> None:
    if path.is_dir():
        raise GazeFusionError(f"{path} is a folder. Name its images, such as {path}/*.png.")
    try:
        for frame, found in _pupils(path):
            print(json.dumps({"file": str(path), "frame": frame, **_record(found)}))
    except BadMessageError as error:
        raise GazeFusionError(f"{path} is {error}") from error


def _pupils(path: Path) -> Iterator[tuple[int, Pupil | None]]:
    import cv2
    import numpy as np

    from gaze_fusion_ros.eye.pupil.tracker import PupilTracker, find_pupil
    from gaze_fusion_ros.formats.images import read_image
    from gaze_fusion_ros.formats.video.reader import Video

    if path.suffix.lower() in _IMAGE_SUFFIXES:
        yield 0, find_pupil(np.asarray(cv2.cvtColor(read_image(path), cv2.COLOR_BGR2GRAY)))
    else:
        tracker, video = PupilTracker(), Video(path, needs_times=False)
        for number, grey in video.grey_frames():
            yield number, tracker.update(int(video.times_ns[number]), grey)
        if video.losses:
            remedy = "Copy it again, or re-encode it with ffmpeg to skip the damage."
            raise GazeFusionError(" ".join([*video.losses, remedy]))


def _record(found: Pupil | None) -> dict[str, object]:
    if found is None:
        return {"center": None, "axes": None, "angle_deg": None, "confidence": 0.0}
    return {
        "center": [round(value, 2) for value in found.center_px],
        "axes": [round(value, 2) for value in found.axes_px],
        "angle_deg": round(found.angle_deg, 1),
        "confidence": round(found.confidence, 3),
    }
