"""Loads the tracker's compiled code, so that no frame waits for it."""

from functools import cache

import numpy as np

from gaze_fusion_ros.support import kalman
from gaze_fusion_ros.tracking import birth, correction, motion, view
from gaze_fusion_ros.tracking.association import associate
from gaze_fusion_ros.tracking.box_noise import count_rough, edge_sigmas
from gaze_fusion_ros.tracking.measurement import expect_boxes
from gaze_fusion_ros.tracking.report import estimates, settle_boxes
from gaze_fusion_ros.tracking.table import TrackTable
from gaze_fusion_ros.tracking.view import Measurements, Viewpoint


@cache
def load_compiled_code() -> None:
    """Call each entry point on no tracks. numba goes by the arguments' types alone."""
    table, measurements, rows = TrackTable.empty(), Measurements.none(), np.empty(0, int)
    filters, point = table.filters, Viewpoint(0.0, 0.0, 1.0, 0.0)
    step = motion.Step._make([0.0] * 6 + [True] + [0.0] * 3)
    edges, frame = view.enclosing_edges(np.empty((0, 3))), np.zeros(4)
    view.cut_edges(view.clipped(edges, frame), edges, frame, frame)
    view.angular_bounds(edges, 0.0)
    sigmas = edge_sigmas(measurements, 1.0, 1.0)
    birth.start(filters, rows, measurements, sigmas, point, step, 1.0)
    motion.predict(filters, step, 1.0)
    expected = kalman.Gaussians(*expect_boxes(filters, point))
    associate(expected, expected.mean, table.labels, table.handicaps, measurements, sigmas)
    correction.with_boxes(filters, expected, rows, rows, measurements.edges, sigmas, point, 1.0)
    count_rough(edges, sigmas)
    table.record(rows, measurements, table.scores, 1.0)
    estimates(filters, rows, point, 1.0)
    settle_boxes(edges, edges, edges, edges, table.scores, table.seen)
    kalman.update(np.zeros(1), np.eye(1), np.zeros(1), np.eye(1), np.eye(1))
    kalman.reweigh(np.ones(1), np.zeros(1))
