"""A small study with known glances, as the files that a dash camera and an eye tracker leave.

As in a driving simulator, everybody gets the same scripted drive, so one video serves them all.
"""

from __future__ import annotations

import csv
import math
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.random import Generator

from gaze_fusion_ros.adapters.settings_file import settings_from, settings_text
from gaze_fusion_ros.geometry.angles import angle_to_bounds, azimuth_elevation, unit_vector
from gaze_fusion_ros.samples import Label
from gaze_fusion_ros.simulation.drive import SimulatedDrive, drive_through
from gaze_fusion_ros.simulation.driver import GAZE_STEP_S
from gaze_fusion_ros.simulation.pictures.film import Film
from gaze_fusion_ros.simulation.scene import UNIT_CUBOID, Actor, Leg, Motion, Scene
from gaze_fusion_ros.simulation.truth import FRAME_S
from gaze_fusion_ros.simulation.vehicle import PICTURE_CAMERA
from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.feedback import Progress, silent
from gaze_fusion_ros.support.staging import check_files, staged_files

DRIVES, TASKS, SETTINGS = "drives", "tasks.csv", "settings.yaml"
TRUE_GLANCES, STUDY = "true_glances.csv", "STUDY.csv"
FILES = (DRIVES, TASKS, SETTINGS, TRUE_GLANCES, STUDY)

_LAST_FRAME_S = 7.9
_TASKS = (("cruise", 0.0, 4.0), ("approach", 4.0, _LAST_FRAME_S))
_REGIONS_DEG = {
    "left mirror": (36, 50, -12, -2),
    "speedometer": (0, 14, -26, -19),
    "phone": (-36, -22, -28, -18),
}
_ROAD, _LOST = "road", "lost"
_LEAD, _PEDESTRIAN = range(2)
# Each look's target, which is a region or an actor's index, and its usual length in seconds.
_SCRIPTS: dict[str, Sequence[tuple[str | int, float]]] = {
    "baseline": (
        *((_ROAD, 0.8), ("speedometer", 0.6), (_ROAD, 0.7), (_PEDESTRIAN, 0.5), (_ROAD, 0.8)),
        *(("left mirror", 0.7), (_ROAD, 0.5), (_LEAD, 1.3), (_ROAD, 0.4), (_LEAD, 1.6)),
    ),
    "phone": (
        *((_ROAD, 0.5), ("phone", 1.1), (_ROAD, 0.5), (_LOST, 0.8), (_ROAD, 0.5)),
        *(("phone", 2.3), (_ROAD, 0.4), (_LEAD, 0.9), ("phone", 0.5), (_LEAD, 0.4)),
    ),
}
_LENGTH_SPREAD = 0.25
_BIAS_RAD, _JITTER_RAD = math.radians(0.4), math.radians(0.15)
_BLINK_S, _BLINKS_FROM_S = 0.15, 1.0
# A look at the road keeps this far from every road user, so that the truth is beyond doubt.
_CLEAR_RAD = math.radians(4)
_SPOTS_RAD = np.radians(list(product(range(-8, 9), range(-9, 7))))
# The main sequence: a saccade takes this long, and this much longer for each radian.
_SACCADE_S, _SACCADE_S_PER_RAD = 0.021, 0.126


@dataclass(frozen=True, slots=True)
class _Look:
    """Times are seconds since the first frame, and a look starts with its saccade."""

    target: str | int
    start_s: float
    end_s: float


def write_study(
    out: Path,
    *,
    participants: int = 3,
    seed: int = 0,
    force: bool = False,
    progress: Progress = silent,
) -> int:
    """Write the study's files, and return how many drives it has."""
    check_files(out, FILES, (), force=force)
    drive = drive_through(_scene, seed, "attentive")
    names = [f"p{number:02d}" for number in range(1, participants + 1)]
    drives, tasks, truth = [], [], []
    with staged_files(out, FILES, force=force) as scratch:
        _write_video(Film(drive, seed), scratch / "road.mp4", progress)
        for number, (participant, condition) in enumerate(product(names, _SCRIPTS)):
            rng, who = np.random.default_rng([seed, number]), (participant, condition)
            folder = f"{DRIVES}/{participant}-{condition}"
            files = [f"{folder}/{name}" for name in ("road.mp4", "gaze.csv", "speed.csv")]
            video, gaze, track = (scratch / name for name in files)
            video.parent.mkdir(parents=True)
            shutil.copyfile(scratch / "road.mp4", video)
            looks, offset_s = _looks(condition, rng), round(rng.uniform(-2, -0.5), 3)
            _write_gaze(gaze, drive, looks, offset_s, rng)
            _write_speed(track, drive, rng)
            drives.append((*who, *files, offset_s, round(rng.uniform(1.2, 1.6), 1)))
            tasks += [(*who, *task) for task in _TASKS]
            truth += [(*who, *row) for row in _true_glances(drive.scene, looks)]
        keys = "participant,condition"
        _write_csv(scratch / STUDY, f"{keys},video,gaze,track,offset_s,gaze.sigma_deg", drives)
        _write_csv(scratch / TASKS, f"{keys},task,start_s,end_s", tasks)
        heading = f"{keys},start_s,duration_s,target,region,road_user_class"
        _write_csv(scratch / TRUE_GLANCES, heading, truth)
        (scratch / SETTINGS).write_text(_settings_text(), "utf-8")
    return len(drives)


@dataclass(frozen=True, eq=False)
class _StudyScene(Scene):
    @property
    def duration_s(self) -> float:
        return _LAST_FRAME_S + 1.5 * FRAME_S


def _scene(_: Generator) -> Scene:
    """We pass a pedestrian and a parked car, and brake late for a car that stands in our lane."""
    cast = (
        (Label.CAR, (4.65, 1.82, 1.45), Motion.of(0).through(65, 0)),
        (Label.PERSON, (0.55, 0.52, 1.72), Motion.of(1.2).turned(math.pi).through(42, -4.6)),
        (Label.CAR, (4.25, 1.79, 1.46), Motion.of(0).turned(math.pi).through(44, 6.7)),
    )
    actors = tuple(Actor(label, np.array(size_m), motion) for label, size_m, motion in cast)
    return _StudyScene(Motion.of(8, Leg(5.9, -4.5)), actors)


def _looks(condition: str, rng: Generator) -> list[_Look]:
    targets, usual_s = zip(*_SCRIPTS[condition], strict=True)
    lengths_s = usual_s * rng.uniform(1 - _LENGTH_SPREAD, 1 + _LENGTH_SPREAD, len(usual_s))
    edges_s = (np.append(0, lengths_s.cumsum()) / lengths_s.sum() * _LAST_FRAME_S).round(3).tolist()
    return list(map(_Look, targets, edges_s, edges_s[1:]))


def _true_glances(scene: Scene, looks: Iterable[_Look]) -> Iterator[tuple[object, ...]]:
    for look in looks:
        times_s = look.start_s, round(look.end_s - look.start_s, 3)
        if isinstance(look.target, int):
            yield *times_s, "road_user", "", scene.actors[look.target].label.text
        elif look.target == _ROAD:
            yield *times_s, "road", "", ""
        elif look.target != _LOST:
            yield *times_s, "region", look.target, ""


def _write_gaze(
    path: Path, drive: SimulatedDrive, looks: Sequence[_Look], offset_s: float, rng: Generator
) -> None:
    """The tracker starts before the camera, and maps its gaze into the camera's pixels."""
    times_s = np.arange(offset_s, _LAST_FRAME_S + 0.5, GAZE_STEP_S, dtype=np.float64)
    angles, is_lost = np.zeros((len(times_s), 2)), np.zeros(len(times_s), bool)
    for look in looks:
        since_s = times_s - look.start_s
        if look.target == _LOST:
            is_lost |= (since_s >= 0) & (times_s < look.end_s)
            continue
        aims = _aims(drive, look, times_s, rng)
        size_rad = np.linalg.norm((aims - angles)[since_s.searchsorted(0)])
        flown = (since_s / (_SACCADE_S + _SACCADE_S_PER_RAD * size_rad)).clip(0, 1)
        angles += (aims - angles) * (
            (1 - np.cos(np.pi * flown[:, None])) / 2 if look.start_s else 1
        )
        if look.end_s - look.start_s > _BLINKS_FROM_S:
            is_lost |= abs(times_s - (look.start_s + look.end_s) / 2) < _BLINK_S / 2
    angles += rng.uniform(-_BIAS_RAD, _BIAS_RAD, 2) + rng.normal(0, _JITTER_RAD, angles.shape)
    pixels = PICTURE_CAMERA.pixels(np.array([unit_vector(*row) for row in angles.tolist()]))
    rows = (
        (f"{time_s:.4f}", *(("", "", 0) if lost else (f"{x:.1f}", f"{y:.1f}", 1)))
        for time_s, (x, y), lost in zip(times_s - offset_s, pixels, is_lost, strict=True)
    )
    _write_csv(path, "time_s,gaze_x,gaze_y,confidence", rows)


def _aims(drive: SimulatedDrive, look: _Look, times_s: Floats, rng: Generator) -> Floats:
    """Return the direction of a look's target at each time."""
    if isinstance(look.target, int):
        return _directions(drive, look.target, times_s, np.array([[0, 0, 0.55]]))[:, 0]
    if look.target == _ROAD:
        during_s = np.linspace(look.start_s, look.end_s, 9, dtype=np.float64)
        actors = range(len(drive.scene.actors))
        corners = np.vstack([_directions(drive, each, during_s, UNIT_CUBOID) for each in actors])
        bounds = np.hstack([corners.min(axis=1), corners.max(axis=1)])
        clear = _SPOTS_RAD[angle_to_bounds(_SPOTS_RAD[:, None], bounds).min(axis=1) > _CLEAR_RAD]
        spot = clear[np.argmin(np.hypot(*clear.T) * rng.uniform(1, 2, len(clear)))]
    else:
        ranges = np.radians(_REGIONS_DEG[look.target]).reshape(2, 2)
        spot = ranges.mean(axis=1) + rng.uniform(-0.3, 0.3, 2) * np.ptp(ranges, axis=1)
    return np.tile(spot, (len(times_s), 1))


def _directions(drive: SimulatedDrive, index: int, times_s: Floats, spots: Floats) -> Floats:
    """Return, by time and by spot, where the camera sees these shares of an actor's size."""
    actor, times_s = drive.scene.actors[index], times_s + drive.truth.times_s[0]
    seen_m = drive.vehicle.in_base(times_s, actor.motion.at(times_s).points(spots * actor.size_m))
    seen_m -= PICTURE_CAMERA.base_from_camera.translation
    return azimuth_elevation(seen_m.reshape(-1, 3)).reshape(len(times_s), -1, 2)


def _write_video(film: Film, path: Path, progress: Progress) -> None:
    with av.open(str(path.absolute()), "w") as file:
        options = {"preset": "veryfast", "crf": "20"}
        stream: Any = file.add_stream("h264", rate=round(1 / FRAME_S), options=options)
        context, lens = stream.codec_context, PICTURE_CAMERA.lens
        context.width, context.height = lens.width, lens.height
        for done, shot in enumerate(film.road_shots(), 1):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(shot.image, format="bgr24")))
            progress(done, len(film.drive.truth.times_s))
        file.mux(stream.encode(None))


def _write_speed(path: Path, drive: SimulatedDrive, rng: Generator) -> None:
    times_s = drive.truth.times_s
    speeds_kmh = 3.6 * drive.scene.ego.at(times_s).speeds_mps * rng.normal(1, 0.003, len(times_s))
    rows = zip((times_s - times_s[0]).round(1), speeds_kmh.round(2), strict=True)
    _write_csv(path, "time_s,speed_kmh", rows)


def _settings_text() -> str:
    lens, place_m = PICTURE_CAMERA.lens, PICTURE_CAMERA.base_from_camera.translation.tolist()
    regions = (f"{name}: {', '.join(map(str, angles))}" for name, angles in _REGIONS_DEG.items())
    values = {
        "camera.fov_deg": round(math.degrees(2 * math.atan(lens.width / 2 / lens.matrix[0, 0])), 2),
        "camera.height_m": place_m[2],
        "camera.forward_m": place_m[0],
        "camera.pitch_deg": 0.0,
        "detector.model": "demo",
        "gaze.fixed_map": "0, 0, 1",
        "gaze.regions": "; ".join(regions),
    }
    return settings_text(settings_from(values), only_given=True)


def _write_csv(path: Path, heading: str, rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([heading.split(","), *rows])
