"""A generator's file, run from frame to frame."""

import numpy as np
import onnx
import pytest

from gaze_fusion_ros.detection.attention.predictor import (
    MEMORY_SHAPE,
    AttentionPredictor,
)
from gaze_fusion_ros.detection.attention.shares import shares_of
from gaze_fusion_ros.errors import GazeFusionError
from tests.attention_drives import random_generator, write_generator

CELLS = np.random.default_rng(0).normal(size=(7, 9, 20, 64)).astype(np.float32)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return write_generator(tmp_path_factory.mktemp("attention") / "random.onnx")


def maps(file, times_s, cells=CELLS):
    predictor = AttentionPredictor.read(file)
    return [
        predictor.predict(round(time_s * 1e9), each)
        for time_s, each in zip(times_s, cells, strict=False)
    ]


def test_the_file_gives_the_maps_of_torch(file):
    torch = pytest.importorskip("torch")
    onnx.checker.check_model(file, full_check=True)
    generator, memory = random_generator(), torch.zeros(MEMORY_SHAPE)
    steps = generator.reduced(CELLS)
    for found, reduced in zip(maps(file, np.arange(7) / 10), steps, strict=True):
        expected, memory = generator(reduced[None], memory)
        np.testing.assert_allclose(found, expected[0].exp().detach(), rtol=1e-3)
        assert found.sum() == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize(("next_s", "forgets"), [(5.1, False), (5.6, True), (1.0, True)])
def test_the_memory_is_dropped_after_a_gap_or_a_jump(file, next_s, forgets):
    (fresh,) = maps(file, [0], CELLS[1:])
    assert np.array_equal(maps(file, [5, next_s])[1], fresh) == forgets


def test_a_faster_camera_gets_a_map_of_each_frame_and_does_not_hurry_the_memory(file):
    fast = maps(file, np.arange(7) / 30)
    np.testing.assert_array_equal(fast[::3], maps(file, [0, 0.1, 0.2], CELLS[::3]))
    assert not np.allclose(fast[1], fast[2])


def test_features_that_overflow_cost_one_map(file):
    cells = CELLS.copy()
    cells[1, 4, 4] = np.nan
    _, spoilt, after = maps(file, [0, 0.1, 0.2], cells)
    assert spoilt is None
    assert np.isfinite(after).all()


def with_a_stray_domain(content):
    model = onnx.load_from_string(content)
    model.graph.node[0].domain = "stray"
    return model.SerializeToString()


def without_nodes(content):
    model = onnx.load_from_string(content)
    del model.graph.node[3:]
    return model.SerializeToString()


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda _: b"", "is no attention generator"),
        (lambda content: content[: len(content) // 2], "is no attention generator"),
        (lambda content: content.replace(b'version":1', b'version":2'), "Upgrade"),
        (with_a_stray_domain, "is damaged"),
        (without_nodes, "does not run"),
    ],
)
def test_a_wrong_file_is_refused(file, damage, words):
    with pytest.raises(GazeFusionError, match=f"mine.onnx.*{words}"):
        AttentionPredictor(damage(file.read_bytes()), "mine.onnx")


def test_a_share_counts_what_is_near_a_box_and_counts_it_once():
    attention = np.zeros((36, 64))
    attention[18, 33], attention[5, 5] = 0.6, 0.4
    beside, far = [0.499, 0.48, 0.501, 0.52], [0.8, 0.5, 0.9, 0.6]
    assert shares_of(attention, np.array([beside, far])) == pytest.approx([0.6, 0])
    assert shares_of(attention, np.array([beside, beside])) == pytest.approx([0.3, 0.3])
    assert shares_of(attention, np.array([[-1.0, -1, 2, 2]])) == pytest.approx([1])
    assert not len(shares_of(attention, np.empty((0, 4))))
