"""The bundled generator of attention."""

import json
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.fixtures.scene import CAMERA
from gaze_fusion_ros.detection.attention.still import BUNDLED_FILE, StillGenerator, StillPredictor
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.geometry.boxes import turned_boxes
from gaze_fusion_ros.samples import Detections, Frame, Label
from tests.attention_stills import peak, road

GENERATOR = StillGenerator.bundled()
SIZE = CAMERA.lens.width, CAMERA.lens.height


@pytest.mark.parametrize("size", [(160, 120), (1242, 375), (720, 1280), (3840, 2160)])
@pytest.mark.parametrize("vanishing", [(0.4, 0.35), (0.6, 0.6)])
def test_it_looks_where_the_road_leads_at_any_size(size, vanishing):
    assert peak(GENERATOR.for_image(road(vanishing, size))) == pytest.approx(vanishing, abs=0.05)
    without_pixels = GENERATOR.for_scene(size, [], np.multiply(vanishing, size))
    assert peak(without_pixels) == pytest.approx(vanishing, abs=0.05)


@pytest.mark.parametrize("shape", [(1, 1), (2, 5000), (300, 400)])
def test_a_blank_picture_gets_a_map_round_its_middle(shape):
    attention = GENERATOR.for_image(np.zeros((*shape, 3), np.uint8))
    assert (attention.shape, attention.sum()) == ((36, 64), pytest.approx(1, abs=1e-4))
    assert peak(attention) == pytest.approx((0.5, 0.5), abs=0.03)


def test_a_road_user_draws_attention():
    picture = road((0.5, 0.5))
    with_box, without = (GENERATOR.for_image(picture, b) for b in ([[70, 110, 90, 130]], []))
    assert with_box[18, 16] > 1.5 * without[18, 16]


def test_a_shrunk_image_of_an_upturned_camera_gives_the_upright_map_turned():
    picture, box = road((0.4, 0.4), (SIZE[0] // 2, SIZE[1] // 2)), [[0.6, 0.4, 0.7, 0.5]]
    found = Detections(np.multiply(box, SIZE * 2), np.ones(1), np.array([Label.CAR]))
    mounting = CAMERA.base_from_camera
    upturned = Frame(
        0,
        replace(
            CAMERA, base_from_camera=replace(mounting, rotation=mounting.rotation * [-1, -1, 1])
        ),
        replace(found, boxes=turned_boxes(found.boxes, SIZE, 2)),
        np.rot90(picture, 2),
    )
    attention = StillPredictor(GENERATOR).attention_of(upturned).map
    expected = GENERATOR.for_image(picture, found.boxes / 2)
    np.testing.assert_allclose(np.rot90(attention, 2), expected, rtol=1e-3)


def test_a_frame_that_was_not_searched_keeps_the_map_before():
    predictor, frame = StillPredictor(GENERATOR), Frame(0, CAMERA, Detections.none())
    assert predictor.attention_of(replace(frame, is_searched=False)) is None
    first = predictor.attention_of(frame)
    assert predictor.attention_of(replace(frame, is_searched=False)) is first


def test_the_file_credits_its_data_and_a_damaged_one_is_refused(tmp_path):
    assert "Deng, Yang, Li and Yan" in GENERATOR.credit
    content = json.loads(BUNDLED_FILE.read_text())
    del content["weights"]["pixels"]["edges"]
    (file := tmp_path / "mine.json").write_text(json.dumps(content))
    with pytest.raises(GazeFusionError, match="missing or unknown for pixels: edges"):
        StillGenerator.read(file)
