import math

import pytest

from benchmarks.fixtures.scene import (
    DASHBOARD_PX,
    FOCAL_PX,
    Body,
    Scene,
    at,
    car_ahead,
    play,
    seconds,
    without,
)
from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.awareness.eyes_off_road import OffRoadTally
from gaze_fusion_ros.formats.frames_jsonl import frame_record
from gaze_fusion_ros.samples import Frame
from tests.awareness.test_phases import story

ROAD_PX, LAP_PX, MIRROR_PX = (640.0, 370.0), (640.0, 900.0), (800.0, 220.0)
CRUISE = Scene(Body(speed=15), duration=7, gaze_hz=30)


def left_px(degrees):
    return 640 - FOCAL_PX * math.tan(math.radians(degrees)), 370.0


def distracted_s(results, kind):
    return [seconds(r) for r in results if r.gaze and r.gaze.off_road.distraction == kind]


def totals(results):
    tally = OffRoadTally()
    for result in results:
        tally.add(result)
    return tally.totals()


def test_one_look_away_is_distraction_from_three_seconds_until_the_eyes_return():
    results = CRUISE.but(gaze=story((0, ROAD_PX), (1.05, DASHBOARD_PX), (5.05, ROAD_PX))).run()
    times_s = distracted_s(results, "long")
    assert (times_s[0], times_s[-1]) == pytest.approx((4.05, 5.05), abs=0.1)
    assert frame_record(at(results, 4.5))["gaze"]["off_road"] == {
        "now": True,
        "look_s": 3.5,
        "in_30_s": 3.5,
        "distraction": "long",
    }
    got = totals(results)
    assert (got.on_road_s, got.off_road_s, got.long_looks, got.longest_look_s) == (3, 4, 1, 4)


@pytest.mark.parametrize(("every_s", "first_s"), [(4, [18.0]), (8, [])])
def test_short_looks_are_distraction_once_they_fill_ten_of_thirty_seconds(every_s, first_s):
    def gaze(_, t):
        return DASHBOARD_PX if 0.05 <= t % every_s < 2.05 and t < 6 * every_s else ROAD_PX

    results = CRUISE.but(gaze=gaze, duration=45).run()
    assert distracted_s(results, "repeated")[:1] == pytest.approx(first_s, abs=0.15)
    assert not distracted_s(results, "long")
    assert results[-1].gaze.off_road.distraction is None
    assert totals(results).off_road_s == pytest.approx(12, abs=0.15)


def test_a_blink_neither_ends_a_look_away_nor_adds_to_it():
    results = CRUISE.but(gaze=story((0, DASHBOARD_PX), (2.05, None), (2.35, DASHBOARD_PX))).run()
    assert at(results, 2.2).gaze.off_road.now is None
    assert distracted_s(results, "long")[0] == pytest.approx(3.3, abs=0.05)


def test_lost_gaze_is_neither_on_nor_off_the_road():
    results = CRUISE.but(gaze=story((0, DASHBOARD_PX), (2.05, None), (5.05, DASHBOARD_PX))).run()
    got = totals(results)
    assert (got.on_road_s, got.off_road_s, got.unknown_s, got.distracted_s) == (0, 4, 3, 0)
    assert results[-1].gaze.off_road.in_30_s == pytest.approx(4)


def test_a_gap_in_the_frames_is_not_counted():
    stream = without(CRUISE.but(gaze=story((0, DASHBOARD_PX))).stream(), Frame, 2.05, 4.95)
    assert totals(play(stream)).longest_look_s == 2


def test_a_mirror_in_front_of_the_road_is_off_it_and_totalled_apart():
    scene = CRUISE.but(gaze=story((0, ROAD_PX), (2.05, MIRROR_PX), (3.05, ROAD_PX)))
    got = totals(scene.run(settings_from({"gaze.regions": "rear: -15, -8, 8, 12"})))
    assert (got.off_road_s, got.regions_s, got.distracted_s) == (1, {"rear": 1}, 0)
    assert totals(scene.run()).off_road_s == 0


@pytest.mark.parametrize(
    ("ego", "pixel", "is_off"),
    [
        (Body(speed=15), left_px(35), True),
        (Body(speed=10, curvature=1 / 40), left_px(35), False),
        (Body(speed=10, curvature=1 / 40), left_px(-35), True),
        (Body(speed=10, curvature=-1 / 40), left_px(-35), False),
        (Body(), left_px(70), False),
        (Body(), LAP_PX, True),
    ],
    ids=["straight", "into a bend", "out of it", "right bend", "cross traffic", "phone at a light"],
)
def test_the_road_is_where_the_vehicle_is_going(ego, pixel, is_off):
    results = Scene(ego, duration=1, gaze=story((0, pixel))).run()
    assert results[-1].gaze.off_road.now is is_off


def test_watching_a_car_far_to_the_side_is_on_the_road():
    scene = Scene(Body(speed=15), (car_ahead(10, speed=15, y=8),), 2, gaze=story((0, 0)))
    gaze = scene.run()[-1].gaze
    assert gaze.direction_deg[0] > 25
    assert gaze.off_road.now is False
