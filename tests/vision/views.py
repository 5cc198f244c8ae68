import cv2
import numpy as np

from benchmarks.fixtures.bag_builder import HEIGHT, WIDTH


def view(seed=0):
    """Return a picture such as a working camera gives: sharp shapes under a plain sky."""
    blocks = np.random.default_rng(seed).integers(40, 220, (9, 16, 1), np.uint8).repeat(3, axis=2)
    blocks[:3] = 200
    return cv2.resize(blocks, (WIDTH, HEIGHT), interpolation=cv2.INTER_NEAREST)
