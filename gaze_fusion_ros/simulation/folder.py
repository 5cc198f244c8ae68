"""The folder of a simulated drive: its bag, and its truth as a table."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gaze_fusion_ros.adapters.importing.bag_writer import check_destination
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.simulation.bag import write_drive_bag
from gaze_fusion_ros.simulation.drive import SimulatedDrive
from gaze_fusion_ros.simulation.driver import GAZE_STEP_S
from gaze_fusion_ros.simulation.vehicle import stamps_ns

BAG, TRUTH = "bag", "truth.csv"
_HEADER = "stamp_ns,id,class,scored,x1,y1,x2,y2,x,y,vx,vy,x_in_2s,y_in_2s,gaze"
_LOOK_S, _LOOK_COUNTS_S = 0.25, 3.0


def write_folder(drive: SimulatedDrive, out: Path, *, force: bool) -> None:
    """Write both. The table goes first and comes last, so it never stands by another bag."""
    if out.exists() and not out.is_dir():
        raise GazeFusionError(f"{out} is a file. Give --out a folder.")
    check_destination(out / BAG, (), force=force)
    if (out / TRUTH).exists() and not force:
        raise GazeFusionError(
            f"{out / TRUTH} exists. Choose another --out, or add --force to replace it."
        )
    (out / TRUTH).unlink(missing_ok=True)
    write_drive_bag(drive, out / BAG)
    unfinished = out / f".unfinished-{TRUTH}"
    unfinished.write_text("\n".join([_HEADER, *_rows(drive), ""]), encoding="utf-8")
    unfinished.rename(out / TRUTH)


def _rows(drive: SimulatedDrive) -> Iterator[str]:
    """Yield a row for each road user in the image."""
    truth, stamps = drive.truth, stamps_ns(drive.truth.times_s)
    columns = (truth.boxes, truth.positions_m, truth.velocities_mps, truth.forecasts_m)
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
