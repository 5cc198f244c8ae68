"""Carries the tracks' boxes from image to image with the optical flow."""

from __future__ import annotations

import numpy as np

from gaze_fusion_ros.geometry.box_motion import box_motions
from gaze_fusion_ros.geometry.view import View, clipped
from gaze_fusion_ros.samples import Frame
from gaze_fusion_ros.tracking.flow import GROWTH, displacements, with_flow
from gaze_fusion_ros.tracking.motion import Step
from gaze_fusion_ros.tracking.table import TrackTable


class Carrier:
    """Moves each box with the points on it, and gives the filters its shift and growth."""

    def __init__(self) -> None:
        self._stamp_ns = 0
        self._step: Step | None = None
        """The vehicle's travel since the filters last took the displacements."""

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
        motions = box_motions(before, flow.before, flow.after, flow.noise_px)
        now = motions.moved(before)
        (known,) = (motions.is_known & view.in_image(now)).nonzero()
        rows, edges = rows[known], (view.edges(before[known]), view.edges(now[known]))
        table.displacements[rows] += displacements(*edges, motions.take(known), view.pixel_rad)
        table.boxes[rows], table.is_carried[rows] = clipped(now[known], view.image_box), True
        table.displacements[~table.is_carried] = np.nan

        # A video that repeats or drops pictures would show all stop and leap, frame by frame.
        self._step = step = step.after(self._step) if self._step else step
        if step.dt_s >= table.parameters.flow_span_s:
            (rows,) = np.isfinite(table.displacements[:, GROWTH]).nonzero()
            measured = rows, view.edges(table.boxes[rows]), table.displacements[rows]
            window_rad, parameters = flow.window_px * view.pixel_rad, table.parameters.record
            with_flow(table.filters, *measured, window_rad, view.point, step, parameters)
            table.displacements[:], self._step = 0.0, None
