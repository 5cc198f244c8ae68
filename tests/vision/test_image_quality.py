from itertools import islice

import av
import cv2
import numpy as np
import pytest

from benchmarks.fixtures.reference_data import DATA, needs_reference_data
from gaze_fusion_ros.simulation.pictures.training import labelled_images
from gaze_fusion_ros.vision.camera_check import image_state, measure_quality
from tests.vision.views import view


def state(pixels, noise=0):
    noisy = pixels + np.random.default_rng(0).normal(0, noise, (*pixels.shape[:2], 1))
    return image_state(measure_quality(noisy.clip(0, 255).astype(np.uint8)))


def with_date(image):
    dated = image.astype(np.uint8)
    return cv2.putText(dated, "2024-05-01 12:00", (10, 345), 0, 0.5, (255, 255, 255))


def with_text_line(image):
    text = "2026/05/01 12:30:44  N48.1234 E11.5678  52km/h  DASHCAM A129"
    return cv2.putText(image.astype(np.uint8), text, (5, 342), 0, 0.55, (255, 255, 255), 2)


def above_a_clear_strip(spoilt, image):
    rows = round(0.85 * len(image))
    return np.vstack([spoilt[:rows], image[rows:]])


@pytest.mark.parametrize("noise", [0, 2, 6])
@pytest.mark.parametrize("width_px", [640, 1920])
@pytest.mark.parametrize(
    ("spoil", "expected"),
    [
        (lambda image: image, "ok"),
        (lambda image: image * 0.3, "ok"),
        (lambda image: cv2.GaussianBlur(image, (0, 0), 1), "ok"),
        (lambda image: cv2.GaussianBlur(image, (0, 0), 5), "blurred"),
        (lambda image: image * 0.02, "dark"),
        (lambda image: with_date(image * 0), "dark"),
        (lambda image: image * 0 + np.linspace(60, 140, 640)[:, None], "covered"),
        (lambda image: with_text_line(image * 0), "dark"),
        (lambda image: with_text_line(cv2.GaussianBlur(image, (0, 0), 5)), "blurred"),
        (lambda image: above_a_clear_strip(image * 0 + 10, image), "dark"),
        (lambda image: above_a_clear_strip(image * 0.02 + 150, image), "covered"),
        (lambda image: image * 3, "dazzled"),
        (lambda image: image * 0.02 + 225, "dazzled"),
    ],
)
def test_a_spoilt_image_is_named_at_any_size_and_noise(spoil, expected, width_px, noise):
    spoilt = cv2.resize(spoil(view().astype(np.float32)), (width_px, width_px * 9 // 16))
    assert state(spoilt, noise) == expected


def hidden(image, start, end, grey):
    """Something close to the lens, and so with a soft edge, hides these shares of the width."""
    shares = np.linspace(0, 1, image.shape[1])
    cover = cv2.GaussianBlur(1.0 * ((start <= shares) & (shares <= end))[None], (0, 0), 8)
    return image + cover[..., None] * (grey - image.astype(float))


@pytest.mark.parametrize("grey", [10, 120, 230])
@pytest.mark.parametrize(("start", "end"), [(0, 0.35), (0.5, 1), (0.3, 0.7)])
def test_a_lens_that_is_covered_in_part_is_covered(start, end, grey):
    assert state(hidden(view(), start, end, grey), noise=2) == "covered"


def test_an_unlit_roadside_a_pillar_and_black_borders_are_no_cover():
    assert state(hidden(view() * 0.3, 0.6, 1, 5)) == "ok"
    assert state(hidden(view(), 0, 0.15, 40)) == "ok"
    assert state(hidden(hidden(view(), 0, 0.33, 0), 0.67, 1, 0)) == "ok"


@pytest.mark.parametrize("columns", [np.s_[:250], np.s_[200:440]])
def test_a_blank_wall_or_lorry_with_the_road_beneath_it_is_no_cover(columns):
    image = view().copy()
    image[:285, columns] = 200
    assert state(image, noise=2) == "ok"


def test_fog_that_leaves_little_of_one_side_is_no_cover():
    assert state(150 + view() * np.where(np.arange(640) < 260, 0.05, 0.3)[:, None]) == "ok"


def test_the_noise_of_a_covered_camera_at_full_gain_is_no_view():
    assert state(view() * 0 + 25, noise=12) == "dark"


@pytest.mark.parametrize("shape", [(1, 1), (1, 900, 3), (900, 2, 3)])
def test_an_image_of_any_shape_can_be_measured(shape):
    assert image_state(measure_quality(np.zeros(shape, np.uint8))) == "dark"


def test_the_simulator_s_pictures_are_sound():
    jpegs = (np.frombuffer(each.jpeg, np.uint8) for each in islice(labelled_images(0), 5))
    assert {state(cv2.imdecode(jpeg, cv2.IMREAD_COLOR)) for jpeg in jpegs} == {"ok"}


@needs_reference_data
def test_real_clips_are_sound_even_at_night():
    clips = list((DATA / "clips").glob("*/*.mp4"))
    assert DATA / "clips/ordinary/night.mp4" in clips
    for clip in clips:
        with av.open(clip) as video:
            image = next(video.decode(video=0)).to_ndarray(format="bgr24")
        assert image_state(measure_quality(image)) == "ok", clip
