"""Fit the simulator's detector to the real one, on the labelled road users of `town`.

It prints the numbers that `gaze_fusion_ros/simulation/detector.py` holds.
"""

import os
from dataclasses import asdict

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import linear_sum_assignment, minimize
from scipy.special import expit, logit
from scipy.stats import norm
from scipy.stats import t as student

from benchmarks.reference import DRIVES, MODELS
from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.geometry.boxes import iou
from gaze_fusion_ros.samples import Label
from gaze_fusion_ros.simulation.detector import MIDDLE_AND_SIDES, BoxErrors

GROUPS = {"vehicles": ("car", "truck", "bus"), "people": ("person", "cyclist")}
LEAST_IOU = 0.3
FRAME_S = 0.1
FAR_LAG = 5
TOP_SCORE = 0.995
"""A score of 1 has no logit."""


def observations() -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the scored labels, and for each its edges' errors, its score and its log height.

    A miss has NaN errors and a NaN score. The height is a share of the image's width.
    """
    truth = np.genfromtxt(
        DRIVES / "town/truth.csv", delimiter=",", names=True, dtype=None, encoding="utf-8"
    )
    boxes = np.column_stack([truth[name] for name in ("x1", "y1", "x2", "y2")])
    sides = np.tile(boxes[:, 2:] - boxes[:, :2], 2)
    errors, scores = np.full(boxes.shape, np.nan), np.full(len(truth), np.nan)
    with Drive(DRIVES / "town/bag", Settings()) as drive:
        for frame, _ in Run(drive.settings).frames(drive):
            found = frame.detections[frame.detections.labels != Label.TRAFFIC_LIGHT]
            (rows,) = ((truth["stamp_ns"] == frame.stamp_ns) & (truth["id"] >= 0)).nonzero()
            overlap = iou(boxes[rows], found.boxes)
            for i, j in zip(*linear_sum_assignment(-overlap), strict=True):
                if overlap[i, j] >= LEAST_IOU:
                    errors[rows[i]] = (found.boxes[j] - boxes[rows[i]]) / sides[rows[i]]
                    scores[rows[i]] = min(found.scores[j], TOP_SCORE)
    kept = truth["scored"] == 1
    heights = np.log(sides[kept, 1] / drive.camera.lens.width)
    return truth[kept], errors[kept], scores[kept], heights


def persistence(truth: np.ndarray, residuals: np.ndarray) -> tuple[float, float]:
    """Return the share of the variance that lasts beyond a frame, and its time constant."""
    frames = np.round((truth["stamp_ns"] - truth["stamp_ns"].min()) / 1e9 / FRAME_S)

    def correlation(lag: int) -> float:
        is_pair = (truth["id"][:, None] == truth["id"]) & (frames[:, None] + lag == frames)
        first, second = is_pair.nonzero()
        return np.nanmean(residuals[first] * residuals[second]) / np.nanmean(residuals**2)

    time_s = (FAR_LAG - 1) * FRAME_S / np.log(correlation(1) / correlation(FAR_LAG))
    return min(correlation(1) * np.exp(FRAME_S / time_s), 1), time_s


def error_model(truth: np.ndarray, errors: np.ndarray, scores: np.ndarray) -> BoxErrors:
    """Fit the errors of the boxes' middles and sides, by maximum likelihood."""
    errors, times_s = errors @ MIDDLE_AND_SIDES, (truth["stamp_ns"] - truth["stamp_ns"][0]) / 1e9
    users = [(truth["id"] == i) & ~np.isnan(scores) for i in set(truth["id"])]

    def model_of(x: np.ndarray) -> BoxErrors:
        growth, time_s, tails = np.exp(x[8:11]).tolist()
        bias, sigma = tuple(x[:4].tolist()), tuple(np.exp(x[4:8]).tolist())
        return BoxErrors(bias, sigma, growth, float(expit(x[11])), time_s, tails)

    def cost(x: np.ndarray) -> float:
        model, total = model_of(x), 0.0
        for rows in users:
            factor = model.factor(times_s[rows], scores[rows])
            new = solve_triangular(factor, errors[rows] - model.bias, lower=True)
            total -= student.logpdf(new, model.tails, scale=model.sigma).sum()
            total += 4 * np.log(factor.diagonal()).sum()
        return total

    return model_of(minimize(cost, [0] * 4 + [-3] * 4 + [0, 0, 1, 0], method="L-BFGS-B").x)


def score_model(scores: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Fit a line to the score's logit, of which a miss says that it is under the threshold."""
    floor = logit(Settings().detector.min_score)

    def cost(model: np.ndarray) -> float:
        law = norm(model[0] + model[1] * heights, abs(model[2]))
        return -np.where(np.isnan(scores), law.logcdf(floor), law.logpdf(logit(scores))).sum()

    return minimize(cost, [0, 0, 2], method="Nelder-Mead").x


def main() -> None:
    """Print the fit for vehicles and for people."""
    os.environ.setdefault("GAZE_FUSION_MODELS", str(MODELS))
    everything = observations()
    for group, classes in GROUPS.items():
        kept = np.isin(everything[0]["class"], classes)
        truth, errors, scores, heights = (column[kept] for column in everything)
        line = score_model(scores, heights)
        fit = {
            **asdict(error_model(truth, errors, scores)),
            "logit_line": line[:2],
            "logit_sigma": line[2],
            "logit_persistence": persistence(truth, logit(scores) - line[0] - line[1] * heights),
        }
        expected = norm.cdf(
            logit(Settings().detector.min_score), np.polyval(line[1::-1], heights), line[2]
        )
        print(
            f"{group}: {len(truth)} labels of {len(set(truth['id']))} road users, "
            f"{np.isnan(scores).mean():.1%} missed ({expected.mean():.1%} in the fit)"
        )
        for name, value in fit.items():
            print(f"  {name} = {np.round(value, 3).tolist()}")


if __name__ == "__main__":
    main()
