"""The demo's drive: the driver sees a waiting car, and then misses a pedestrian.

Everything is scripted, the late braking too. The seed varies the looks and the noise.
"""

from __future__ import annotations

import json
import math
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.random import Generator

from gaze_fusion_ros.adapters.replay import replay
from gaze_fusion_ros.config import AwarenessSettings, DetectorSettings, Settings
from gaze_fusion_ros.detection.darknet.model import BUNDLED
from gaze_fusion_ros.formats.summary import Summary
from gaze_fusion_ros.geometry.angles import azimuth_elevation, unit_vector
from gaze_fusion_ros.samples import Label
from gaze_fusion_ros.simulation.bag import write_drive_bag
from gaze_fusion_ros.simulation.drive import drive_through
from gaze_fusion_ros.simulation.driver import GAZE_STEP_S, Glances
from gaze_fusion_ros.simulation.noise import lasting_noise
from gaze_fusion_ros.simulation.pictures.film import Film
from gaze_fusion_ros.simulation.scene import VEHICLE, Actor, Leg, Motion, Scene
from gaze_fusion_ros.simulation.vehicle import CAMERA, SimulatedVehicle

_PHRASES = {"held back": "No advisory about", "advisory": "Advisory about", "alert": "Alert about"}

PEDESTRIAN, WAITING_CAR, CYCLIST, PARKED_CAR = range(4)
_NEAREST_CAR = 5
_DURATION_S = 13.2
_SLOWING = Leg(2.4, -2.8), Leg(4.2), Leg(5.2, 2.0), Leg(6.5)
MEETING_S = 12.4
"""When our bumper would reach the pedestrian, if the driver did not brake."""
_LATE_BRAKING = Leg(11.4, -6.0)
# Whom the eyes follow from each time on. Had they always rested on the car, that would be a stare.
_LOOKS = (
    (0.0, _NEAREST_CAR),
    (0.4, WAITING_CAR),
    (5.6, CYCLIST),
    (9.8, PARKED_CAR),
    (11.1, PEDESTRIAN),
)
_BLINKS_S, _BLINK_S = (3.4, 6.2, 8.0), 0.15
_DRIFT_RAD, _DRIFT_S = math.radians(0.2), 0.5

_FRAMES = 10  # Enough to confirm a track.


@dataclass(frozen=True, slots=True)
class DemoEvent:
    """The first frame in which one road user had one kind of warning."""

    stamp_ns: int
    time_s: float
    """From the first frame."""
    kind: str
    """A warning's level, or `held back`."""
    track_id: int
    label: str
    ttc_s: float
    reason: str

    def __str__(self) -> str:
        seen = ", but the driver has seen it" if self.kind == "held back" else ""
        return (
            f"{self.time_s:4.1f} s  {_PHRASES[self.kind]} {self.label} {self.track_id}, "
            f"{self.ttc_s:.1f} s from a collision: {self.reason}{seen}"
        )


def read_story(frames_file: Path) -> list[DemoEvent]:
    """Return the events in order of time."""
    frames = [json.loads(line) for line in frames_file.read_bytes().splitlines()]
    events: dict[tuple[int, str], DemoEvent] = {}
    for frame in frames:
        stamp_ns, labels = frame["stamp_ns"], {o["id"]: o["class"] for o in frame["objects"]}
        time_s = (stamp_ns - frames[0]["stamp_ns"]) / 1e9
        given = [(each["level"], each) for each in frame["warnings"]]
        for kind, each in (*given, *(("held back", each) for each in frame["held_back"])):
            track_id, ttc_s, reason = each["id"], each["ttc_s"], each["reason"]
            event = DemoEvent(stamp_ns, time_s, kind, track_id, labels[track_id], ttc_s, reason)
            events.setdefault((track_id, kind), event)
    return list(events.values())


def demo_scene(_: Generator) -> Scene:
    """A car waits to turn left. After the junction, somebody crosses from the right."""
    unbraked = Motion.of(10, *_SLOWING).at(np.array([MEETING_S]))
    meeting_m = unbraked.positions_m[0, 0] + VEHICLE.front_m
    walk = Motion.of(0, Leg(6, 2.8), Leg(6.5)).turned(math.pi / 2).through(meeting_m, 0, MEETING_S)
    turn = Motion.of(0, Leg(3, 3, 1 / 8), Leg(5, 0, 1 / 8), Leg(6.1)).through(58, 0.2)
    oncoming = Motion.of(10).turned(math.pi).through(74, 3.5)
    ride = Motion.of(3.5).turned(math.pi).through(meeting_m + 29, 4.6)
    parked = [Motion.of(0).turned(math.pi).through(meeting_m + x, 6.7) for x in (16, 48)]
    parked += [Motion.of(0).through(x, -3.4) for x in (22, 34)]
    # As on a real street, nobody has the size that the tracker assumes for the class.
    cast = (
        (Label.PERSON, (0.55, 0.52, 1.64), walk),
        (Label.CAR, (4.65, 1.82, 1.45), turn),  # Saloon
        (Label.CYCLIST, (1.85, 0.65, 1.8), ride),
        (Label.CAR, (4.45, 1.85, 1.66), parked[0]),  # SUV
        (Label.CAR, (4.25, 1.79, 1.46), parked[1]),  # Hatchback
        (Label.CAR, (3.6, 1.62, 1.48), parked[2]),  # City car
        (Label.CAR, (4.4, 1.8, 1.74), parked[3]),  # Small van
        (Label.CAR, (4.75, 1.83, 1.47), oncoming),  # Estate
    )
    actors = tuple(Actor(label, np.array(size_m), motion) for label, size_m, motion in cast)
    return _DemoScene(Motion.of(10, *_SLOWING, _LATE_BRAKING), actors)


def demo_glances(scene: Scene, vehicle: SimulatedVehicle, rng: Generator) -> Glances:
    """Return the scripted gaze. Its errors come from the pupil tracker, so none is added."""
    times_s = np.arange(1, scene.duration_s / GAZE_STEP_S) * GAZE_STEP_S
    angles, attended = np.zeros((len(times_s), 2)), np.zeros(len(times_s), np.int64)
    for start_s, index in _LOOKS:
        rows, actor = times_s >= start_s, scene.actors[index]
        middle_m = actor.motion.at(times_s[rows]).points(actor.size_m[None] * (0, 0, 0.6))
        seen_m = vehicle.in_base(times_s[rows], middle_m)[:, 0]
        angles[rows] = azimuth_elevation(seen_m - CAMERA.base_from_camera.translation)
        attended[rows] = index
    angles += _DRIFT_RAD * lasting_noise(rng, angles.shape, GAZE_STEP_S, 1.0, _DRIFT_S)
    pixels = CAMERA.pixels(np.array([unit_vector(*row) for row in angles.tolist()]))
    for start_s in _BLINKS_S:
        pixels[(times_s >= start_s) & (times_s < start_s + _BLINK_S)] = np.nan
    return Glances(times_s, pixels, attended, angles)


def replay_a_few_frames(awareness: AwarenessSettings) -> Summary:
    """Draw the frames into a bag and replay it, on the CPU and with the bundled detector."""
    drive = drive_through(demo_scene, 0, demo_glances)
    shots = islice(Film(drive, 0).road_shots(), _FRAMES)
    detector = DetectorSettings(model=str(BUNDLED / "demo.weights"), device="cpu")
    with TemporaryDirectory() as scratch:
        bag, out = Path(scratch, "bag"), Path(scratch, "out")
        write_drive_bag(drive, bag, shots)
        return replay(bag, out, Settings(detector=detector, awareness=awareness))


@dataclass(frozen=True, eq=False)
class _DemoScene(Scene):
    @property
    def duration_s(self) -> float:
        return _DURATION_S
