import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks.fixtures.scene import (
    CAMERA,
    Body,
    Scene,
    at,
    car_ahead,
    detections,
    distracted,
    on_bend,
    person,
    stamp,
    watching,
)
from gaze_fusion_ros.awareness.features import NAMES, FeatureWindow, contrast_levels, shows_green
from gaze_fusion_ros.geometry.angles import angle_to_bounds
from gaze_fusion_ros.results import GazeState, Tracks
from gaze_fusion_ros.samples import Frame, Label


def named(row):
    return dict(zip(NAMES, row.tolist(), strict=True))


def random_frames(rng, frame_hz, count):
    """Yield road users that come, go and return, and a gaze that darts, blinks and stops."""
    middles = rng.uniform(-0.5, 0.5, (count, 2)) * (1, 0.1)
    present, look = rng.random(count) < 0.5, np.zeros(2)
    for index in range(round(25 * frame_hz)):
        middles += rng.normal(0, 0.003, middles.shape)
        present ^= rng.random(count) < 0.2 / frame_hz
        (ids,) = present.nonzero()
        zeros, bounds = np.zeros((len(ids), 2)), np.hstack([middles - 0.02, middles + 0.02])[ids]
        known = {
            "ids": ids,
            "labels": np.full(len(ids), Label.CAR),
            "seen": rng.random(len(ids)) < 0.9,
            "boxes": bounds,
            "bounds": bounds,
            "velocities_mps": zeros,
            "accelerations_mps2": zeros,
            "covariances": np.zeros((len(ids), 4, 4)),
            "paths": np.ones((len(ids), 2, 3)),
        }
        tracks = Tracks(**dict.fromkeys(Tracks.__slots__) | known)
        if rng.random() < 2 / frame_hz:
            look = rng.uniform(-0.5, 0.5, 2) * (1, 0.2)
        t = index / frame_hz
        times_s = np.arange(-2, 1) / 3 / frame_hz if not 6 < t < 7 else np.empty(0)
        directions = look + rng.normal(0, 0.01, (len(times_s), 2))
        directions[(rng.random(len(times_s)) < 0.1) | (14 < t < 16)] = np.nan
        on_road = np.isfinite(directions[:, 0]) & (not 18 < t < 19)
        yield (
            stamp(t),
            tracks,
            GazeState("ok", None, None, 0, times_s, directions, on_road, ~on_road),
        )


def whole_window(history, id_):
    """The paper's definitions, from every sample of the window."""
    tenth = [(stamp_ns - history[0][0]) // 10**8 for stamp_ns, _, _ in history]
    samples, in_view_s, before_s, frame_ns = [], 0.0, -math.inf, history[0][0]
    for (stamp_ns, tracks, gaze_state), age in zip(
        history, tenth[-1] - np.array(tenth), strict=True
    ):
        (row,) = (tracks.ids == id_).nonzero()
        counts = len(row) and age < 100
        in_view_s += (stamp_ns - frame_ns) / 1e9 if counts and tracks.seen[row[0]] else 0
        frame_ns = stamp_ns
        for index, time_s in enumerate(
            (stamp_ns - history[0][0]) / 1e9 + gaze_state.sample_times_s
        ):
            span_s, before_s, direction = (
                time_s - before_s,
                time_s,
                gaze_state.sample_directions[index],
            )
            if counts and np.isfinite(direction).all():
                angle = math.degrees(angle_to_bounds(direction, tracks.bounds[row[0]]))
                distance = min(angle, 60) if gaze_state.sample_on_road[index] else 60
                samples.append(SimpleNamespace(deg=distance, s=span_s if span_s <= 0.15 else 0))
    deg, s = (np.array([getattr(each, key) for each in samples]) for key in ("deg", "s"))
    average = deg @ s / s.sum() if s.any() else 60
    expected = {"g_min": deg.min(initial=60), "g_average": average, "os_duration": in_view_s}
    for radius in (2.5, 4.1, 9.1, 15.0):
        (near,) = (deg < radius).nonzero()
        dwell_s = s[near].sum()
        expected[f"hv_elapse_{radius}"] = s[near[-1] + 1 :].sum() if len(near) else 10
        expected[f"hv_dwell_{radius}"] = dwell_s
        expected[f"hv_average_{radius}"] = deg[near] @ s[near] / dwell_s if dwell_s else average
    return expected | ({"g_pause": deg[-1]} if len(deg) else {})


@pytest.mark.parametrize(("frame_hz", "count"), [(10, 50), (23, 6)])
def test_the_running_features_equal_those_of_the_whole_window(frame_hz, count):
    window, history = FeatureWindow(), []
    for stamp_ns, tracks, gaze_state in random_frames(np.random.default_rng(1), frame_hz, count):
        history.append((stamp_ns, tracks, gaze_state))
        rows = window.update(Frame(stamp_ns, CAMERA, detections()), tracks, gaze_state, None)
        if len(history) % 31 == 0:
            for id_, row in list(zip(tracks.ids, rows, strict=True))[::4]:
                expected, found = whole_window(history, id_), named(row)
                assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-6)


def test_lost_gaze_is_neither_looking_nor_not_looking():
    def gaze(scene, t):
        return None if 2 <= t < 4 else watching(0, end=2)(scene, t)

    results = Scene(Body(speed=10), (car_ahead(25, speed=10),), duration=5, gaze=gaze).run()
    before, after = (named(at(results, t).objects[0].features) for t in (2, 5))
    assert at(results, 3.5).objects[0].features is None
    assert after["hv_dwell_2.5"] == pytest.approx(before["hv_dwell_2.5"])
    assert after["hv_elapse_2.5"] == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    ("curvature", "other", "expected"),
    [
        (0, car_ahead(25, speed=10), {"op_relevance", "op_movement_medium"}),
        (0, car_ahead(20, y=3.5, speed=17), {"op_movement_high"}),
        (0, Body(50, -4), {"op_movement_static"}),
        (
            0,
            person(50, -8, speed=1.6, heading=1.57),
            {"op_type", "op_relevance", "op_movement_slow"},
        ),
        (0.01, on_bend(0.01, 30, speed=10), {"op_relevance", "op_movement_medium"}),
        (
            0,
            car_ahead(15, speed=12, braking=5, brakes_at=1.8),
            {"op_relevance", "op_movement_medium", "op_change"},
        ),
    ],
)
def test_properties_come_from_the_track(curvature, other, expected):
    ego = Body(speed=10, curvature=curvature)
    scene = Scene(ego, (other,), duration=3, gaze=distracted, box_noise=0.005)
    row = named(scene.run()[-1].objects[0].features)
    assert {name for name, value in row.items() if name.startswith("op_") and value} == expected


def half_size_frame(*rows):
    return Frame(0, CAMERA, detections(*rows), np.full((360, 640, 3), 100, np.uint8))


def test_contrast_comes_from_the_pixels_and_is_unknown_without_them():
    frame = half_size_frame()
    for left, grey in ((50, 110), (150, 45), (250, 255)):
        frame.image[100:150, left : left + 50] = grey
    boxes = np.array([[x, 200, x + 100, 300] for x in (100, 300, 500, math.nan)])
    assert (contrast_levels(frame, boxes) == np.eye(4, 3)).all()
    assert not contrast_levels(replace(frame, image=None), boxes).any()


@pytest.mark.parametrize(
    ("lamp", "green"), [((160, 255, 40), True), ((30, 30, 255), False), ((20, 20, 20), False)]
)
def test_the_light_is_that_of_the_nearest_traffic_light(lamp, green):
    boxes = (100, 100, 110, 130), (600, 100, 640, 220)
    frame = half_size_frame(*((box, 0.9, Label.TRAFFIC_LIGHT) for box in boxes))
    frame.image[50:65, 50:55] = (0, 0, 255) if green else (0, 255, 0)
    frame.image[90:105, 303:317] = lamp
    assert shows_green(frame) == green
    assert not shows_green(replace(frame, image=None))
