"""The folder of a simulated drive: its bag, and its truth as a table."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gaze_fusion_ros.adapters.calibrate import calibrate
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.feedback import Progress, silent
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.simulation.bag import write_drive_bag, write_glasses_bag
from gaze_fusion_ros.simulation.drive import SimulatedDrive
from gaze_fusion_ros.simulation.driver import GAZE_STEP_S
from gaze_fusion_ros.simulation.pictures.film import Film, Shot
from gaze_fusion_ros.simulation.vehicle import CAMERA, PICTURE_CAMERA, stamps_ns
from gaze_fusion_ros.staging import check_files, staged_files

BAG, TRUTH = "bag", "truth.csv"
MARKER_BAG, CALIBRATION = "marker_bag", "calibration.json"
FILES = (BAG, MARKER_BAG, CALIBRATION, TRUTH)
"""All go with an earlier drive, also those that the new one lacks."""
_HEADER = "stamp_ns,id,class,scored,x1,y1,x2,y2,x,y,vx,vy,x_in_2s,y_in_2s,gaze"
_LOOK_S, _LOOK_COUNTS_S = 0.25, 3.0


def write_folder(drive: SimulatedDrive, out: Path, *, force: bool) -> None:
    """Write a bag of boxes and gaze."""
    check_folder(out, force=force)
    with staged_files(out, FILES, force=force) as scratch:
        write_drive_bag(drive, scratch / BAG)
        _write_truth(drive, scratch / TRUTH, CAMERA)


def write_picture_folder(
    film: Film,
    out: Path,
    *,
    force: bool,
    progress: Progress = silent,
) -> None:
    """Write a bag of images, another of the marker, and the calibration that is fitted to that."""

    def shots() -> Iterator[Shot]:
        done = 0
        for shot in film.shots():
            done += shot.camera == "road"
            progress(done, len(film.drive.truth.times_s))
            yield shot

    check_folder(out, force=force)
    with staged_files(out, FILES, force=force) as scratch:
        write_drive_bag(film.drive, scratch / BAG, shots())
        write_glasses_bag(film.marker_shots(), scratch / MARKER_BAG)
        calibration = calibrate(scratch / MARKER_BAG, Settings(), "simulated").calibration
        (scratch / CALIBRATION).write_text(calibration.model_dump_json(indent=2) + "\n", "utf-8")
        _write_truth(film.drive, scratch / TRUTH, PICTURE_CAMERA)


def check_folder(out: Path, *, force: bool) -> None:
    """Refuse a folder where a new drive would destroy something."""
    check_files(out, FILES, (), force=force)


def _write_truth(drive: SimulatedDrive, path: Path, camera: Camera) -> None:
    rows = _rows(drive, camera.lens.width / CAMERA.lens.width)
    path.write_text("\n".join([_HEADER, *rows, ""]), encoding="utf-8")


def _rows(drive: SimulatedDrive, box_scale: float) -> Iterator[str]:
    """Yield a row for each road user in the image."""
    truth, stamps = drive.truth, stamps_ns(drive.truth.times_s)
    columns = (truth.boxes * box_scale, truth.positions_m, truth.velocities_mps, truth.forecasts_m)
    numbers = np.concatenate(columns, axis=2)
    for frame, actor in np.argwhere(np.isfinite(truth.boxes[..., 0])).tolist():
        cells = (
            *(stamps[frame], actor, drive.scene.actors[actor].label.text),
            int(truth.scored[frame, actor]),
            *(f"{number:.3f}" for number in numbers[frame, actor]),
            _gaze(drive, actor, truth.times_s[frame]),
        )
        yield ",".join(map(str, cells))


def _gaze(drive: SimulatedDrive, actor: int, time_s: float) -> str:
    ages_s = time_s - drive.glances.times_s[drive.glances.attended == actor]
    if not (ages_s >= 0).any():
        return "never"
    looked_s = ((ages_s >= 0) & (ages_s <= _LOOK_COUNTS_S)).sum() * GAZE_STEP_S
    return "looked" if looked_s >= _LOOK_S else ""
