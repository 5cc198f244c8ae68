import math

import cv2
import numpy as np
import pytest

from benchmarks.fixtures.drawn_eye import draw_eye
from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.eye.pupil.ellipse import Ellipse, fit_ellipse
from gaze_fusion_ros.eye.pupil.hough import guided_filter
from gaze_fusion_ros.eye.pupil.tracker import find_pupil

CENTER = (90.3, 100.7)


def error_px(grey, center=CENTER):
    return math.dist(find_pupil(grey).center_px, center)


@pytest.mark.parametrize("size", [(128, 128), (192, 192), (400, 400), (640, 480), (480, 640)])
@pytest.mark.parametrize("place", [(0.5, 0.5), (0.23, 0.71), (0.85, 0.2)])
def test_the_centre_is_sub_pixel_at_every_size(size, place):
    center = np.multiply(size, place) + 0.3
    assert error_px(draw_eye(center, size), center) < 0.5


def test_a_far_larger_image_is_measured_in_its_own_pixels():
    grey = cv2.resize(draw_eye(CENTER), None, fx=16, fy=16)
    assert error_px(grey, np.multiply(CENTER, 16) + 7.5) < 8


@pytest.mark.parametrize("axes", [(14, 10), (30, 18), (56, 44)])
@pytest.mark.parametrize("angle_deg", [20, 90, 135])
def test_the_ellipse_has_the_pupils_axes_and_angle(axes, angle_deg):
    pupil = find_pupil(draw_eye(CENTER, axes_px=axes, angle_deg=angle_deg))
    assert pupil.axes_px == pytest.approx(axes, abs=1.5)
    assert pupil.angle_deg == pytest.approx(angle_deg, abs=8)


def test_lashes_across_the_pupil_leave_its_centre_and_lower_the_confidence():
    clear, crossed = draw_eye(CENTER), draw_eye(CENTER, lashes=2)
    assert error_px(crossed) < 1
    assert find_pupil(crossed).confidence < find_pupil(clear).confidence


def test_a_ring_of_glints_on_the_rim_leaves_the_centre():
    grey = draw_eye((90, 100))
    for turn in np.arange(6) * np.pi / 3:
        cv2.circle(
            grey, (round(90 + 12 * np.cos(turn)), round(100 + 12 * np.sin(turn))), 2, 255, -1
        )
    assert error_px(grey, (90, 100)) < 0.7


def test_a_dark_iris_is_not_taken_for_the_pupil():
    assert find_pupil(draw_eye(CENTER, iris=45)).axes_px == pytest.approx((27.4, 27.4), abs=1.5)


@pytest.mark.parametrize(("gain", "offset"), [(0.25, 0), (1.8, 0), (0.5, 100)])
def test_exposure_needs_no_setting(gain, offset):
    assert error_px(cv2.convertScaleAbs(draw_eye(CENTER), alpha=gain, beta=offset)) < 0.5


def test_a_background_darker_than_the_pupil_changes_nothing():
    grey = draw_eye((90, 130))
    grey[:60] = 5
    assert error_px(grey, (90, 130)) < 0.5


@pytest.mark.parametrize("seed", range(10))
def test_a_closed_eye_has_no_pupil(seed):
    assert find_pupil(draw_eye(CENTER, closed=True, seed=seed)) is None


@pytest.mark.parametrize("lid", [-0.05, 0.02, 0.1, 0.25])
@pytest.mark.parametrize("axes", [(27, 27), (44, 44), (40, 30)])
@pytest.mark.parametrize("is_lower_lid", [False, True])
def test_a_lid_beside_the_pupil_or_over_a_little_of_it_is_no_blink(lid, axes, is_lower_lid):
    grey = draw_eye((90, 95.5), axes_px=axes, angle_deg=90, lid=lid, iris=70)
    assert error_px(grey[::-1] if is_lower_lid else grey, (90, 95.5)) < 1.5


@pytest.mark.parametrize("lid", [0.55, 0.6, 0.7, 0.8])
@pytest.mark.parametrize("diameter", [27, 36, 44])
def test_a_lid_over_most_of_the_pupil_is_a_blink(lid, diameter):
    assert find_pupil(draw_eye(CENTER, axes_px=(diameter, diameter), lid=lid, iris=70)) is None


@pytest.mark.parametrize(("low", "high"), [(0, 0), (255, 255), (0, 255), (100, 104)])
def test_a_blank_or_noisy_image_has_no_pupil(low, high):
    grey = np.random.default_rng(0).integers(low, high + 1, (192, 192)).astype(np.uint8)
    assert find_pupil(grey) is None


def test_a_read_only_strided_image_gives_the_same_pupil():
    grey = draw_eye(CENTER)
    view = np.dstack([grey] * 3)[..., 1]
    view.flags.writeable = False
    assert find_pupil(view) == find_pupil(grey)


@pytest.mark.parametrize("shape", [(0, 0), (1, 1), (31, 64), (960, 240), (40, 100_000)])
def test_an_image_of_another_shape_is_refused_with_its_size(shape):
    with pytest.raises(BadMessageError, match=f"{shape[1]}x{shape[0]} pixels. Crop it to one eye"):
        find_pupil(np.zeros(shape, np.uint8))


def test_the_fit_ignores_a_hidden_arc_and_missing_points():
    turn = np.arange(40) * np.pi / 20
    points = np.column_stack([50 + 20 * np.cos(turn), 60 + 14 * np.sin(turn)])
    points[5:15, 1] = 64
    points[[20, 31]] = np.nan
    fitted = fit_ellipse(points, Ellipse(47, 58, 15, 15, 0), 0.08)
    assert fitted == pytest.approx((50, 60, 20, 14, 0), abs=0.1)


@pytest.mark.parametrize("points", [np.full((40, 2), np.nan), np.ones((40, 2)), np.c_[:40, :40]])
def test_points_that_make_no_ellipse_give_none(points):
    assert fit_ellipse(points.astype(float), Ellipse(20, 20, 10, 10, 0), 0.08) is None


def test_the_guided_filter_smooths_noise_and_keeps_an_edge():
    step = np.tile(np.repeat([50, 150], 32), (64, 1))
    smooth = guided_filter(np.random.default_rng(0).normal(step, 2).round().astype(np.uint8))
    assert smooth[:, :28].std() < 1
    assert smooth[:, 32].mean() - smooth[:, 31].mean() > 95
