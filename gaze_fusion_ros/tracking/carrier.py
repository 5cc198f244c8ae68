"""Carries the tracks' boxes from image to image with the optical flow."""

from __future__ import annotations

import numpy as np

from gaze_fusion_ros.geometry.box_motion import BoxMotions, box_motions
from gaze_fusion_ros.geometry.view import View, clipped
from gaze_fusion_ros.samples import Flow, Frame
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints
from gaze_fusion_ros.tracking.flow import GROWTH, GROWTH_VARIANCE, displacements, with_flow
from gaze_fusion_ros.tracking.motion import Step
from gaze_fusion_ros.tracking.state import PERSON
from gaze_fusion_ros.tracking.table import TrackTable

# A video judders where its flow changes by this factor from one frame to the next. It is then taken
# to do so for this long.
_JUDDER_FACTOR, _JUDDER_NS = 1.4, 10**9
# A track's usual scatter follows about its last three measurements.
_SCATTER_GAIN = 0.3


class Carrier:
    """Moves each box with the points on it, and gives the filters its shift and growth."""

    def __init__(self) -> None:
        self._stamp_ns = 0
        self._step: Step | None = None
        """The vehicle's travel since the filters last took the displacements."""
        self._flow_px = 0.0
        self._judders_until_ns = 0

    @property
    def is_mid_span(self) -> bool:
        """Whether a track that starts now has missed a part of the present sum."""
        return self._step is not None

    def update(self, table: TrackTable, view: View, frame: Frame, step: Step) -> None:
        """Take a frame, to which the filters have been predicted."""
        is_here = (table.seen | table.is_carried) & (table.unseen_s < table.parameters.carry_s)
        table.is_carried = np.zeros(len(table), bool)
        flow, last_ns, self._stamp_ns = frame.flow, self._stamp_ns, frame.stamp_ns
        if flow is None or flow.since_ns != last_ns:
            table.displacements[:], self._step = 0.0, None
            return

        (rows,) = is_here.nonzero()
        before = table.boxes[rows]
        motions = _motions(before, table.seen[rows], flow)
        now = motions.moved(before)
        (known,) = (motions.is_known & view.in_image(now)).nonzero()
        rows, edges = rows[known], (view.edges(before[known]), view.edges(now[known]))
        table.displacements[rows] += displacements(*edges, motions.take(known), view.pixel_rad)
        table.boxes[rows], table.is_carried[rows] = clipped(now[known], view.image_box), True
        table.displacements[~table.is_carried] = np.nan

        # A video that repeats or drops pictures would show all stop and leap, frame by frame.
        self._step = step = step.after(self._step) if self._step else step
        if not self._judders(flow) or step.dt_s >= table.parameters.flow_span_s:
            (rows,) = np.isfinite(table.displacements[:, GROWTH]).nonzero()
            _keep_usual_scatter(table, rows[table.labels[rows] == PERSON])
            measured = rows, view.edges(table.boxes[rows]), table.displacements[rows]
            window_rad, parameters = flow.window_px * view.pixel_rad, table.parameters.record
            with_flow(table.filters, *measured, window_rad, view.point, step, parameters)
            table.displacements[:], self._step = 0.0, None

    def _judders(self, flow: Flow) -> bool:
        """Take each frame's flow, and tell whether the pictures have lately come unevenly."""
        lengths_px = np.abs(flow.after - flow.before)
        now_px = float(lengths_px.sum()) / max(lengths_px.size, 1) + 2 * flow.noise_px
        last_px, self._flow_px = self._flow_px or now_px, now_px
        if max(now_px, last_px) > _JUDDER_FACTOR * min(now_px, last_px):
            self._judders_until_ns = self._stamp_ns + _JUDDER_NS
        return self._stamp_ns <= self._judders_until_ns


def _motions(boxes: Floats, seen: Bools, flow: Flow) -> BoxMotions:
    """Fit each box's motion. One that is detected is not left without points by one that coasts."""
    motions = box_motions(boxes, flow.before, flow.after, flow.noise_px)
    if (is_robbed := seen & ~motions.is_known).any() and not seen.all():
        again = box_motions(boxes[seen], flow.before, flow.after, flow.noise_px)
        for column, own in zip(motions, again, strict=True):
            column[is_robbed] = own[is_robbed[seen]]
    return motions


def _keep_usual_scatter(table: TrackTable, rows: Ints) -> None:
    """Trust the growth of these people no more than their points usually deserve.

    Points on limbs agree best while little moves, so their scatter alone favours a slow growth.
    """
    own, usual = table.displacements[rows, GROWTH_VARIANCE], table.growth_variances[rows]
    usual = np.where(np.isnan(usual), own, usual + _SCATTER_GAIN * (own - usual))
    table.growth_variances[rows] = usual
    table.displacements[rows, GROWTH_VARIANCE] = np.maximum(own, usual)
