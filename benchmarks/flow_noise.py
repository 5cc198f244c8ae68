"""Fit the simulator's optical flow to the real one, on the labelled road users of two drives.

It prints the numbers that `gaze_fusion_ros/simulation/flow.py` holds. The labels' own errors are
in the fit, so it errs on the noisy side: the lead's growth in `closing`, against its lidar, shows
by how much.
"""

import os
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy.optimize import linear_sum_assignment, minimize
from scipy.signal import savgol_filter
from scipy.special import expit
from scipy.stats import norm
from scipy.stats import t as student

from benchmarks.detector_noise import FRAME_S, GROUPS, LEAST_IOU
from benchmarks.reference import DRIVES, MODELS
from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.geometry.box_motion import CORE, box_motions
from gaze_fusion_ros.geometry.boxes import iou
from gaze_fusion_ros.samples import Flow, Frame, Label
from gaze_fusion_ros.simulation.flow import FlowError, FlowFit, Spread
from gaze_fusion_ros.vision.flow import GRID

LABELLED = ("town", "junction")
LAGS = np.arange(1, 11)
LIDAR_AHEAD_OF_CAMERA_M = -0.27
STEP = np.dtype(
    [
        *(("id", "U32"), ("class", "U16"), ("frame", int), ("width", float), ("height", float)),
        *(("true", float, 3), ("found", float, 3), ("scatter", float), ("kept", float)),
    ]
)
"""One road user from one frame to the next. Its motions are those of `FlowFit.errors`."""


def frames_of(name: str) -> list[Frame]:
    """Return a drive's frames with their detections and flow."""
    with Drive(DRIVES / name / "bag", Settings()) as drive:
        return [frame for frame, _ in Run(drive.settings).frames(drive)]


def steps(name: str) -> Iterator[tuple]:
    """Yield a `STEP` for each scored road user that has just been detected."""
    table = DRIVES / name / "truth.csv"
    truth = np.genfromtxt(table, delimiter=",", names=True, dtype=None, encoding="utf-8")
    truth = truth[truth["scored"] == 1]
    boxes = np.column_stack([truth[edge] for edge in ("x1", "y1", "x2", "y2")])
    states = np.column_stack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 3] - boxes[:, 1]])
    row_of = {(each["id"], each["stamp_ns"]): row for row, each in enumerate(truth)}
    for number, (earlier, frame) in enumerate(pairwise(frames_of(name))):
        found = earlier.detections[earlier.detections.labels != Label.TRAFFIC_LIGHT]
        (rows,) = (truth["stamp_ns"] == earlier.stamp_ns).nonzero()
        overlap, lens = iou(boxes[rows], found.boxes), frame.camera.lens
        for i, j in zip(*linear_sum_assignment(-overlap), strict=True):
            row, later = rows[i], row_of.get((truth["id"][rows[i]], frame.stamp_ns))
            if overlap[i, j] < LEAST_IOU or later is None:
                continue
            # A box that the border cuts does not move as its road user does.
            both = boxes[[row, later]]
            if both.min() > 1 and (both[:, 2:] < (lens.width - 2, lens.height - 2)).all():
                who = f"{name} {truth['id'][row]}", truth["class"][row], number
                true = states[later] - states[row]
                seen = measured(found.boxes[j], states[row], frame.flow)
                yield *who, lens.width, states[row, 2], true, *seen


def measured(box: np.ndarray, state: np.ndarray, flow: Flow) -> tuple[np.ndarray, float, float]:
    """Return the motion of the true centre and height, the points' scatter, and the share kept."""
    fit = box_motions(box[None], flow.before, flow.after, flow.noise_px)
    if not fit.is_known[0]:
        return np.full(3, np.nan), np.nan, np.nan

    def shifts(points: np.ndarray) -> np.ndarray:
        return fit.shifts_px[0] + (fit.scales[0] - 1) * (points - (box[:2] + box[2:]) / 2)

    places = (flow.before - box[:2]) / (box[2:] - box[:2])
    on_core = ((places > np.add(CORE[:2], -0.02)) & (places < np.add(CORE[2:], 0.02))).all(axis=1)
    residuals = (flow.after - flow.before - shifts(flow.before))[on_core]
    scatter_px = np.median(np.hypot(*residuals.T)) / np.sqrt(2 * np.log(2))
    motion = np.append(shifts(state[:2]), (fit.scales[0, 1] - 1) * state[2])
    return motion, scatter_px, min(on_core.sum() / len(GRID), 1)


def spread_of(x: np.ndarray) -> Spread:
    """Return the spread with these logarithms."""
    return Spread(*(float(f"{value:.2g}") for value in np.exp(x[:3]).round(6)))


def error_model(rows: np.ndarray, axis: int) -> FlowError:
    """Fit one motion's error by maximum likelihood, and its persistence to its correlations."""
    true, found = rows["true"][:, axis], rows["found"][:, axis]

    def law(x: np.ndarray) -> object:
        scale = Spread(*np.exp(x[:3])).px(rows["width"], rows["height"], true)
        return student(2 + np.exp(x[4]), x[3] * true, scale)

    x = minimize(lambda x: -law(x).logpdf(found).sum(), [-9, -6, -2, 1, 0], method="L-BFGS-B").x
    scores = norm.ppf(law(x).cdf(found))
    by_frame = dict(zip(zip(rows["id"], rows["frame"], strict=True), scores, strict=True))
    correlations = [
        np.nanmean(scores * [by_frame.get((user, frame + lag), np.nan) for user, frame in by_frame])
        for lag in LAGS
    ]

    def misfit(y: np.ndarray) -> float:
        return np.sum((expit(y[0]) * np.exp(-LAGS * FRAME_S / np.exp(y[1])) - correlations) ** 2)

    y = minimize(misfit, [0, 0], bounds=[(-5, 5), (-2.5, 2.5)]).x
    persistence = round(float(expit(y[0])), 2), round(float(np.exp(y[1])), 2)
    tails = round(float(min(2 + np.exp(x[4]), 100)), 1)
    return FlowError(spread_of(x), round(float(x[3]), 3), tails, persistence)


def flow_fit(everything: np.ndarray) -> FlowFit:
    """Fit one group of road users."""
    rows = everything[~np.isnan(everything["scatter"])]
    motions_px = np.linalg.norm(rows["true"], axis=1)

    def misfit(x: np.ndarray) -> float:
        scatter_px = Spread(*np.exp(x)).px(rows["width"], rows["height"], motions_px)
        return np.sum(np.log(scatter_px / rows["scatter"]) ** 2)

    return FlowFit(
        tuple(error_model(rows, axis) for axis in range(3)),
        spread_of(minimize(misfit, [-9, -6, -3]).x),
        kept_share=round(float(rows["kept"].mean()), 2),
        lapse_share=round(1 - len(rows) / len(everything), 3),
    )


def check_on_closing(error: FlowError) -> None:
    """Compare the fit with the error of the lead's growth in a drive that had no part in it."""
    lidar = np.genfromtxt(DRIVES / "closing/lidar_range.csv", delimiter=",", names=True)
    ranges_m = savgol_filter(lidar["x_median_m"] + LIDAR_AHEAD_OF_CAMERA_M, 9, 2)
    errors, expected = [], []
    for number, (earlier, frame) in enumerate(pairwise(frames_of("closing")[:50])):
        boxes, width = earlier.detections.boxes, frame.camera.lens.width
        ahead = boxes[(boxes[:, 0] < width / 2) & (boxes[:, 2] > width / 2)]
        if len(ahead):
            box = ahead[ahead[:, 3].argmax()]
            state = np.append((box[:2] + box[2:]) / 2, box[3] - box[1])
            true = state[2] * (ranges_m[number] / ranges_m[number + 1] - 1)
            errors.append(measured(box, state, frame.flow)[0][2] - true)
            scale = error.spread.px(width, state[2], true)
            expected.append(scale * student.ppf(0.75, error.tails))
    print(
        f"closing: the height's change is off by {np.nanmedian(np.abs(errors)):.2f} px at the "
        f"median of {len(errors)} frames, and by {np.median(expected):.2f} px in the fit"
    )


def main() -> None:
    """Print the fit for vehicles and for people."""
    os.environ.setdefault("GAZE_FUSION_MODELS", str(MODELS))
    everything = np.array([step for name in LABELLED for step in steps(name)], STEP)
    fits = {}
    for group, classes in GROUPS.items():
        rows = everything[np.isin(everything["class"], classes)]
        fits[group] = flow_fit(rows)
        print(f"{group}: {len(rows)} steps of {len(set(rows['id']))} road users\n  {fits[group]}")
    check_on_closing(fits["vehicles"].errors[2])


if __name__ == "__main__":
    main()
