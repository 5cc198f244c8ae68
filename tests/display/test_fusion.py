import numpy as np
import pytest

from benchmarks.fixtures.full_pyramid import disc_mask, fused
from gaze_fusion_ros.display.fusion import Disc, fuse


def harsh_pair(rng, shape):
    """Black and white only, and mostly opposite, so that the coarse levels differ too."""
    return (np.uint8(255) * (rng.random((*shape, 3)) < share) for share in (0.2, 0.8))


def assert_equals_the_full_pyramid(rng, shape, disc, levels):
    image, other = harsh_pair(rng, shape)
    expected = fused(image, other, disc_mask(shape, disc), levels)
    fuse(image, other.__getitem__, disc, levels)
    errors = np.abs(image.astype(int) - expected)
    assert errors.max() <= 1, (shape, disc, levels)
    assert np.count_nonzero(errors) <= 2 + errors.size / 1000, "more than ties in rounding"


@pytest.mark.parametrize("x", [-20, 0, 310.4, 620, 640])
@pytest.mark.parametrize("y", [-20, 0, 187.5, 374])
def test_it_equals_the_full_pyramid_in_the_middle_and_at_every_border(x, y):
    assert_equals_the_full_pyramid(np.random.default_rng(0), (375, 621), Disc(x, y, 35), 4)


def test_it_equals_the_full_pyramid_at_any_size_and_depth():
    rng = np.random.default_rng(1)
    for _ in range(200):
        height, width = rng.integers(1, 300, 2)
        disc = Disc(rng.uniform(-30, width + 30), rng.uniform(-30, height + 30), rng.uniform(1, 50))
        assert_equals_the_full_pyramid(rng, (height, width), disc, int(rng.integers(0, 7)))


def test_the_mask_selects_the_patch_and_only_its_neighbourhood_is_asked_for():
    image, shapes = np.zeros((1080, 1920, 3), np.uint8), []

    def white(window):
        shapes.append(image[window].shape)
        return np.full_like(image[window], 255)

    fuse(image, white, Disc(900, 500, 35), 3)
    assert image[500, 900].tolist() == [255] * 3
    assert not image[:, :830].any()
    assert max(*shapes) < 160


def test_a_disc_far_outside_changes_nothing():
    image = np.zeros((90, 160, 3), np.uint8)
    for x, y in (-1e6, 40), (80, 1e6):
        fuse(image, None, Disc(x, y, 35), 3)
    assert not image.any()
