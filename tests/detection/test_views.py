import cv2
import numpy as np
import pytest

from benchmarks.fixtures.reference_data import needs_reference_data
from gaze_fusion_ros.config import DetectorSettings
from gaze_fusion_ros.detection.detector import Detector
from gaze_fusion_ros.detection.plan import Size, corners
from gaze_fusion_ros.detection.views import Band, view_sizes
from gaze_fusion_ros.geometry.boxes import iou

FULL, BAND = Size(1280, 720), Size(1216, 256)


def seen(horizon, box, shrink=1):
    """Draw a box, find it in the band as a perfect network would, and map it back."""
    image = np.zeros((FULL.height // shrink, FULL.width // shrink, 3), np.uint8)
    left, top, right, bottom = np.array(box) // shrink
    image[top:bottom, left:right] = 255
    band = Band(image, horizon, BAND)
    bright = (band.picture[..., 0] > 127).astype(np.uint8)
    x, y, width, height = cv2.boundingRect(bright)
    found = np.array([[x + width / 2, y + height / 2, width, height]]) / [*BAND, *BAND]
    return corners(band.restore(np.c_[found, 1.0][: int(bright.any())])) * [*FULL, *FULL]


@needs_reference_data
@pytest.mark.parametrize(
    ("image", "side_px", "sizes"),
    [
        ((1920, 1080), 0, ((544, 320), BAND)),
        ((640, 360), 0, ((544, 320), BAND)),
        ((1242, 375), 0, ((544, 160), (1216, 192))),
        ((720, 1280), 0, ((320, 544), (672, 256))),
        ((1280, 720), 320, ((320, 192), (704, 160))),
        ((1280, 720), 800, ((800, 448), BAND)),
        ((1280, 720), 1280, None),
    ],
)
def test_the_sizes_follow_the_model_the_camera_and_the_setting(tiny, image, side_px, sizes):
    assert view_sizes(tiny, Size(*image), side_px) == sizes


@pytest.mark.parametrize("shrink", [1, 2])
@pytest.mark.parametrize(
    ("horizon", "box"),
    [
        (0.5, (620, 350, 660, 380)),
        (0.5, (1240, 350, 1280, 380)),
        (0.8, (0, 560, 40, 600)),
        (-0.3, (30, 0, 70, 60)),
        (2.0, (30, 680, 70, 720)),
    ],
)
def test_a_far_car_comes_back_from_the_band_up_to_the_edges_of_the_image(horizon, box, shrink):
    np.testing.assert_allclose(seen(horizon, box, shrink), [box], atol=1)


@pytest.mark.parametrize(
    "box",
    [(620, 200, 660, 300), (620, 460, 660, 560), (600, 280, 700, 480)],
    ids=["cut above", "cut below", "near"],
)
def test_the_band_leaves_to_the_coarse_view_what_it_may_not_see_whole(box):
    assert not len(seen(0.5, box))


def test_an_input_too_low_for_a_band_is_run_in_a_single_view(small):
    detector = Detector(DetectorSettings(model=str(small.weights), focus=True, input_side_px=64))
    assert detector.prepare(FULL).close_up_size is None


@needs_reference_data
def test_the_band_finds_more_small_objects_in_real_images_and_the_large_stay(tiny, stills):
    detectors = [
        Detector(DetectorSettings(model=str(tiny.weights), focus=focus, min_score=0.3))
        for focus in (False, True)
    ]
    small_counts, kept = np.zeros(2), []
    for image in stills[:20]:
        plain, focused = (detector.detect(image) for detector in detectors)
        small_counts += [(np.diff(each.boxes[:, 1::2]) < 35).sum() for each in (plain, focused)]
        large = plain.boxes[(np.diff(plain.boxes[:, 1::2])[:, 0] > 80) & (plain.scores > 0.5)]
        kept += list(iou(large, focused.boxes).max(axis=1, initial=0) > 0.6)
    assert small_counts[1] > 1.5 * small_counts[0]
    assert np.mean(kept) >= 0.9
