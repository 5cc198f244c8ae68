"""Algorithm 2 step by step on whole images: the tests' oracle and the benchmark's baseline."""

from itertools import pairwise

import cv2
import numpy as np


def gaussian_pyramid(image, levels):
    pyramid = [image.astype(np.float32)]
    for _ in range(levels):
        pyramid.append(cv2.pyrDown(pyramid[-1]))
    return pyramid


def expanded(coarse, like):
    return cv2.pyrUp(coarse, dstsize=like.shape[1::-1])


def laplacian_pyramid(image, levels):
    gaussian = gaussian_pyramid(image, levels)
    return [fine - expanded(coarse, fine) for fine, coarse in pairwise(gaussian)] + gaussian[-1:]


def disc_mask(shape, disc):
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    return (columns - disc.x) ** 2 + (rows - disc.y) ** 2 <= disc.radius**2


def fused(image, other, mask, levels):
    """Return the image with the other one where the mask is set."""
    weights = (cv2.merge([level] * 3) for level in gaussian_pyramid(mask, levels))
    pyramids = laplacian_pyramid(image, levels), laplacian_pyramid(other, levels)
    *finer, result = (m * b + (1 - m) * a for m, a, b in zip(weights, *pyramids, strict=True))
    for level in reversed(finer):
        result = level + expanded(result, level)
    return result.round().clip(0, 255).astype(np.uint8)
