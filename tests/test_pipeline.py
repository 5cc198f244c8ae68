import pickle
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.fixtures.scene import (
    CAMERA,
    Body,
    Scene,
    car_ahead,
    detections,
    person,
    play,
    seconds,
    stamp,
    watching,
)
from gaze_fusion_ros.config import Settings, WarningSettings
from gaze_fusion_ros.pipeline import Pipeline
from gaze_fusion_ros.samples import Frame, GazePoint, GnssFix, Twist

SCENE = Scene(Body(speed=10), (car_ahead(35), person(30, 5)), duration=2, gaze=watching(0, 0.3))
STREAM = SCENE.stream()


def numbers(results):
    return [
        (
            r.stamp_ns,
            r.status,
            r.warnings,
            [(o.id, o.path.tolist(), o.awareness) for o in r.objects],
        )
        for r in results
    ]


def shifted(stream, kinds, offset_s):
    offset_ns = round(offset_s * 1e9)
    return [
        replace(s, stamp_ns=s.stamp_ns + offset_ns) if isinstance(s, kinds) else s for s in stream
    ]


def test_samples_that_arrive_early_or_shuffled_change_nothing():
    rng = np.random.default_rng(0)
    arrival = [seconds(s) - (0 if isinstance(s, Frame) else rng.uniform(0.01, 0.4)) for s in STREAM]
    assert numbers(play(STREAM[i] for i in np.argsort(arrival))) == numbers(play(STREAM))


def test_samples_that_arrive_a_frame_late_are_still_used():
    last = play(sorted(STREAM, key=lambda s: seconds(s) + 0.12 * (not isinstance(s, Frame))))[-1]
    assert (last.status.gaze, last.status.ego) == ("ok", "ok")
    assert last.objects[0].awareness >= 0.5
    assert last.objects[0].position_m == pytest.approx(SCENE.position(0, 2), abs=1.5)


def test_a_repeated_or_late_frame_is_skipped_and_counted():
    pipeline, frames = Pipeline(Settings()), [s for s in STREAM if isinstance(s, Frame)]
    play(STREAM, pipeline)
    assert [pipeline.process(frames[-1]), pipeline.process(frames[-3])] == [None, None]
    assert (pipeline.skipped, pipeline.resets) == (
        {"repeated frame": 1, "frame out of order": 1},
        0,
    )


@pytest.mark.parametrize("offset_s", [0, 3600], ids=["a bag that loops", "a clock that steps"])
def test_a_jump_in_time_starts_afresh_with_new_ids(offset_s):
    pipeline = Pipeline(Settings())
    once, again = play(STREAM, pipeline), play(shifted(STREAM, object, offset_s), pipeline)
    assert pipeline.resets == 1
    for a, b in zip(once, again, strict=True):
        assert [o.path.tolist() for o in a.objects] == [o.path.tolist() for o in b.objects]
        assert [o.id + 2 for o in a.objects] == [o.id for o in b.objects]


@pytest.mark.parametrize("offset_s", [-1e9, -1, 18])
@pytest.mark.parametrize(("kind", "name"), [(GazePoint, "gaze"), (Twist, "ego"), (GnssFix, "ego")])
def test_an_input_on_another_clock_is_reported_and_not_used(kind, name, offset_s):
    pipeline = Pipeline(Settings())
    stream = SCENE.but(inputs=("fix",)).stream() if kind is GnssFix else STREAM
    results = play(shifted(stream, kind, offset_s), pipeline)
    assert {getattr(result.status, name) for result in results[1:]} == {"unsynchronised"}
    assert all(getattr(result, name) is None for result in results)
    assert pipeline.skipped.total() == sum(isinstance(s, kind) for s in stream)


def test_samples_do_not_pile_up_while_the_camera_is_silent():
    pipeline = Pipeline(Settings())
    for i in range(20_000):
        pipeline.add(GazePoint(stamp(i / 500), (640, 360 + i % 2)))
    assert pipeline.skipped["gaze with no frame near it"] > 5000
    assert pipeline.process(Frame(stamp(40), CAMERA, detections())).status.gaze == "ok"


def test_memory_does_not_grow_as_road_users_come_and_go(monkeypatch):
    monkeypatch.setattr("gaze_fusion_ros.ego.passed_cars._KEPT_CARS", 3)
    pipeline, sizes = Pipeline(Settings()), []
    for lap in range(12):
        play(shifted(STREAM, object, 2.1 * lap), pipeline)
        sizes.append(len(pickle.dumps(pipeline)))
    assert pipeline.resets == 0
    assert max(sizes[8:]) < 1.1 * max(sizes[:6])


def test_gaze_blind_warns_exactly_as_without_gaze_and_still_logs_awareness():
    scene = Scene(Body(speed=10), (car_ahead(45),), gaze=watching(0, 0.3))
    blind = scene.run(Settings(warnings=WarningSettings(mode="gaze-blind")))
    gazeless = play(s for s in scene.stream() if not isinstance(s, GazePoint))
    assert [r.warnings for r in blind] == [r.warnings for r in gazeless]
    assert [r.warnings for r in blind] != [r.warnings for r in scene.run()]
    assert blind[-1].objects[0].position_m.tolist() == gazeless[-1].objects[0].position_m.tolist()
    assert blind[-1].objects[0].awareness >= 0.5
