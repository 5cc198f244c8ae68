"""`gaze-fusion pupil`, `events` and `calibrate`."""

from __future__ import annotations

import gc
import json
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gaze_fusion_ros.cli.options import (
    MIN_CONFIDENCE,
    RECORDING_HELP,
    Columns,
    ConfigFile,
    MinConfidence,
    Overrides,
    SceneCalibration,
    SceneFov,
    settings_for,
)
from gaze_fusion_ros.cli.terminal import note, progress_bar
from gaze_fusion_ros.errors import BadMessageError, GazeFusionError
from gaze_fusion_ros.support.staging import check_file, write_output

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
    from gaze_fusion_ros.eye.events import stream_events
    from gaze_fusion_ros.formats.eye_trackers import scene_camera
    from gaze_fusion_ros.formats.eye_trackers.formats import column_titles, read_in_parts

    titles = column_titles(columns)
    parts = read_in_parts(gaze_file, columns=titles, min_confidence=min_confidence)
    first = next(parts)
    for text in first.notes:
        note(text)
    angles = scene_camera.stated_angles
    has_lens = first.intrinsics or scene_calibration or scene_fov
    if first.unit != "degree" and (has_lens or first.angles_deg is None):
        camera = scene_camera.find_scene_camera(first, scene_calibration, scene_fov)
        angles = partial(scene_camera.gaze_angles, intrinsics=camera.intrinsics)
        note(camera.source)
    gaze = ((part.stamps_ns / 1e9, angles(part)) for part in chain([first], parts))
    for event in stream_events(gaze):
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


def calibrate(
    bag: Annotated[
        Path | None,
        typer.Argument(
            help="A bag of the marker, a video of a checkerboard, or a drive for --camera."
        ),
    ] = None,
    *,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The file to write.")] = None,
    driver: Annotated[str, typer.Option(metavar="NAME", help="Whose calibration it is.")] = "",
    marker: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the marker to print, as a PNG.")
    ] = None,
    camera: Annotated[
        bool,
        typer.Option("--camera", help="Find the road camera's extrinsics, as a settings file."),
    ] = False,
    board: Annotated[
        str | None,
        typer.Option(metavar="9x6", help="The checkerboard's inner corners, if it is not found."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier file.")] = False,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Calibrate a driver's gaze, a lens, or the camera's extrinsics.

    Pupils or a vendor's gaze are fitted to a bag of the printed marker, and a lens to a video of
    a checkerboard. With --camera, the extrinsics are fitted to the cars that a drive passes.
    """
    from gaze_fusion_ros.formats.video.reader import is_video

    target = marker or out
    if not target or bool(bag) == bool(marker) or (marker and (out or camera)):
        raise GazeFusionError("give either a BAG or VIDEO and --out FILE, or --marker FILE alone.")
    check_file(target, [bag] if bag else [], force=force)
    if bag and is_video(bag) and not camera:
        _calibrate_lens(bag, board, target)
    elif board:
        raise GazeFusionError("--board is for a video of a checkerboard, without --camera.")
    elif bag and camera:
        from gaze_fusion_ros.adapters.settings_file import settings_text
        from gaze_fusion_ros.learning.calibration import calibrate_camera

        with progress_bar("frames") as progress:
            found = calibrate_camera(bag, settings_for(config, overrides), progress)
        extrinsics = [f"camera.{name}={value}" for name, value in found.values.items()]
        settings = settings_for(config, [*(overrides or []), *extrinsics])
        write_output(target, settings_text(settings, only_given=True).encode())
        print(*found.findings, f"Use it with --config {target}", sep="\n")
    elif bag:
        from gaze_fusion_ros.learning import calibration as shell

        with progress_bar("images") as progress:
            outcome = shell.calibrate(bag, settings_for(config, overrides), driver, progress)
        write_output(target, outcome.calibration.model_dump_json(indent=2).encode() + b"\n")
        print(*outcome.findings, f"Use it with --set gaze.calibration_file={target}", sep="\n")
    else:
        import cv2

        from gaze_fusion_ros.eye.calibration.fit import marker_picture

        write_output(target, cv2.imencode(".png", marker_picture())[1].tobytes())
        print(f"Print {target} as large as the sheet allows.")


def _calibrate_lens(video: Path, board: str | None, target: Path) -> None:
    from gaze_fusion_ros.formats.intrinsics import intrinsics_text
    from gaze_fusion_ros.learning.checkerboard import calibrate_lens

    counts = re.fullmatch(r"([3-9]|[1-9]\d)\D+([3-9]|[1-9]\d)", board or "")
    if board and not counts:
        raise GazeFusionError(f"--board needs two counts from 3 to 99, as 9x6, and has {board!r}.")
    with progress_bar("frames") as progress:
        found = calibrate_lens(video, counts and (int(counts[1]), int(counts[2])), progress)
    write_output(target, intrinsics_text(found.intrinsics).encode())
    print(*found.findings, f"Use it with --set camera.calibration_file={target}", sep="\n")
