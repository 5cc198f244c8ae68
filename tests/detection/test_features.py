"""The features that the attention generator reads."""

from dataclasses import replace

import numpy as np
import pytest

from gaze_fusion_ros.config import DetectorSettings
from gaze_fusion_ros.detection.agreement import drawn_street
from gaze_fusion_ros.detection.aim import Focus
from gaze_fusion_ros.detection.attention.features import GRID, FeatureSource, onto_grid
from gaze_fusion_ros.detection.backends import Job, openvino_cpu
from gaze_fusion_ros.detection.backends.choice import RUNTIMES
from gaze_fusion_ros.detection.calibrate import measure_ranges
from gaze_fusion_ros.detection.detector import Detector
from gaze_fusion_ros.detection.plan import Plan, Size

CAMERA, INPUT, LAYER = Size(960, 540), Size(192, 112), 7
PICTURE = drawn_street(CAMERA)


def detector(*, with_features=True, **settings):
    settings = DetectorSettings(**{"model": "demo", "device": "cpu"} | settings)
    return Detector(settings, with_features=with_features)


@pytest.mark.parametrize("focus", [False, True])
def test_features_change_no_box(focus):
    found, features = detector(focus=focus).search(PICTURE)
    plain, nothing = detector(with_features=False, focus=focus).search(PICTURE)
    assert len(plain)
    assert features is not None
    assert nothing is None
    np.testing.assert_array_equal(found.boxes, plain.boxes)
    np.testing.assert_array_equal(found.scores, plain.scores)


def test_int8_is_told_from_full_precision_and_a_renamed_model_is_not(small):
    def source(precision):
        return FeatureSource.of(small, DetectorSettings(), precision)

    assert source("fp32").fits(source("fp16").model_copy(update={"model": "renamed"}))
    assert not source("fp32").fits(source("int8"))


def test_the_band_leaves_no_trace_in_the_features():
    finder = detector()
    assert [plan.feature_layer is None for plan in finder.plans(CAMERA)] == [False, True]
    high, low = (finder.search(PICTURE, focus=Focus(horizon))[1] for horizon in (0.2, 0.8))
    np.testing.assert_array_equal(high, low)


@pytest.mark.parametrize("row", [10, 20, 28])
def test_a_thing_lands_on_its_cell_of_the_grid(row):
    finder, blank = detector(), np.full((540, 960, 3), 110, np.uint8)
    marked = blank.copy()
    marked[15 * row - 15 : 15 * row + 30, 585:630] = 255
    with_it, without = (finder.search(image)[1] for image in (marked, blank))
    rows, columns = onto_grid(with_it)
    change = rows @ ((with_it - without) ** 2).sum(axis=2) @ columns.T
    middle = (np.indices(GRID[::-1]) * change).sum(axis=(1, 2)) / change.sum()
    assert middle == pytest.approx((row, 40), abs=1.5)


@pytest.mark.parametrize(
    "runtime", [r for r in RUNTIMES if r.device == "cpu"], ids=lambda r: r.name
)
def test_every_back_end_gives_the_same_features(runtime, small):
    if obstacle := runtime.obstacle():
        pytest.skip(obstacle)
    plan = Plan(small, INPUT, INPUT, "fp32", feature_layer=LAYER)
    found, expected = (
        plan.split(load(Job(plan, "cpu")).run(drawn_street(INPUT)))[1]
        for load in (runtime.load, openvino_cpu.load)
    )
    assert found.shape == (14, 24, 32)
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_int8_gives_its_own_rounded_features_and_the_same_candidates(small):
    exact, picture = Plan(small, INPUT, INPUT, "fp32", feature_layer=LAYER), drawn_street(INPUT)
    table = measure_ranges(replace(exact, feature_layer=None), [picture])
    rounded = replace(exact, precision="int8", table=table)
    (_, expected), (candidates, cells), (plain, _) = (
        plan.split(openvino_cpu.load(Job(plan, "cpu")).run(picture))
        for plan in (exact, rounded, replace(rounded, feature_layer=None))
    )
    assert len(np.unique(cells)) <= 256
    assert np.corrcoef(cells.ravel(), expected.ravel())[0, 1] > 0.99
    np.testing.assert_array_equal(candidates, plain)
