"""Glances are timed from the gaze's samples, whatever the camera's rate."""

import csv
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.fixtures.scene import (
    DASHBOARD_PX,
    Body,
    Scene,
    car_ahead,
    distracted,
    person,
    play,
    seconds,
    watching,
    without,
)
from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.samples import GazePoint
from gaze_fusion_ros.study.tables import read_glances, study_tables

STREET = Scene(Body(speed=8), (person(45, -7), Body(55, 6)), duration=4.0)
MIRROR = settings_from({"gaze.regions": "mirror: 28, 38, -4, 4"})
PLACES = {"road": (640, 350), "mirror": (120, 360), "off_road": DASHBOARD_PX}
SCRIPT = (
    (0.0, "road"),
    (0.73, 0),
    (0.96, "road"),
    (1.37, "mirror"),
    (1.82, 1),
    (2.44, 0),
    (3.01, "off_road"),
    (3.58, "road"),
)


def scripted(scene, t, deg_per_s=500):
    def pixel(target):
        return np.array(PLACES.get(target) or scene.centre_px(target, t), float)

    index = max(n for n, (start_s, _) in enumerate(SCRIPT) if start_s <= t)
    origin, target = pixel(SCRIPT[max(index - 1, 0)][1]), pixel(SCRIPT[index][1])
    flight_s = 0.02 + np.degrees(np.linalg.norm(target - origin) / 800) / deg_per_s
    return (
        origin
        + (target - origin) * (1 - np.cos(np.pi * min((t - SCRIPT[index][0]) / flight_s, 1))) / 2
    )


@pytest.fixture
def tables(tmp_path):
    def of(results):
        with study_tables(tmp_path, "drive") as add:
            for result in results:
                add(result)
        lines = (tmp_path / "road_users.csv").read_text().splitlines()
        return list(read_glances(tmp_path)), list(csv.DictReader(lines))

    return of


@pytest.mark.parametrize(
    ("frame_hz", "gaze_hz"), [(10, 30), (10, 60), (10, 200), (5, 50), (30, 60)]
)
def test_counts_are_exact_and_times_within_50_ms(tables, frame_hz, gaze_hz):
    glances, _ = tables(STREET.but(gaze=scripted, frame_hz=frame_hz, gaze_hz=gaze_hz).run(MIRROR))
    named = [target if target in PLACES else "road_user" for _, target in SCRIPT]
    assert [row.region or row.target for row in glances] == named
    starts_s = [start_s for start_s, _ in SCRIPT]
    assert [row.start_s for row in glances] == pytest.approx(starts_s, abs=0.05)
    durations_s = np.diff([*starts_s, STREET.duration])
    assert [row.duration_s for row in glances] == pytest.approx(durations_s, abs=0.05)


@pytest.mark.parametrize(("jitter_px", "deg_per_s"), [(7, 500), (0, 200)])
def test_a_noisy_tracker_or_a_slow_shift_of_the_gaze_moves_no_start(tables, jitter_px, deg_per_s):
    rng = np.random.default_rng(0)

    def gaze(scene, t):
        return scripted(scene, t, deg_per_s) + rng.normal(0, jitter_px, 2)

    glances, _ = tables(STREET.but(gaze=gaze, gaze_hz=200).run(MIRROR))
    assert [row.start_s for row in glances] == pytest.approx([s for s, _ in SCRIPT], abs=0.05)


def test_jitter_on_the_edge_of_a_region_makes_no_glances(tables):
    edge_px = 640 - 800 * np.tan(np.radians(25)), 360
    glances, _ = tables(STREET.but(gaze=lambda *_: edge_px, others=()).run(MIRROR))
    assert len(glances) == 1


def test_lost_gaze_belongs_to_no_glance(tables):
    stream = without(STREET.but(gaze=distracted).stream(), GazePoint, 1.23, 1.87)
    (before, after), _ = tables(play(stream))
    assert before.ending == "lost"
    assert (before.duration_s, after.start_s) == pytest.approx((1.23, 1.87), abs=0.05)


def test_every_road_user_has_a_row_whether_looked_at_or_not(tables):
    scene = Scene(Body(speed=10), (car_ahead(50), person(50, -8)), gaze=watching(1, 1.53, 2.21))
    glances, rows = tables(scene.run())
    car, walker = sorted(rows, key=lambda row: row["road_user_class"])
    cells = "looked", "glances", "dwell_s", "time_to_first_look_s"
    assert [car[name] for name in cells] == ["0", "0", "0.000", ""]
    assert float(car["least_range_m"]) == pytest.approx(scene.position(0, 4)[0], abs=1.5)
    assert float(car["least_ttc_s"]) == pytest.approx(1.0, abs=0.3)
    assert (walker["looked"], walker["glances"], walker["least_ttc_s"]) == ("1", "1", "")
    waited_s = 1.53 - float(walker["start_s"])
    assert float(walker["time_to_first_look_s"]) == pytest.approx(waited_s, abs=0.05)
    assert float(walker["dwell_s"]) == glances[1].dwell_s == pytest.approx(0.68, abs=0.05)


@pytest.mark.parametrize(("followed_from_s", "looked"), [(9, "0"), (2.5, "1")])
def test_someone_who_walks_through_a_resting_gaze_is_looked_at_only_if_it_follows(
    tables, followed_from_s, looked
):
    def gaze(scene, t):
        return scene.centre_px(0, 2.5 if t < followed_from_s else t)

    scene = Scene(Body(), (person(16, -3.5, speed=1.4, heading=np.pi / 2),), gaze=gaze)
    _, (row,) = tables(scene.run())
    assert row["looked"] == looked


def test_a_loss_just_longer_than_a_blink_may_hide_a_look(tables):
    stream = without(STREET.but(gaze=distracted).stream(), GazePoint, 1.0, 1.65)
    assert {(row["looked"], row["dwell_s"]) for row in tables(play(stream))[1]} == {("", "")}


def test_a_road_user_is_written_and_forgotten_while_the_drive_goes_on(tmp_path):
    result = STREET.but(duration=1.0).run()[-1]
    with study_tables(tmp_path, "drive") as add:
        for n in range(1000):
            user = replace(result.objects[0], id=n)
            add(replace(result, stamp_ns=result.stamp_ns + n * 10**9, objects=(user,)))
        assert len((tmp_path / "road_users.csv").read_text().splitlines()) > 800
    assert len((tmp_path / "road_users.csv").read_text().splitlines()) == 1001


def test_a_jump_in_time_ends_the_glance(tables):
    stream = STREET.but(gaze=distracted, duration=2.0).stream()
    first, second = tables(play(stream + [s for s in stream if seconds(s) <= 1]))[0]
    assert (first.ending, second.ending) == ("lost", "end")
    assert second.start_s >= first.start_s + first.duration_s


def test_a_table_of_version_1_opens_and_a_spoilt_one_is_refused(tmp_path):
    text = (
        "format_version,bag,start_stamp_ns,start_stamp_s,start_s,duration_s,dwell_s,ending,target,"
        "region,road_user,road_user_class,range_m,ttc_s,azimuth_deg,elevation_deg,speed_mps\n"
        "1,drive,5,0.000,0.100,1.200,1.000,moved,region,'-left,,,,,40.000,-3.000,\n"
    )
    (tmp_path / "glances.csv").write_text(text)
    (row,) = read_glances(tmp_path)
    assert (row.region, row.duration_s, row.speed_mps) == ("-left", 1.2, None)
    (tmp_path / "glances.csv").write_text(text.replace("1.200", "long"))
    with pytest.raises(GazeFusionError, match="Line 2"):
        list(read_glances(tmp_path))
