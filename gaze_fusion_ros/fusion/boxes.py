"""Each road user's box in the main image, from the camera's own and from its shape.

A detector's box follows what is visible, and jitters with it. A shape's outline is steady and
whole, but off by the road's slope and the error between the two sensors. A blend beats both.
"""

from __future__ import annotations

import math

import numpy as np

from gaze_fusion_ros.geometry.boxes import area, iou
from gaze_fusion_ros.geometry.view import BOTTOM, LEFT, RIGHT, TOP, View
from gaze_fusion_ros.support.arrays import Bools, Floats

_LEAST_SHARE_IN_VIEW = 0.5
# A detection that no track has taken is an outline's own from this overlap on.
_SAME_IOU = 0.3
# A box's jitter changes an overlap by about this.
_BETTER_IOU = 0.05
# Between the two sensors, pitch and roll are off by about the first two angles. One box shows that
# to within the third, and the error lasts about as long as a slope or a nod does.
_TILT_SIGMAS_RAD, _BOX_SIGMA_RAD, _TILT_LASTS_S = np.array([0.01, 0.02]), 0.008, 1.0
# Either falls short more often than it overshoots: the box by what is hidden, and the shape by what
# a lidar has not hit. So of two edges, the outer counts for this share.
_OUTER_SHARE, _OUTWARD = 0.75, np.array([-1, -1, 1, 1])
# A taller box is near, and its edges say more of its size than of the tilt.
_TALLEST_RAD = 0.15


class Boxes:
    """Learns how far outlines lie above or below the camera's boxes, as a line across the image."""

    def __init__(self) -> None:
        self._information, self._weighted_errors = np.zeros((2, 2)), np.zeros(2)

    def update(
        self,
        view: View,
        outlines: Floats,
        pictured: Floats,
        has_shape: Bools,
        detected: Floats,
        dt_s: float,
    ) -> tuple[Floats, Bools]:
        """Return the boxes, or NaN outside the image, and where the camera's is a neighbour's.

        `outlines` are edges, and `pictured` the boxes of the camera's tracks, or NaN. `detected`
        are all boxes of this frame, however weak.
        """
        kept = math.exp(-dt_s / _TILT_LASTS_S)
        self._information, self._weighted_errors = (
            kept * self._information,
            kept * self._weighted_errors,
        )
        own = pictured.copy()
        shapes = self._projected(view, outlines)
        is_swapped = _fits_another(own, shapes, has_shape)
        own[is_swapped] = np.nan
        is_blank = np.isnan(own[:, LEFT]) & ~np.isnan(shapes[:, LEFT])
        if len(detected) and is_blank.any():
            overlaps = np.nan_to_num(iou(np.where(np.isnan(own), shapes, own), detected))
            best = overlaps.argmax(axis=1)
            is_blank &= overlaps.max(axis=1) > _SAME_IOU
            is_blank &= overlaps.argmax(axis=0)[best] == np.arange(len(best))
            own[is_blank] = detected[best[is_blank]]
        has_both = has_shape & ~np.isnan(own[:, LEFT] + shapes[:, LEFT])
        if has_both.any():
            self._learn(outlines[has_both], view.edges(own[has_both]))
            steps = (shapes - own)[has_both]
            own[has_both] += steps * np.where(steps * _OUTWARD > 0, _OUTER_SHARE, 1 - _OUTER_SHARE)
        return np.where(np.isnan(own), shapes, own), is_swapped

    def _projected(self, view: View, outlines: Floats) -> Floats:
        boxes, edges = np.full(outlines.shape, np.nan), outlines.copy()
        if self._weighted_errors.any():
            prior = np.diag((_BOX_SIGMA_RAD / _TILT_SIGMAS_RAD) ** 2)
            tilt = np.linalg.solve(self._information + prior, self._weighted_errors)
            edges[:, [TOP, BOTTOM]] += (_across(edges) @ tilt)[:, None]
        if (is_in_view := area(view.clip(edges)) > _LEAST_SHARE_IN_VIEW * area(edges)).any():
            boxes[is_in_view] = view.boxes(edges[is_in_view])
        return boxes

    def _learn(self, outlines: Floats, edges: Floats) -> None:
        is_far = outlines[:, BOTTOM] - outlines[:, TOP] < _TALLEST_RAD
        rows, errors = _across(outlines[is_far]), (edges - outlines)[is_far]
        self._information += rows.T @ rows
        self._weighted_errors += rows.T @ (errors[:, TOP] + errors[:, BOTTOM]) / 2


def _fits_another(boxes: Floats, shapes: Floats, has_shape: Bools) -> Bools:
    """In a group, a camera's range is too rough to tell whose track is whose. Its box is not."""
    fits: Bools = has_shape & ~np.isnan(boxes[:, LEFT] + shapes[:, LEFT])
    if len(rows := fits.nonzero()[0]):
        overlaps = np.nan_to_num(iou(boxes[rows], shapes))
        fits[rows] = overlaps.max(axis=1) > overlaps[np.arange(len(rows)), rows] + _BETTER_IOU
    return fits


def _across(edges: Floats) -> Floats:
    """Return by how much each box sinks for a unit of pitch, and of roll."""
    return np.column_stack([np.ones(len(edges)), (edges[:, LEFT] + edges[:, RIGHT]) / 2])
