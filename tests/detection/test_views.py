import math

import cv2
import numpy as np
import pytest

from benchmarks.fixtures.reference_data import needs_reference_data
from gaze_fusion_ros.config import DetectorSettings
from gaze_fusion_ros.detection.detector import Detector
from gaze_fusion_ros.detection.plan import Size, corners
from gaze_fusion_ros.detection.views import CloseUp, Overview, merged, view_sizes
from gaze_fusion_ros.geometry.boxes import iou
from gaze_fusion_ros.samples import Focus

FULL, PLAIN = Size(1280, 720), Size(608, 352)
WIDE, CLOSE = view_sizes(PLAIN, 32)
AHEAD = Focus(640, 360)
ASIDE = Focus(640, 360, (200, 370))


def seen(view, box, shrink=1):
    """Draw a box, find it in the view's picture as a perfect network would, and map it back."""
    image = np.zeros((FULL.height // shrink, FULL.width // shrink, 3), np.uint8)
    left, top, right, bottom = np.array(box) // shrink
    image[top:bottom, left:right] = 255
    bright = (view.picture(image)[..., 0] > 127).astype(np.uint8)
    x, y, width, height = cv2.boundingRect(bright)
    found = np.array([[x + width / 2, y + height / 2, width, height]]) / (bright.shape[::-1] * 2)
    return corners(view.restore(np.c_[found, 1.0][: int(bright.any())])) * [*FULL, *FULL]


def close_up(focus):
    return CloseUp(focus, FULL, PLAIN, CLOSE)


@pytest.mark.parametrize("plain", [PLAIN, Size(640, 192), Size(512, 384), Size(896, 512)])
def test_the_two_views_have_no_more_pixels_than_the_plain_input(plain):
    sizes = view_sizes(plain, 32)
    assert 0.95 <= sum(map(math.prod, sizes)) / math.prod(plain) <= 1
    assert not (np.array(sizes) % 32).any()


def test_the_overview_shows_the_road_as_the_plain_input_does():
    image = np.random.default_rng(0).integers(0, 256, (720, 1280, 3), np.uint8)
    road = Overview(AHEAD, FULL, PLAIN, WIDE).picture(image)[-176:]
    np.testing.assert_allclose(road.astype(int), cv2.resize(image, PLAIN)[-176:], atol=8)


@pytest.mark.parametrize("horizon_row_px", [-500, 100, 360, 700, 2000])
@pytest.mark.parametrize("box", [(20, 200, 400, 700), (900, 380, 960, 420)])
def test_a_box_comes_back_from_the_overview_wherever_the_horizon_is(horizon_row_px, box):
    view = Overview(Focus(640, horizon_row_px), FULL, PLAIN, WIDE)
    np.testing.assert_allclose(seen(view, box), [box], atol=2.5)


@pytest.mark.parametrize(
    ("focus", "box", "shrink"),
    [
        (AHEAD, (620, 350, 660, 380), 1),
        (AHEAD, (620, 350, 660, 380), 2),
        (ASIDE, (620, 350, 660, 380), 1),
        (ASIDE, (180, 350, 220, 380), 1),
        (Focus(640, 360, (740, 360)), (670, 350, 710, 380), 1),
        (Focus(640, 360, (1275, 360)), (1220, 350, 1260, 380), 1),
        (Focus(-300, -50), (30, 30, 70, 60), 1),
    ],
)
def test_a_far_car_on_the_path_or_at_the_gaze_comes_back_from_the_close_up(focus, box, shrink):
    np.testing.assert_allclose(seen(close_up(focus), box, shrink), [box], atol=1)


@pytest.mark.parametrize(
    ("focus", "box"),
    [
        (AHEAD, (780, 350, 900, 380)),
        (AHEAD, (620, 400, 660, 500)),
        (AHEAD, (600, 315, 700, 425)),
        (ASIDE, (500, 350, 600, 380)),
    ],
    ids=["cut at the side", "cut below", "near", "cut by the seam"],
)
def test_the_close_up_leaves_to_the_overview_what_it_may_not_see_whole(focus, box):
    assert not len(seen(close_up(focus), box))


def test_the_close_up_adds_a_car_beside_a_near_one_but_not_a_roof_above_it():
    near, doubtful = [0.5, 0.7, 0.2, 0.4, 0.9], [0.7, 0.7, 0.2, 0.4, 0.2]
    roof, beside = [0.5, 0.49, 0.05, 0.05, 0.8], [0.7, 0.49, 0.05, 0.05, 0.8]
    found = merged(np.array([near, doubtful]), np.array([roof, beside]))
    assert found.tolist() == [near, doubtful, beside]


def test_a_trembling_gaze_or_a_look_at_the_bonnet_does_not_move_the_close_up():
    image = np.random.default_rng(0).integers(0, 256, (720, 1280, 3), np.uint8)

    def picture(gaze_px):
        return close_up(Focus(640, 360, gaze_px)).picture(image)

    np.testing.assert_array_equal(picture((193, 360)), picture((199, 372)))
    np.testing.assert_array_equal(picture((200, 700)), picture(None))


def test_an_input_too_low_to_share_is_run_plainly(small):
    detector = Detector(DetectorSettings(model=str(small.weights), focus=True, input_side_px=64))
    image = np.random.default_rng(0).integers(0, 256, (720, 1280, 3), np.uint8)
    assert detector.prepare(FULL).close_up_size is None
    np.testing.assert_array_equal(
        detector.detect(image, focus=AHEAD).boxes, detector.detect(image).boxes
    )


@needs_reference_data
def test_the_focus_finds_more_small_objects_in_real_images_and_keeps_the_large(tiny, stills):
    detector = Detector(DetectorSettings(model=str(tiny.weights), focus=True, min_score=0.3))
    small_counts, kept = np.zeros(2), []
    for image in stills[:20]:
        plain, focused = (detector.detect(image, focus=focus) for focus in (None, AHEAD))
        small_counts += [(np.diff(each.boxes[:, 1::2]) < 35).sum() for each in (plain, focused)]
        large = plain.boxes[(np.diff(plain.boxes[:, 1::2])[:, 0] > 80) & (plain.scores > 0.5)]
        kept += list(iou(large, focused.boxes).max(axis=1, initial=0) > 0.7)
    assert small_counts[1] > 1.1 * small_counts[0]
    assert np.mean(kept) >= 0.95
