"""Fit the simulator's detector to two real ones, on the labelled road users of their drives.

It prints the numbers that `gaze_fusion_ros/simulation/detector.py` holds.
"""

import os
from dataclasses import asdict
from pathlib import Path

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
from gaze_fusion_ros.geometry.boxes import area, intersection, iou
from gaze_fusion_ros.samples import Label
from gaze_fusion_ros.simulation.detector import MIDDLE_AND_SIDES, BoxErrors

GROUPS = {"vehicles": ("car", "truck", "bus"), "people": ("person", "cyclist")}
DETECTORS = {"tiny": "town", "large": "boxes-*"}
FRAMES_A_USER = 160
LEAST_IOU = 0.3
MOST_HIDDEN = 0.1
"""The simulator hides road users by itself, so the fit is of those in full view."""
FRAME_S = 0.1
FAR_LAG = 5
TOP_SCORE = 0.995
"""A score of 1 has no logit."""


def observations(folder: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the scored labels, and for each its edges' errors, its score and its log height.

    A miss has NaN errors and a NaN score. The height is a share of the image's width.
    """
    truth = np.genfromtxt(
        folder / "truth.csv", delimiter=",", names=True, dtype=None, encoding="utf-8"
    )
    boxes = np.column_stack([truth[name] for name in ("x1", "y1", "x2", "y2")])
    sides = np.tile(boxes[:, 2:] - boxes[:, :2], 2)
    errors, scores = np.full(boxes.shape, np.nan), np.full(len(truth), np.nan)
    hidden = np.zeros(len(truth))
    with Drive(folder / "bag", Settings()) as drive:
        for frame, _ in Run(drive.settings).frames(drive):
            found = frame.detections[frame.detections.labels != Label.TRAFFIC_LIGHT]
            (rows,) = ((truth["stamp_ns"] == frame.stamp_ns) & (truth["id"] >= 0)).nonzero()
            nearer = truth["x"][rows] < truth["x"][rows, None]
            covered = (intersection(boxes[rows], boxes[rows]) * nearer).max(axis=1, initial=0)
            hidden[rows] = covered / area(boxes[rows])
            overlap = iou(boxes[rows], found.boxes)
            for i, j in zip(*linear_sum_assignment(-overlap), strict=True):
                if overlap[i, j] >= LEAST_IOU:
                    errors[rows[i]] = (found.boxes[j] - boxes[rows[i]]) / sides[rows[i]]
                    scores[rows[i]] = min(found.scores[j], TOP_SCORE)
    kept = (truth["scored"] == 1) & (hidden < MOST_HIDDEN)
    heights = np.log(sides[kept, 1] / drive.camera.lens.width)
    rows = [(f"{folder.name} {row['id']}", row["class"], row["stamp_ns"]) for row in truth[kept]]
    labels = np.array(rows, [("id", "U32"), ("class", "U16"), ("stamp_ns", np.int64)])
    return labels, errors[kept], scores[kept], heights


def persistence(truth: np.ndarray, residuals: np.ndarray) -> tuple[float, float]:
    """Return the share of the variance that lasts beyond a frame, and its time constant."""
    frames = np.round((truth["stamp_ns"] - truth["stamp_ns"].min()) / 1e9 / FRAME_S)
    by_frame = dict(zip(zip(truth["id"], frames, strict=True), residuals, strict=True))

    def correlation(lag: int) -> float:
        later = [by_frame.get((user, frame + lag), np.nan) for user, frame in by_frame]
        return np.nanmean(residuals * later) / np.nanmean(residuals**2)

    time_s = (FAR_LAG - 1) * FRAME_S / np.log(correlation(1) / correlation(FAR_LAG))
    return min(correlation(1) * np.exp(FRAME_S / time_s), 1), time_s


def error_model(truth: np.ndarray, errors: np.ndarray, scores: np.ndarray) -> BoxErrors:
    """Fit the errors of the boxes' middles and sides, by maximum likelihood."""
    errors, times_s = errors @ MIDDLE_AND_SIDES, (truth["stamp_ns"] - truth["stamp_ns"][0]) / 1e9
    users = [
        ((truth["id"] == user) & ~np.isnan(scores)).nonzero()[0][:FRAMES_A_USER]
        for user in sorted(set(truth["id"]))
    ]

    def model_of(x: np.ndarray) -> BoxErrors:
        growth, time_s, tails = np.exp(x[8:11]).tolist()
        bias, sigma = tuple(x[:4].tolist()), tuple(np.exp(x[4:8]).tolist())
        return BoxErrors(bias, sigma, growth, float(expit(x[11])), time_s, tails)

    def cost(x: np.ndarray) -> float:
        model, total, news = model_of(x), 0.0, []
        for rows in users:
            factor = model.factor(times_s[rows], scores[rows])
            news.append(solve_triangular(factor, errors[rows] - model.bias, lower=True))
            total += 4 * np.log(factor.diagonal()).sum()
        return total - student.logpdf(np.vstack(news), model.tails, scale=model.sigma).sum()

    return model_of(minimize(cost, [0] * 4 + [-3] * 4 + [0, 0, 1, 0], method="L-BFGS-B").x)


def score_model(scores: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Fit a line to the score's logit, its scatter, and the share of misses at any score."""
    floor, found = logit(Settings().detector.min_score), ~np.isnan(scores)

    def cost(model: np.ndarray) -> float:
        law, lapse = norm(model[0] + model[1] * heights, abs(model[2])), expit(model[3])
        missed = np.log(lapse + (1 - lapse) * law.cdf(floor))
        return -np.where(found, np.log1p(-lapse) + law.logpdf(logit(scores)), missed).sum()

    start = [
        *np.polyfit(heights[found], logit(scores[found]), 1)[::-1],
        logit(scores[found]).std(),
        -3,
    ]
    *line, lapse = minimize(cost, start, method="Nelder-Mead").x
    return np.array([*line, expit(lapse)])


def print_fits(pattern: str) -> None:
    """Print the fit for vehicles and for people, on the drives with such a name."""
    drives = map(observations, sorted(DRIVES.glob(pattern)))
    everything = [np.concatenate(column) for column in zip(*drives, strict=True)]
    for group, classes in GROUPS.items():
        kept = np.isin(everything[0]["class"], classes)
        truth, errors, scores, heights = (column[kept] for column in everything)
        line = score_model(scores, heights)
        fit = {
            **asdict(error_model(truth, errors, scores)),
            "logit_line": line[:2],
            "logit_sigma": line[2],
            "logit_persistence": persistence(truth, logit(scores) - line[0] - line[1] * heights),
            "lapse_share": line[3],
        }
        print(f"{group}: {len(truth)} labels of {len(set(truth['id']))} road users")
        for name, value in fit.items():
            print(f"  {name} = {np.round(value, 3).tolist()}")


if __name__ == "__main__":
    os.environ.setdefault("GAZE_FUSION_MODELS", str(MODELS))
    for detector, drive_names in DETECTORS.items():
        print(f"== {detector}")
        print_fits(drive_names)
