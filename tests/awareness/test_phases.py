import itertools
import json
import tracemalloc
from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.scene import INTRINSICS, Body, Scene, at, car_ahead, missed, seconds
from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.awareness.phase_maps import PHASES, PhaseMapper, PhaseMaps
from tests.cli.command import gaze_fusion, succeeds

SKY_PX, KERB_PX = (640.0, 200.0), (1000.0, 420.0)
TRAFFIC = Scene(Body(speed=10), (car_ahead(20, speed=10), car_ahead(15, speed=10, y=6)), 6)


def story(*steps):
    """Each step is its start, and a road user's index, a pixel, or None for a lost eye."""

    def gaze(scene, t):
        target = [target for start, target in steps if start <= t][-1]
        return scene.centre_px(target, t) if isinstance(target, int) else target

    return gaze


def lead(result):
    return min(result.objects, key=lambda user: abs(user.position_m[1]))


def phases_of(results):
    """Return each of the lead car's phases with the time at which it began."""
    runs = itertools.groupby((r for r in results if r.objects), lambda r: lead(r).phase)
    return [(phase, seconds(next(run))) for phase, run in runs]


def test_the_phases_begin_with_the_first_look_at_a_car_and_the_first_look_away():
    results = TRAFFIC.but(gaze=story((0, SKY_PX), (2, 0), (3, KERB_PX), (4, 0))).run()
    names, starts = zip(*phases_of(results), strict=True)
    assert names == PHASES
    assert starts[1:] == pytest.approx((2.15, 3.15), abs=0.1)
    assert {user.phase for user in results[-1].objects} == {"re-evaluating", "scanning"}


def test_a_look_at_the_next_car_ends_the_examining_of_this_one():
    results = TRAFFIC.but(gaze=story((0, 0), (3, 1))).run()
    assert lead(at(results, 2.9)).phase == "examining"
    assert lead(results[-1]).phase == "re-evaluating"
    assert {user.phase for user in results[-1].objects} == {"re-evaluating", "examining"}


def test_a_gaze_that_only_sweeps_over_a_car_examines_nothing():
    results = TRAFFIC.but(gaze=story((0, SKY_PX), (2.05, 0), (2.12, KERB_PX))).run()
    assert [phase for phase, _ in phases_of(results)] == ["scanning"]


def test_a_blink_changes_nothing_and_lost_gaze_only_hides_the_phase():
    results = TRAFFIC.but(gaze=story((0, 0), (2, None), (2.3, 0), (3, None), (4.5, 0))).run()
    assert [phase for phase, _ in phases_of(results)][-3:] == ["examining", None, "examining"]
    assert at(results, 2.2).objects[0].phase


def test_noise_at_the_edge_of_the_box_does_not_end_the_examining():
    def gaze(scene, t):
        _, top, right, bottom = scene.box(0, t)
        return right + (10 if t % 1 < 0.5 else 28), (top + bottom) / 2  # One sigma is 21 px.

    assert phases_of(TRAFFIC.but(gaze=gaze).run())[-1][0] == "examining"


def test_a_look_in_a_mirror_ends_the_examining():
    settings = settings_from({"gaze.regions": "mirror: -5, 5, 9, 14"})
    results = TRAFFIC.but(gaze=story((0, 0), (3, SKY_PX))).run(settings)
    assert at(results, 4).gaze.region == "mirror"
    assert lead(at(results, 4)).phase == "re-evaluating"


def test_a_car_keeps_its_phase_for_long_and_while_it_is_hidden():
    car = car_ahead(20, speed=10, score=missed(9.2, 10.7))
    results = Scene(Body(speed=10), (car,), 22, gaze=story((0, 0), (2, SKY_PX))).run()
    assert phases_of(results)[-1] == ("re-evaluating", pytest.approx(2.15, abs=0.1))


@pytest.fixture(scope="module")
def looks():
    steps = (0, SKY_PX), (2, 0), (3, KERB_PX), (3.5, None), (4.5, (-50.0, 300.0)), (5, 0)
    return TRAFFIC.but(gaze=story(*steps)).run()


def mapped(results, road_user=None):
    mapper = PhaseMapper(road_user)
    for result in results:
        mapper.add(INTRINSICS, result)
    return mapper.maps()


def seconds_near(maps, phase, pixel):
    x, y = (round(value / 8) for value in pixel)
    return maps.heat(phase)[y - 8 : y + 9, x - 8 : x + 9].sum()


def test_each_map_holds_the_duration_of_its_looks_where_they_rested(looks):
    maps, car_px = mapped(looks), TRAFFIC.centre_px(0, 0)
    got = [[seconds_near(maps, p, at_px) for at_px in (SKY_PX, car_px, KERB_PX)] for p in PHASES]
    assert np.array(got) == pytest.approx(np.array([[2, 0, 0.5], [0, 1, 0], [0, 1, 0]]), abs=0.15)
    assert got[0][1] < 0.01  # The start of a look at the car is not left under scanning.
    assert [maps.heat(p).sum() for p in PHASES] == pytest.approx([maps.seconds(p) for p in PHASES])
    assert maps.sigma_px == pytest.approx(21, abs=0.5)


def test_one_road_users_maps_count_later_looks_elsewhere_as_re_evaluating(looks):
    maps = mapped(looks, lead(looks[-1]).id)
    assert seconds_near(maps, "re-evaluating", KERB_PX) == pytest.approx(0.5, abs=0.15)
    assert seconds_near(maps, "scanning", KERB_PX) == seconds_near(maps, "examining", KERB_PX) == 0


def test_the_maps_memory_does_not_grow_with_the_drive(looks):
    mapper, sizes = PhaseMapper(), []
    tracemalloc.start()
    for lap in range(60):
        for result in looks:
            mapper.add(INTRINSICS, replace(result, stamp_ns=result.stamp_ns + lap * 6_100_000_000))
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[-1] - sizes[5] < 10_000


def test_a_replay_writes_the_maps_and_draws_them_on_request(tmp_path):
    entries, out = build.approach(looks_at_it=True), tmp_path / "out"
    succeeds("replay", build.write_bag(tmp_path / "bag", entries), "--out", out, "--heat-maps")
    maps = PhaseMaps.model_validate_json((out / "attention.json").read_bytes())
    assert maps.seconds("examining") > 3.5
    brightness = cv2.imread(str(out / "attention.png")).sum(axis=2).reshape(3, 360, 640)[:, 50:]
    row, column = np.unravel_index(brightness[1].argmax(), (310, 640))
    assert (column, row + 50) == pytest.approx((320, 190), abs=15)
    assert json.loads((out / "summary.json").read_text())["eyes_off_road"]["on_road_s"] == 4.3

    blind = build.write_bag(tmp_path / "blind", [e for e in entries if e[0] != "/gaze"])
    said = gaze_fusion("replay", blind, "--out", out, "--heat-maps", "--force").stderr
    assert "no heat maps" in said
    assert not list(out.glob("attention.*"))
    assert json.loads((out / "summary.json").read_text())["eyes_off_road"] is None
