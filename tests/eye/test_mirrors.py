"""Looks into mirrors and over the shoulder, with a list, a dashboard tracker and no camera."""

import csv
import math
from dataclasses import dataclass

import numpy as np
import pytest

from benchmarks.fixtures.scene import Body, Scene, at, person, play, seconds, stamp
from benchmarks.fixtures.sources import EYES_M, DashboardTracker, Lister, stream_of, uuid_of
from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.geometry.angles import unit_vector
from gaze_fusion_ros.pipeline import Pipeline
from gaze_fusion_ros.samples import GazeRay, Label
from gaze_fusion_ros.study.tables import read_glances, study_tables

REGIONS = (
    "left mirror: 38, 52, -14, -6; right mirror: -66, -56, -12, -6; "
    "rear-view mirror: -40, -24, 8, 14; radio: -40, -24, -34, -24"
)
LEFT, RIGHT, REAR, RADIO, AHEAD = (45, -10), (-61, -9), (-32, 11), (-32, -29), (0, 0)
LIDAR = Lister(is_tracked=True, missed=0)


@dataclass(frozen=True)
class Look:
    """A driver who looks ahead, but once in this direction."""

    direction_deg: tuple
    start_s: float = 1.0
    length_s: float = 0.7
    noise: float = 0.003

    def arrivals(self, scene):
        rng, rays = np.random.default_rng(0), []
        for t in np.arange(0, scene.duration, 1 / 60):
            is_away = 0 <= t - self.start_s < self.length_s
            direction = unit_vector(*np.radians(self.direction_deg if is_away else AHEAD))
            direction += rng.normal(0, self.noise if is_away else 0.003, 3)
            rays.append(GazeRay(stamp(t), direction, origin_m=EYES_M))
        return [(ray.stamp_ns, ray) for ray in rays]


def abreast(x, y, **more):
    return Body(x, y, speed=15, **more)


def drive(others, gaze, duration=2.4, speed=15, **settings):
    stream = stream_of(Scene(Body(speed=speed), others, duration), LIDAR, gaze, camera_until_s=0)
    return play(stream, Pipeline(settings_from({"gaze.regions": REGIONS, **settings})))


def user(results, t, index=0):
    return next(each for each in at(results, t).objects if each.uuid == uuid_of(index))


def noticed(results, names, t=2.2):
    return {name for n, name in enumerate(names) if user(results, t, n).noticing == "noticed"}


TRAFFIC = {
    "left lane": abreast(-12, 3.5),
    "right lane": abreast(-12, -3.5),
    "left blind spot": abreast(-1.5, 3.5),
    "following": abreast(-20, 0),
    "behind that": abreast(-45, 0),
    "far left lane": abreast(-14, 10.5),
    "ahead on the left": abreast(12, 10),
}


@pytest.mark.parametrize("method", ["classifier", "fixation_rule"])
@pytest.mark.parametrize(
    ("direction", "expected"),
    [(LEFT, {"left lane"}), (RIGHT, {"right lane"}), (REAR, {"following"}), (RADIO, set())],
)
def test_a_look_counts_for_what_that_mirror_shows(direction, expected, method):
    results = drive(tuple(TRAFFIC.values()), Look(direction), **{"awareness.method": method})
    assert not noticed(results, TRAFFIC, 0.9)
    assert noticed(results, TRAFFIC) == expected


@pytest.mark.parametrize(
    "look",
    [Look(LEFT, length_s=0.2), Look((45, -4)), Look(LEFT, noise=0, length_s=0.45)],
    ids=["too short", "just above it", "a frozen tracker"],
)
def test_a_doubtful_look_counts_for_nothing(look):
    assert not noticed(drive((TRAFFIC["left lane"],), look), ["car"])


def test_a_truck_shows_over_a_car_and_a_speck_in_the_distance_does_not_count():
    truck = abreast(-40, 0, label=Label.TRUCK, size=(8, 2.5, 3.4))
    assert noticed(drive((abreast(-20, 0), truck), Look(REAR)), ["car", "truck"]) == {
        "car",
        "truck",
    }
    assert not noticed(drive((abreast(-90, 0),), Look(REAR)), ["car"])


def test_a_look_goes_through_the_phases_and_fades():
    results = drive((TRAFFIC["left lane"],), Look(LEFT), duration=8)
    phases = [user(results, t).phase for t in (0.9, 1.6, 2.4)]
    assert phases == ["scanning", "examining", "re-evaluating"]
    assert user(results, 4).awareness > 0.5 > user(results, 7.5).awareness


def test_a_car_that_comes_into_the_field_after_the_look_was_not_seen():
    falling_back = Body(-1, 3.5, speed=12)
    assert not noticed(drive((falling_back,), Look(LEFT, 0.3), duration=4), ["car"], 4)
    assert noticed(drive((falling_back,), Look(LEFT, 3.2), duration=4), ["car"], 4)


def test_a_vehicles_own_wide_mirror_shows_the_blind_spot():
    wide = {"gaze.mirrors": "left mirror: 2.1, 1.0, 135, 180"}
    assert noticed(drive((TRAFFIC["left blind spot"],), Look(LEFT), **wide), ["car"])


def test_the_tables_count_the_glance_for_those_in_the_mirror(tmp_path):
    results = drive((TRAFFIC["left lane"], TRAFFIC["right lane"]), Look(LEFT))
    with study_tables(tmp_path, "drive") as add:
        for result in results:
            add(result)
    left, right = (str(user(results, 2, index).id) for index in range(2))
    (glance,) = (row for row in read_glances(tmp_path) if row.region)
    assert (glance.region, glance.in_mirror) == ("left mirror", left)
    with (tmp_path / "road_users.csv").open() as file:
        rows = {row["road_user"]: row for row in csv.DictReader(file)}
    assert (rows[left]["glances"], rows[right]["glances"]) == ("1", "0")
    assert float(rows[left]["dwell_s"]) == pytest.approx(0.65, abs=0.1)


@pytest.mark.parametrize("side", [1, -1])
def test_eyes_follow_someone_who_walks_across_straight_behind(side):
    walker = person(-8, EYES_M[1] + 2.2 * side, speed=1.4, heading=-side * math.pi / 2)
    gaze = DashboardTracker(lambda t: 0 if t > 0.6 else None)
    results = drive((walker, person(-6, 7)), gaze, duration=3, speed=0)
    following = [result for result in results if seconds(result) > 1.2]
    assert {np.sign(result.gaze.direction_deg[0]) for result in following} == {1, -1}
    assert max(abs(result.gaze.direction_deg[0]) for result in following) <= 180
    assert "saccade" not in {result.gaze.event for result in following}
    assert {user(results, seconds(result)).phase for result in following} == {"examining"}
    assert len({(each.road_user, each.start_ns) for r in following for each in r.glances}) == 1
    assert results[-1].glances[-1].road_user == user(results, 3).id
    assert noticed(results, ["walker", "other"], 3) == {"walker"}
