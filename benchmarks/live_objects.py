"""A simulated street of road users, as Autoware's tracker would list them."""

import math
from pathlib import Path

import numpy as np

from benchmarks.fixtures import bag_builder as build

OBJECTS = "/perception/object_recognition/tracking/objects"
RATE_HZ = 20
_SPEED_MPS, _STREET_M = 10.0, 200.0
# Each row's class, size, offset to the left, speed and number in a hundred.
_CAR, _PERSON = ("car", (4.4, 1.8, 1.5)), ("pedestrian", (0.6, 0.6, 1.7))
_ROWS = [
    (*_CAR, 3.5, 12.0, 14),
    (*_CAR, 7.0, -11.0, 15),
    (*_CAR, -3.2, 0.0, 30),
    (*_PERSON, -6.0, 1.3, 20),
    (*_PERSON, 10.5, -1.3, 20),
]


def write_street(folder: Path, duration_s: int, road_users: int = 100) -> Path:
    """Write the lists in the map frame and 80 ms late, with /tf, odometry and gaze at 50 Hz."""
    random, entries = np.random.default_rng(0), []
    for tick in range(100 * duration_s):
        time_s = 1 + tick / 100
        if tick % 2 == 0:
            place, aside = (_SPEED_MPS * time_s, 0, 0), 0.5 * math.sin(time_s)
            entries += [
                ("/tf", build.tf(time_s, "map", "base_link", place)),
                ("/odometry", build.odometry(time_s, place, linear=(_SPEED_MPS, 0, 0))),
                ("/gaze", build.gaze_sample(time_s, (1.5, 0.4, 1.2), (1, aside, 0))),
            ]
        if tick % 5 == 0 and tick >= 10:
            seen_s = time_s - 0.08
            things = _things(seen_s, road_users, random)
            entries.append((OBJECTS, build.tracked_objects(seen_s, things, "map")))
    return build.write_bag(folder, entries)


def _things(time_s: float, road_users: int, random: np.random.Generator) -> list[build.Thing]:
    """The car ahead keeps braking and pulling away. Whoever falls behind comes again as another."""
    ego_m, phase = _SPEED_MPS * time_s, time_s / 2
    lead_mps = _SPEED_MPS + 7 * math.cos(phase)
    things = [build.Thing(ego_m + 24 + 14 * math.sin(phase), 0, velocity=(lead_mps, 0))]
    street_m = _STREET_M * max(1, road_users / 100)
    for label, size, left_m, speed_mps, per_hundred in _ROWS:
        count = per_hundred * road_users // 100
        for number in range(count):
            lap, ahead_m = divmod(street_m * number / count + speed_mps * time_s - ego_m, street_m)
            x_m, y_m = random.normal((ego_m + ahead_m - 60, left_m), 0.15)
            things.append(
                build.Thing(
                    *(x_m, y_m, size[2] / 2, label, (speed_mps, 0), 180 * (speed_mps < 0), size),
                    id=1000 * (int(lap) + 100) + len(things),
                )
            )
    return things
