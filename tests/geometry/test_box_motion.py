import numpy as np
import pytest

from gaze_fusion_ros.geometry.box_motion import CORE, box_motions

BOX = np.array([100.0, 50, 200, 130])
NOISE_PX = 0.05


def points_on(box, count=20, seed=0):
    shares = np.random.default_rng(seed).uniform(CORE[:2], CORE[2:], (count, 2))
    return box[:2] + shares * (box[2:] - box[:2])


def moved(points, box, shift_px, scale=1.0):
    centre = (box[:2] + box[2:]) / 2
    return centre + (points - centre) * scale + shift_px


def motion_of(before, after):
    return box_motions(BOX[None], before, after, NOISE_PX)


@pytest.mark.parametrize(("shift_px", "scale"), [((0, 0), 1), ((7, -2), 1.04), ((-30, 1), 0.9)])
def test_a_box_shifts_and_grows_with_its_points(shift_px, scale):
    before = points_on(BOX)
    motions = motion_of(before, moved(before, BOX, shift_px, scale))
    expected = moved(BOX.reshape(2, 2), BOX, shift_px, scale).ravel()
    assert motions.is_known[0]
    assert motions.moved(BOX[None])[0] == pytest.approx(expected, abs=1e-6)


def test_a_quarter_of_the_points_may_be_on_the_background():
    before = points_on(BOX)
    after = moved(before, BOX, (6, 0), 1.02)
    after[:5] = before[:5]
    motions = motion_of(before, after)
    assert motions.shifts_px[0] == pytest.approx((6, 0), abs=0.01)
    assert motions.scales[0] == pytest.approx(1.02, abs=0.001)


def test_the_corners_of_a_box_and_all_outside_it_have_no_say():
    inside = points_on(BOX, 6)
    still = np.repeat([[102.0, 52], [198, 52], [150, 128], [400, 90]], 10, axis=0)
    motions = motion_of(np.vstack([inside, still]), np.vstack([inside + 3, still]))
    assert motions.shifts_px[0] == pytest.approx((3, 3))


def test_points_on_a_nearer_road_user_do_not_carry_the_one_behind_it():
    near = np.array([110.0, 40, 190, 190])
    before = points_on(near, 60)
    motions = box_motions(np.array([BOX, near]), before, before + 5, NOISE_PX)
    assert motions.is_known.tolist() == [False, True]


def test_two_boxes_on_one_road_user_share_its_points():
    before = points_on(BOX, 40)
    motions = box_motions(np.array([BOX, BOX + 4]), before, before + 5, NOISE_PX)
    assert motions.shifts_px == pytest.approx(np.full((2, 2), 5))


@pytest.mark.parametrize(("count", "scale"), [(0, 1.0), (4, 1.0), (20, 2.0), (20, 0.0)])
def test_a_box_stays_without_enough_points_or_with_an_impossible_growth(count, scale):
    before = points_on(BOX, count)
    motions = motion_of(before, moved(before, BOX, (5, 0), scale))
    assert not motions.is_known[0]
    assert motions.moved(BOX[None])[0].tolist() == BOX.tolist()


def test_points_in_one_place_give_a_shift_and_no_growth_worth_having():
    before = np.full((8, 2), (150.0, 90))
    motions = motion_of(before, before + 2)
    assert motions.shifts_px[0] == pytest.approx((2, 2))
    assert motions.growth_sigmas[0] > 1


@pytest.mark.parametrize("noise_px", [0.1, 0.5])
def test_the_sigmas_cover_the_errors_without_being_far_larger(noise_px):
    rng, scores = np.random.default_rng(1), []
    for seed in range(200):
        before = points_on(BOX, seed=seed)
        after = moved(before, BOX, (4, 0), 1.01) + rng.normal(0, noise_px, before.shape)
        motions = motion_of(before, after)
        shift = (motions.shifts_px[0, 0] - 4) / motions.shift_sigmas_px[0]
        scores.append((shift, np.log(motions.scales[0, 1] / 1.01) / motions.growth_sigmas[0]))
    assert np.std(scores, axis=0) == pytest.approx((0.75, 0.75), abs=0.35)
