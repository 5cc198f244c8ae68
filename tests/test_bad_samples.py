"""Whatever it is fed, the core does not raise, publishes only finite numbers, and recovers."""

import math
import pickle
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.headset import Headset, head, patchwork, pinhole
from benchmarks.fixtures.scene import (
    CAMERA,
    Body,
    Scene,
    at,
    car_ahead,
    detections,
    distracted,
    person,
    play,
    seconds,
    stamp,
    watching,
)
from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.config import AwarenessSettings, GazeSettings, Settings
from gaze_fusion_ros.eye.calibration.model import Calibration, Mapping
from gaze_fusion_ros.formats.frames_jsonl import frame_line
from gaze_fusion_ros.formats.ros.inputs import InputConverter
from gaze_fusion_ros.formats.ros.rig import Rig
from gaze_fusion_ros.geometry.angles import unit_vector
from gaze_fusion_ros.pipeline import Pipeline
from gaze_fusion_ros.samples import (
    Detections,
    Frame,
    GazePoint,
    GazeRay,
    HeadGaze,
    ImuReading,
    Label,
    Pupil,
    PupilSample,
    SceneImage,
    Twist,
)
from gaze_fusion_ros.support.limits import OBJECTS_PER_FRAME, SAMPLES_PER_S
from tests.ego.street import Street, mounted
from tests.glasses_bags import gaze_sample
from tests.spoil import mistimed, not_finite, spoilt

pytestmark = pytest.mark.filterwarnings("error")

INPUTS = ("twist", "fix imu", "odometry", "poses gyro", "fix", "fix imu twist odometry")
SETTINGS = (
    Settings(),
    Settings(
        awareness=AwarenessSettings(method="fixation_rule"),
        gaze=GazeSettings(regions="mirror: 35, 55, -15, -5"),
    ),
)
ROAD = patchwork(0)


def as_ray(item):
    if not isinstance(item, GazePoint):
        return item
    return GazeRay(item.stamp_ns, CAMERA.directions(np.array([item.pixel]))[0], 1.0)


@cache
def towards_a_stopped_car(inputs, *, rays=False):
    """The alert is due after 8.5 s."""
    others = car_ahead(105), person(30, 4), Body(45, -3), Body(20, 3.5, speed=11)
    scene = Scene(Body(speed=10), others, 9.5, inputs=inputs.split(), gaze=watching(0), gaze_hz=30)
    return [as_ray(item) if rays else item for item in scene.stream()]


def damaged(stream, rng, until_s):
    share = rng.choice([0.03, 0.2, 0.8])
    early = [s for s in stream if seconds(s) < until_s]
    bad = [spoilt(s, rng, rng.choice([0.05, 0.4])) if rng.random() < share else s for s in early]
    return [*mistimed(bad, rng, rng.choice([0, 0.02, 0.2])), *stream[len(early) :]]


def assert_finite(results):
    assert not [path for result in results for path in not_finite(result)]
    users = [user for result in results for user in result.objects]
    assert all(np.linalg.eigvalsh(user.covariance[:2, :2]).min() > 0 for user in users)


@pytest.mark.parametrize("seed", [*range(6), 10, 67, 76])  # The last three once found a fault.
def test_damaged_samples_give_only_finite_numbers_and_the_next_alert_still_comes(seed):
    stream = towards_a_stopped_car(INPUTS[seed % 6], rays=seed % 4 > 1)
    pipeline = Pipeline(SETTINGS[seed % 5 == 0])
    results = play(damaged(stream, np.random.default_rng(seed), 3), pipeline)
    assert_finite(results)
    last = results[-1]
    assert (last.status.gaze, last.status.ego) == ("ok", "ok")
    assert last.ego.velocity_mps[0] == pytest.approx(10, abs=0.5)
    assert [warning.level for warning in last.warnings] == ["alert"]


@pytest.mark.parametrize("seed", range(3))
def test_senseless_boxes_give_only_finite_numbers(seed):
    rng, frames, stamp_ns = np.random.default_rng(seed), [], stamp(0)
    corners = rng.uniform(-200, 1300, (12, 2)) * (1, 0.6)
    sides = 10 ** rng.uniform(-1, 3.5, (12, 2))
    for _ in range(100):
        stamp_ns += int(rng.choice([1, 10**6, 10**8, 10**8, 2 * 10**9]))
        corners += rng.normal(0, 0.1, (12, 2)) * np.minimum(sides, 100)
        sides *= rng.lognormal(0, 0.2, (12, 2))
        boxes, scores = np.c_[corners, corners + sides], rng.uniform(0.1, 1, 12)
        if rng.random() < 0.7:
            frames.append(Twist(stamp_ns, rng.normal(0, 20, 3), rng.normal(0, 1, 3)))
            frames.append(GazePoint(stamp_ns, tuple(rng.normal(600, 2000, 2))))
        frames.append(Frame(stamp_ns, CAMERA, Detections(boxes, scores, rng.integers(0, 9, 12))))
    results = play(frames)
    assert_finite(results)
    assert sum(len(result.objects) for result in results) > 20


@cache
def down_a_street():
    car = detections(([600, 340, 680, 410], 0.9, Label.CAR), ([300, 150, 560, 520], 0.9, Label.BUS))
    return [replace(frame, detections=car) for frame in Street(seconds=5).frames()]


ABSURD_FLOW = {
    "not finite": lambda flow: {"after": np.vstack([flow.after[1:], [math.nan, 1]])},
    "far outside": lambda flow: {"before": flow.before * 1e6},
    "unpaired": lambda flow: {"after": flow.after[:5]},
    "flat": lambda flow: {"before": flow.before.ravel(), "after": flow.after.ravel()},
    "too many": lambda _: {"before": np.ones((10_001, 2)), "after": np.ones((10_001, 2))},
    "no noise": lambda _: {"noise_px": 0.0},
    "endless noise": lambda _: {"noise_px": math.inf},
    "no stamp": lambda _: {"since_ns": math.nan},
    "from the future": lambda flow: {"since_ns": flow.since_ns + 10**9},
    "over a nanosecond": lambda flow: {"since_ns": flow.since_ns + 49_999_999},
    "from long ago": lambda _: {"since_ns": 0},
}


@pytest.mark.parametrize("fault", ABSURD_FLOW)
def test_absurd_flow_is_counted_and_is_as_good_as_none(fault):
    *before, frame, after = down_a_street()[:20]
    pipeline, bad = Pipeline(Settings()), replace(frame.flow, **ABSURD_FLOW[fault](frame.flow))
    results = play([*before, replace(frame, flow=bad), after], pipeline)
    without = play([*before, replace(frame, flow=None), after])
    assert list(map(frame_line, results)) == list(map(frame_line, without))
    assert pipeline.skipped == {"unusable optical flow": 1}


def senseless(flow, rng):
    """Flow that could be computed with, but that no scene gives."""
    before, count = flow.before, len(flow.before)
    choices = (
        (before, rng.uniform(-1000, 2500, (count, 2))),
        (np.full((count, 2), 640.0), np.full((count, 2), 641.0)),
        (before, np.full((count, 2), 640.0)),
        (before * (1, 0) + (0, 370), flow.after * (1, 0) + (0, 370)),
        (before, before[:, ::-1]),
        (before, (before - 640) * rng.uniform(0.5, 1.5) + 640),
        (before[:0], before[:0]),
        (before.astype("f4"), flow.after.astype(int)),
    )
    points = dict(zip(("before", "after"), choices[rng.integers(len(choices))], strict=True))
    since_ns = flow.since_ns + int(rng.choice([0, 0, 49 * 10**6, -9 * 10**8]))
    return replace(flow, **points, since_ns=since_ns, noise_px=rng.choice([1e-3, 0.1, 0.1, 1e3]))


@pytest.mark.parametrize("seed", range(3))
def test_senseless_flow_gives_only_finite_numbers_and_the_speed_returns(seed):
    rng, frames = np.random.default_rng(seed), down_a_street()
    bad = [replace(frame, flow=senseless(frame.flow, rng)) for frame in frames[10:40]]
    results = play([*frames[:10], *bad, *frames[40:]])
    assert_finite(results)
    assert results[-1].ego.velocity_mps[0] == pytest.approx(10, rel=0.1)


@pytest.mark.parametrize("field", ["horizon_sigma_rad", "bonnet_row_px"])
@pytest.mark.parametrize("value", [math.nan, -1.0])
def test_a_camera_with_an_absurd_horizon_or_bonnet_is_left_out(field, value):
    pipeline = Pipeline(Settings())
    assert pipeline.process(Frame(stamp(0), mounted(**{field: value}), detections())) is None
    assert pipeline.skipped == {"absurd numbers in Frame": 1}


@cache
def wearing_glasses():
    headset, rng, stream = Headset(intrinsics=pinhole(480, 270, 260)), np.random.default_rng(0), []
    for t in np.arange(30) / 10:
        image = headset.see(ROAD, CAMERA, lambda _: head(), t)
        stream.append(SceneImage(stamp(t), headset.intrinsics, lambda _, image=image: image))
        stream.append(Frame(stamp(t), CAMERA, detections(([600, 340, 680, 410], 0.9, 3)), ROAD))
        for look_s in t + np.array([0.03, 0.06, 0.09]):
            pupil = Pupil(tuple(rng.normal(96, 0.3, 2).tolist()), (30.0, 28.0), 0.0, 0.9)
            stream.append(PupilSample(stamp(look_s), 0, (192, 192), pupil))
            stream.append(HeadGaze(stamp(look_s), unit_vector(*rng.normal(0, 0.003, 2)) @ head()))
    return stream


@pytest.mark.parametrize("seed", range(6))
def test_damaged_samples_of_glasses_give_only_finite_numbers_and_the_gaze_returns(seed):
    run, linear = Run(Settings()), ((0, 0), (20, 0), (0, 20), *[(0, 0)] * 3)
    eye = Mapping(
        middle=(96, 96),
        half_range=(40, 40),
        coefficients=linear,
        error_deg=1,
        image_size=(192, 192),
    )
    if source := (None, "eye0", "tracker")[seed % 3]:
        mapping = eye if source == "eye0" else eye.model_copy(update={"middle": (0, 0)})
        run.glasses.use(Calibration(driver="", recorded_ns=0, mappings={source: mapping}))
    results = list(run.results(damaged(wearing_glasses(), np.random.default_rng(seed), 1.5)))
    assert_finite(results)
    assert results[-1].gaze.direction_deg == pytest.approx((0, 0), abs=1)


def messages_at(time_s):
    yield "fix", build.fix(time_s, 49.0, 8.4 + 10 * time_s / 73_172)
    yield "imu", build.imu(time_s, rates=(0.0, 0.0, 0.0))
    yield "twist", build.twist(time_s, (10.0, 0.0, 0.0), (0.0, 0.0, 0.0))
    yield "odometry", build.odometry(time_s, (10.0 * time_s, 0.0, 0.0))
    yield "gaze", build.gaze(time_s, 320.0, 190.0)
    yield "gaze", gaze_sample(time_s + 0.05, (1, time_s / 1e3, 0), "base_link", sigma_deg=1.0)
    yield "camera", build.detections(time_s, [("car", build.box_at(85 - 10 * time_s, 0))])


@pytest.mark.parametrize("seed", range(6))
def test_extreme_values_in_messages_give_only_finite_numbers(seed):
    rng, converter = np.random.default_rng(seed), InputConverter(Rig(Settings(), rectified=False))
    for role, (_, message) in zip(("tf_static", "camera_info"), build.rig(), strict=True):
        converter.convert(role, message)
    absent = rng.choice(["fix", "imu", "twist", "odometry"], 2)
    inputs = [
        item
        for time_s in (np.arange(72) / 10).tolist()
        for role, message in messages_at(time_s)
        if role not in absent
        for item in converter.convert(role, spoilt(message, rng, 0.1) if time_s < 2 else message)
    ]
    results = list(Run(Settings()).results(inputs))
    assert_finite(results)
    assert [warning.level for warning in results[-1].warnings] == ["alert"]


def test_what_is_left_out_is_counted_and_the_rest_of_the_frame_is_used():
    pipeline, box = Pipeline(Settings()), [600, 340, 680, 410]
    pipeline.add(GazePoint(stamp(0), (math.nan, 1)))
    pipeline.add(GazePoint(math.nan, (1, 1)))
    rows = (box, 0.9, Label.CAR), (box, 0.9, len(Label)), (box[::-1], 0.9, 0), (box, math.nan, 0)
    result = pipeline.process(Frame(stamp(0), CAMERA, detections(*rows)))
    assert [user.label for user in result.objects] == [Label.CAR]
    assert pipeline.skipped == {
        "absurd numbers in GazePoint": 1,
        "no stamp": 1,
        "unusable detection": 3,
    }


def crowd(time_s, count, rng):
    corners = rng.uniform(0, (1270, 600), (count, 2))
    boxes = np.c_[corners, corners + np.array([4, 10])]
    return Frame(
        stamp(time_s), CAMERA, Detections(boxes, rng.uniform(0.9, 1, count), np.zeros(count, int))
    )


def test_beyond_the_limit_the_surest_boxes_are_kept():
    pipeline, frame = Pipeline(Settings()), crowd(0, 5000, np.random.default_rng(0))
    scores = [user.score for user in pipeline.process(frame).objects]
    assert sorted(scores) == sorted(frame.detections.scores)[-OBJECTS_PER_FRAME:]
    assert pipeline.skipped == {"box beyond the surest 1000 of a frame": 4000}


def test_memory_is_bounded_while_every_box_is_a_new_road_user(monkeypatch):
    monkeypatch.setattr("gaze_fusion_ros.tracking.tracker._MOST_TRACKS", 40)
    monkeypatch.setattr("gaze_fusion_ros.awareness.slots.OBJECTS_PER_FRAME", 20)
    pipeline, rng, sizes = Pipeline(Settings()), np.random.default_rng(0), []
    for frame in range(60):
        pipeline.process(crowd(frame / 100, 20, rng))
        sizes.append(len(pickle.dumps(pipeline)))
    assert sizes[-1] < 1.1 * sizes[10]


def test_a_flood_is_thinned_and_named_and_spares_the_other_inputs():
    scene = Scene(Body(speed=10), duration=1, inputs=("twist",), gaze=distracted)
    flood = [ImuReading(stamp(n / 50_000), None, np.zeros(3)) for n in range(50_000)]
    pipeline = Pipeline(Settings())
    results = play(sorted(scene.stream() + flood, key=seconds), pipeline)
    assert pipeline.skipped == {"ego motion beyond 4000 samples a second": 50_000 - SAMPLES_PER_S}
    assert at(results, 1).ego.velocity_mps[0] == pytest.approx(10, abs=0.1)
