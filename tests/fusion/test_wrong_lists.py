import math
import warnings
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.fixtures.scene import Body, Scene, at, person, play, seconds, stamp, yawed
from benchmarks.fixtures.sources import stream_of
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.formats.frames_jsonl import frame_line
from gaze_fusion_ros.pipeline import Pipeline
from gaze_fusion_ros.samples import ObjectList
from tests.fusion.test_lists import LIDAR, STREET, TRACKER, drive, warned
from tests.hazards.test_warnings import STOPPED_CAR, first

ROADSIDE = Body(30, -3.4), Body(42, -3.4), Body(55, -3.4), person(50, 6), Body(66, -3.4)
STOPPED_IN_A_STREET = STOPPED_CAR.but(others=(*STOPPED_CAR.others, *ROADSIDE), duration=4.6)


def moved(matrix=((1, 0, 0), (0, 1, 0), (0, 0, 1)), by=(0, 0, 0)):
    return lambda found, _t: replace(found, positions_m=found.positions_m @ matrix + by)


def frozen_after(start_s):
    kept = []

    def spoil(found, t):
        kept[:] = [found] if t <= start_s else kept
        return replace(kept[0], stamp_ns=found.stamp_ns)

    return spoil


FAULTS = {
    "mirrored": (moved(np.diag([1, -1, 1])), "contradicted"),
    "turned": (moved(yawed(math.pi / 2)), "contradicted"),
    "shifted into our lane": (moved(by=(0, 3, 0)), "contradicted"),
    "too far": (moved(by=(7, 0, 0)), "contradicted"),
    "frozen": (frozen_after(1.0), "frozen"),
    "another clock": (lambda found, t: replace(found, stamp_ns=stamp(t + 37)), "unsynchronised"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_wrong_list_is_named_and_no_worse_than_none(fault):
    spoil, state = FAULTS[fault]
    results = drive(STOPPED_IN_A_STREET, replace(TRACKER, spoil=spoil))
    alone = STOPPED_IN_A_STREET.run()
    assert results[-1].status.sources == (("objects", state),)
    assert any("objects input" in sentence for sentence in results[-1].input_faults)
    assert first(results, "alert") <= first(alone, "alert") + 0.01
    assert len({w.id for w in warned(results)}) == 1
    assert len(results[-1].objects) == len(alone[-1].objects)


@pytest.mark.parametrize("offset_m", [3, 6])
def test_a_list_that_has_the_only_car_too_far_does_not_delay_the_alert(offset_m):
    results = drive(STOPPED_CAR, replace(LIDAR, spoil=moved(by=(offset_m, 0, 0))))
    assert first(results, "alert") <= first(STOPPED_CAR.run(), "alert")


@pytest.mark.parametrize(
    ("offset_m", "words"), [(3, ["m further ahead"]), (-3, ["m further back"]), (-1, [])]
)
def test_a_list_that_is_offset_along_the_view_gets_advice_and_still_warns(offset_m, words):
    cars = [Body(16 + 14 * n, 3.5 * (-1) ** n) for n in range(6)]
    scene = Scene(Body(speed=12), (*cars, person(62, 0, score=lambda _: 0)))
    last = drive(scene, replace(LIDAR, spoil=moved(by=(offset_m, 0, 0))))[-1]
    assert all(each in told for each, told in zip(words, last.input_faults, strict=True))
    assert [warning.level for warning in last.warnings] == ["alert"]


def test_a_ghost_in_front_does_not_shield_the_car_that_the_camera_sees():
    ghost = Body(20, 0, speed=12, score=lambda _: 0)
    results = drive(STOPPED_CAR.but(others=(*STOPPED_CAR.others, ghost)), LIDAR)
    assert first(results, "alert") <= first(STOPPED_CAR.run(), "alert") + 0.11


def test_a_list_that_agrees_again_is_taken_back():
    def spoil(found, t):
        return moved(np.diag([1, -1, 1]))(found, t) if t < 1.5 else found

    scene = STREET.but(ego=Body(), others=(Body(20, -3.5), person(15, 6)), duration=8)
    results = drive(scene, replace(LIDAR, spoil=spoil))
    assert [at(results, t).status.sources[0][1] for t in (1.4, 4, 8)] == [
        *["contradicted"] * 2,
        "ok",
    ]


def test_exact_repeats_are_sound_where_nothing_moves():
    scene = STREET.but(ego=Body(), others=(Body(20, -3.5),), duration=1.5)
    last = drive(scene, replace(LIDAR, noise_m=0, missed=0), camera_until_s=0)[-1]
    assert (last.status.sources, len(last.objects)) == ((("objects", "ok"),), 1)


def test_a_list_on_another_clock_does_not_stand_in_for_the_camera():
    late = replace(LIDAR, spoil=FAULTS["another clock"][0])
    assert seconds(drive(STREET, late, camera_until_s=1)[-1]) < 1


@pytest.mark.parametrize("seed", range(3))
def test_absurd_numbers_in_a_list_reach_no_result(seed):
    rng, pipeline = np.random.default_rng(seed), Pipeline(Settings())
    absurd = [math.nan, math.inf, -math.inf, 1e308, -1e308, 0, -1, 1e-300, 999]
    names = "scores positions_m position_covariances sizes_m headings_rad velocities_mps"

    def spoil(found, _t):
        for name in names.split():
            column = getattr(found, name)
            column[...] = np.where(rng.random(column.shape) < 0.2, rng.choice(absurd), column)
        return replace(found, labels=rng.integers(-3, 12, len(found)))

    stream = stream_of(STREET, replace(TRACKER, spoil=spoil), camera_until_s=1.5)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        results = play(stream, pipeline)
    for user in (user for result in results for user in result.objects):
        assert np.isfinite([*user.path.flat, *user.size_m, user.score, user.heading_rad]).all()
        assert np.linalg.eigvalsh(user.covariance).min() > 0
    assert all(map(frame_line, results))
    assert pipeline.skipped["unusable object"]


def test_only_the_nearest_of_too_many_objects_are_taken_and_a_ragged_list_is_refused():
    places_m, pipeline = (
        np.random.default_rng(0).uniform(-500, 500, (3000, 3)),
        Pipeline(Settings()),
    )
    unknown = [np.full((3000, *shape), math.nan) for shape in [(2, 2), (3,), (), (2,)]]
    found = ObjectList(
        stamp(0), "objects", (None,) * 3000, np.full(3000, 3), np.ones(3000), places_m, *unknown
    )
    (result,) = play([replace(found, uuids=()), found], pipeline)
    ranges_m = sorted(np.hypot(*user.position_m) for user in result.objects)
    assert ranges_m == pytest.approx(np.sort(np.hypot(*places_m.T[:2]))[:1000])
    assert pipeline.skipped == {
        "absurd numbers in ObjectList": 1,
        "object beyond the nearest 1000 of a list": 2000,
    }
