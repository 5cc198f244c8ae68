"""Fits a few of the tracker's parameters, and validates the fit on each drive left out in turn.

The loss jumps whenever an association changes, so it has no useful gradient. Every drive is
therefore replayed at the points of one Sobol sequence round the start. A Gaussian process smooths
those losses, and L-BFGS-B finds its minimum. The points depend on no drive, so the same replays
serve every fold, and no fold learns anything from the drive that it leaves out.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.detection.detector import workers_for_throughput
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.learning.tracker.scoring import Annotations, Score, score_drive
from gaze_fusion_ros.learning.tracker.search_space import SearchSpace
from gaze_fusion_ros.parameters import StageParameters, load_parameters
from gaze_fusion_ros.pipeline import Pipeline
from gaze_fusion_ros.results import FrameResult
from gaze_fusion_ros.samples import Frame, Sample
from gaze_fusion_ros.simulation.bag import BAG, TRUTH
from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.feedback import Note, Progress, silent

# What depends on the detector and the camera, each with the largest factor by which it may move.
# The process noise is left out: ordinary drives hold no emergencies, so a fit to them would lower
# it, and delay the warnings.
_FREE = {
    "white_noise_factors": 1.5,
    "bias_factors": 1.5,
    "bias_time_s": 2.0,
    "pitch_sigma_rad": 2.0,
    "slope_sigma_rad": 2.0,
    "range_bias_share": 2.0,
    "clutter_factors": 1.3,
    "coasting_penalty_per_s": 1.5,
}
# A parameter goes to the end of its range only if that gains about this share of the loss.
_PRIOR_SHARE = 0.002


@dataclass(frozen=True, slots=True)
class TrackerFit:
    """The new parameters, and three scores for each drive."""

    parameters: StageParameters
    factors: dict[str, float]
    """By how much each free parameter was multiplied."""
    start: list[Score]
    fitted: list[Score]
    held_out: list[Score]
    """With the parameters fitted to all other drives. Empty if there is only one drive."""


def train_tracker(
    folders: Sequence[Path],
    settings: Settings,
    trials: int,
    free: Sequence[str] = (),
    *,
    report: Note = silent,
    progress: Progress = silent,
) -> TrackerFit:
    """Fit the parameters that the settings choose to these folders of `bag` and `truth.csv`."""
    space = SearchSpace(load_parameters(settings.tracking), "tracking", _FREE, free, trials)
    if len({folder.resolve() for folder in folders}) < len(folders):
        raise GazeFusionError("A drive is named twice, so it could not be held out. Name it once.")
    truths = [_truth_of(folder) for folder in folders]
    drives = []
    for folder, truth in zip(folders, truths, strict=True):
        report(f"Reading {folder}")
        drives.append(_CachedDrive(folder, truth, settings, space.start, report))

    points = space.design()
    done, replays = count(1), len(drives) * (len(points) + 1 + (len(drives) > 1))

    def scored(drive: _CachedDrive, point: Floats) -> Score:
        score = score_drive(drive.results(space.at(point)), drive.truth)
        progress(next(done), replays)
        return score

    start = [scored(drive, points[0]) for drive in drives]
    for folder, score in zip(folders, start, strict=True):
        if not len(score.errors):
            raise GazeFusionError(
                f"No track matches a box of {folder / TRUTH}, so there is nothing to fit. Give the "
                "boxes in pixels of the bag's images, and check that a replay finds road users."
            )
    costs = np.array(
        [[score.cost for score in start]]
        + [[scored(drive, point).cost for drive in drives] for point in points[1:]]
    )
    best = smoothed_minimum(points, costs.sum(axis=1))
    held_out = [
        scored(drive, smoothed_minimum(points, np.delete(costs, index, axis=1).sum(axis=1)))
        for index, drive in enumerate(drives if len(drives) > 1 else [])
    ]
    names = ", ".join(folder.resolve().name for folder in folders)
    parameters = space.at(best).model_copy(update={"fitted_to": names})
    fitted = [scored(drive, best) for drive in drives]
    return TrackerFit(parameters, space.factors(best), start, fitted, held_out)


def smoothed_minimum(points: Floats, costs: Floats) -> Floats:
    """Return the best point from -1 to 1 on each axis. The first of `points` is the start, at 0."""
    axes = points.shape[1]
    # No length scale is under half the range, so the surrogate takes the jumps for noise.
    kernel = ConstantKernel(10, (0.1, 1e3)) * RBF(np.full(axes, 3.0), (1.0, 100.0))
    kernel += WhiteKernel(0.1, (1e-3, 1))
    surrogate = GaussianProcessRegressor(
        kernel, normalize_y=True, n_restarts_optimizer=2, random_state=0
    )
    with warnings.catch_warnings():
        # A parameter without effect takes its length scale to the bound, as it should.
        warnings.simplefilter("ignore", ConvergenceWarning)
        surrogate.fit(points, 100 * costs / costs[0])

    def percent(point: Floats) -> float:
        return float(surrogate.predict(point[None])[0] + 100 * _PRIOR_SHARE * point @ point)

    # The gradient takes a wide step, since the prediction has rounding noise.
    found = minimize(
        percent, points[0], method="L-BFGS-B", bounds=[(-1, 1)] * axes, options={"eps": 1e-5}
    )
    best: Floats = found.x
    return best


class _RecordingPipeline(Pipeline):
    """Keeps all that enters the core, less the pixels."""

    def __init__(self, settings: Settings, parameters: StageParameters) -> None:
        super().__init__(settings, parameters)
        self.inputs: list[Sample | Frame] = []

    def add(self, sample: Sample) -> None:
        self.inputs.append(sample)
        super().add(sample)

    def process(self, frame: Frame) -> FrameResult | None:
        result = super().process(frame)  # It passes the frame's gaze rays to `add`.
        self.inputs.append(replace(frame, image=None, scene=None, features=None, rays=()))
        return result


class _CachedDrive:
    """A drive that has been read and detected once. Nothing ahead of the core depends on tracks."""

    def __init__(
        self,
        folder: Path,
        truth: Annotations,
        settings: Settings,
        parameters: StageParameters,
        report: Note,
    ) -> None:
        with Drive(folder / BAG, settings) as drive:
            recorder = _RecordingPipeline(drive.settings, parameters)
            run = Run(drive.settings, workers_for_throughput(), report, pipeline=recorder)
            if drive.needs_detector:
                run.prepare(drive.camera)
            stamps_ns = {result.stamp_ns for result in run.results(drive)}
            for loss in drive.losses:
                report(loss)
        shared = len(stamps_ns & truth.rows_at.keys())
        if 2 * shared < len(truth.rows_at):
            raise GazeFusionError(
                f"Only {shared} of the {len(truth.rows_at)} stamps in {folder / TRUTH} are those "
                "of a camera frame. Give each row its image's header stamp, with all digits."
            )
        self.truth, self._settings, self._inputs = truth, drive.settings, recorder.inputs
        self._annotated = truth.annotated(stamps_ns)

    def results(self, parameters: StageParameters) -> Iterator[FrameResult]:
        """Replay the core alone with these parameters, and yield the annotated frames."""
        pipeline = Pipeline(self._settings, parameters)
        for item in self._inputs:
            if not isinstance(item, Frame):
                pipeline.add(item)
            elif (result := pipeline.process(item)) and result.stamp_ns in self._annotated:
                yield result


def _truth_of(folder: Path) -> Annotations:
    if not ((folder / BAG).exists() and (folder / TRUTH).is_file()):
        raise GazeFusionError(
            f"{folder} is no drive with truth. Give a folder that holds {BAG} and {TRUTH}, "
            "as `gaze-fusion simulate` writes one."
        )
    return Annotations.read(folder / TRUTH)
