"""From drives or stills to HAG-XAI's parameters, with their cross-validation.

Each object's map is scaled to a sum of 1, and the whole to a peak of 1. That cancels both
amplitudes and the length of both pairs of slopes, which no data can therefore tell. The four
numbers that remain are fitted: each pair's direction, and the logarithms of the variances.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, astuple, dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Literal

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.detection.attention.features import GRID
from gaze_fusion_ros.detection.detector import Detector
from gaze_fusion_ros.detection.lookup import AnyModel
from gaze_fusion_ros.detection.plan import Size
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.images import read_image
from gaze_fusion_ros.research.attention.stills import SIGMA_CELLS, Fixations
from gaze_fusion_ros.research.explanation.comparison import (
    Plausibility,
    backpropagate_frame,
    pcc_and_rmse,
    plausibility,
)
from gaze_fusion_ros.research.explanation.gradients import BackwardPass, Explainer
from gaze_fusion_ros.research.explanation.methods import HagTerms, hag_xai, heat_map
from gaze_fusion_ros.research.explanation.moments import (
    Choice,
    GazeMap,
    Moment,
    moments_of,
    open_drive,
)
from gaze_fusion_ros.research.explanation.outputs import (
    INITIAL_ROW,
    TRAINED_ROW,
    ParameterFile,
    Score,
)
from gaze_fusion_ros.research.explanation.parameters import INITIAL, HagParameters
from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.explanation_method import Method
from gaze_fusion_ros.support.feedback import Note, Progress, silent
from gaze_fusion_ros.support.torch_threads import one_thread

_FOLDS = 5
GAP_S = 2.0
"""No moment this near to a held-out one is trained on: they share looks, and much of the scene."""
_BUDGET_BYTES = 256 * 2**20
# The paper trains on 160 images. More than this would only make the fits slower.
_MOST_EXAMPLES = 400

_MOST_PASSES = 100
# Beyond these a 21 x 21 kernel is a single cell, or flat.
_LOG_VARIANCES = math.log(0.05), math.log(400)


@dataclass(frozen=True, slots=True, eq=False)
class Example:
    """What is kept of a moment. The image and the activations are not."""

    drive: int
    time_s: float
    pair: Pair
    untrained: dict[Method, Plausibility]

    @staticmethod
    def of(drive: int, time_s: float, backward: BackwardPass, gaze: GazeMap) -> Example:
        """Score the methods that need no training now, on HAG-XAI's grid."""
        terms = HagTerms.of(backward)
        rows, columns = terms.cells.shape[1:]
        heat, grid = gaze.heat(rows, columns), Size(columns, rows)
        scores = {m: plausibility(heat_map(backward, m, size=grid), heat) for m in Method}
        return Example(drive, time_s, Pair(terms, torch.from_numpy(heat)), scores)

    @property
    def size_bytes(self) -> int:
        """What it takes of the budget."""
        pair = self.pair
        return pair.terms.products.nbytes + pair.terms.cells.nbytes + pair.gaze.nbytes


class Examples:
    """Spreads a bounded memory evenly over all that is offered, by dropping every other one."""

    def __init__(self, budget_bytes: int = _BUDGET_BYTES) -> None:
        self.kept: list[Example] = []
        self.offered = 0
        self._budget_bytes, self._stride = budget_bytes, 1

    def offer(self, make: Callable[[], Example]) -> None:
        """Make the example only if it is to be kept."""
        if self.offered % self._stride == 0:
            self.kept.append(make())
            while len(self.kept) > 1 and self._is_overfull():
                self.kept, self._stride = self.kept[::2], 2 * self._stride
        self.offered += 1

    def _is_overfull(self) -> bool:
        size_bytes = sum(example.size_bytes for example in self.kept)
        return size_bytes > self._budget_bytes or len(self.kept) > _MOST_EXAMPLES


@dataclass(frozen=True, slots=True, eq=False)
class Fold:
    """One round of the cross-validation."""

    training: list[Example]
    held_out: list[Example]


def folds_of(examples: Sequence[Example]) -> tuple[Literal["drive", "time"], list[Fold]]:
    """Hold out whole drives if there are enough, and else blocks of time. Give them in order."""
    counts = Counter(example.drive for example in examples)
    if len(counts) < _FOLDS:
        blocks = np.array_split(np.arange(len(examples)), _FOLDS)
        return "time", [_fold(examples, [examples[i] for i in block]) for block in blocks]
    groups: list[list[Example]] = [[] for _ in range(_FOLDS)]
    for drive, _ in counts.most_common():
        min(groups, key=len).extend(example for example in examples if example.drive == drive)
    return "drive", [_fold(examples, group) for group in groups]


@dataclass(frozen=True, slots=True, eq=False)
class Pair:
    """An image's terms, and the gaze on their grid."""

    terms: HagTerms
    gaze: Tensor


@one_thread()
def fit(pairs: Sequence[Pair]) -> HagParameters:
    """Minimise the mean of (1 - PCC) + RMSE, from the paper's initial values.

    The paper uses Adam. The two variances nearly trade for each other, which makes a narrow valley
    that Adam crawls along and L-BFGS follows to its end.
    """

    def loss_and_gradient(point: Floats) -> tuple[float, Floats]:
        free, total = torch.tensor(point, dtype=torch.float32, requires_grad=True), 0.0
        for pair in pairs:  # One by one, so that only one graph is in memory.
            pcc, rmse = pcc_and_rmse(hag_xai(pair.terms, _all_eight(free)), pair.gaze)
            torch.autograd.backward(loss := (1 - pcc + rmse) / len(pairs))
            total += loss.item()
        return total, np.asarray(free.grad, float)

    start = [
        math.atan2(INITIAL.activation_negative_slope, INITIAL.activation_positive_slope),
        math.atan2(INITIAL.gradient_negative_slope, INITIAL.gradient_positive_slope),
        math.log(INITIAL.gradient_variance),
        math.log(INITIAL.map_variance),
    ]
    best = minimize(
        loss_and_gradient,
        np.array(start),
        method="L-BFGS-B",
        jac=True,
        bounds=[(None, None), (None, None), _LOG_VARIANCES, _LOG_VARIANCES],
        options={"maxfun": _MOST_PASSES},
    )
    return HagParameters(*(round(value, 4) for value in _all_eight(torch.tensor(best.x)).tolist()))


def gather(
    bags: Sequence[Path],
    settings: Settings,
    every_s: float,
    report: Note,
    progress: Progress,
) -> tuple[list[Example], AnyModel]:
    """Return the moments that have both a detection and a look, and the model that they are of."""
    detectors = [_detector_of(bag, settings) for bag in bags]  # A bad bag is refused at once.
    models = [detector.model for detector in detectors]
    for bag, model in zip(bags, models, strict=True):
        if model.sha256 != models[0].sha256:
            raise GazeFusionError(
                f"{bags[0]} was recorded with {models[0].name}, and {bag} with {model.name}. "
                "Choose one for all with --model."
            )
    examples = Examples()
    for number, (bag, detector) in enumerate(zip(bags, detectors, strict=True)):
        explainer, before = Explainer(detector), examples.offered
        with open_drive(bag, settings) as drive:
            for moment, _ in moments_of(drive, Choice(every_s=every_s), report, progress):
                if moment.gaze and len(moment.frame.detections) and moment.frame.image is not None:
                    examples.offer(partial(_example, explainer, number, moment))
        report(f"{bag}: {examples.offered - before} moments have both a detection and a look")
    if len(examples.kept) < examples.offered:
        report(f"{len(examples.kept)} of them, evenly spread, are used.")
    return examples.kept, models[0]


def gather_stills(
    stills: Sequence[Fixations], settings: Settings, report: Note, progress: Progress
) -> tuple[list[Example], AnyModel]:
    """Do as `gather` does. Each still counts as a drive of one moment."""
    explainer = Explainer(Detector(settings.detector, report=report, one_camera=False))
    examples = Examples()
    for number, still in enumerate(stills):
        backward = explainer.backpropagate(read_image(still.picture))
        if len(backward.found):
            examples.offer(partial(Example.of, number, 0.0, backward, gaze_map_of(still)))
        progress(number + 1, len(stills))
    if len(examples.kept) < _FOLDS:
        raise GazeFusionError(
            f"The detector finds something in {examples.offered} stills, which are too few for "
            f"{_FOLDS} folds. Give more, or another --model."
        )
    report(f"{examples.offered} of {len(stills)} stills have a detection.")
    if len(examples.kept) < examples.offered:
        report(f"{len(examples.kept)} of them, evenly spread, are used.")
    return examples.kept, explainer.detector.model


def gaze_map_of(still: Fixations) -> GazeMap:
    """Return the fixations, spread as they are for the generator."""
    sigmas = np.broadcast_to(SIGMA_CELLS / np.array(GRID), still.places.shape)
    return GazeMap(still.places, sigmas, still.weights)


def train(
    examples: Sequence[Example],
    model: AnyModel,
    progress: Progress = silent,
) -> ParameterFile:
    """Score each moment by a fit that has not seen it, and then fit to all."""
    folds_by, folds = folds_of(examples)
    if not all(fold.training and fold.held_out for fold in folds):
        raise GazeFusionError(
            f"{len(examples)} moments with both a detection and a look are too few, or too close "
            f"together, for {_FOLDS} folds. Give more or longer drives, and check with "
            "`gaze-fusion inspect` that they hold gaze."
        )
    trained = []
    for done, fold in enumerate(folds, 1):
        fitted = torch.tensor(astuple(fit([e.pair for e in fold.training])))
        pairs = (example.pair for example in fold.held_out)
        trained += [plausibility(hag_xai(p.terms, fitted).numpy(), p.gaze.numpy()) for p in pairs]
        progress(done, _FOLDS + 1)
    names = {Method.HAG_XAI: INITIAL_ROW} | {m: m.value for m in Method if m is not Method.HAG_XAI}
    others = [_mean(name, [e.untrained[m] for e in examples]) for m, name in names.items()]
    return ParameterFile(
        format_version=1,
        model=model.name,
        model_sha256=model.sha256,
        parameters=asdict(fit([example.pair for example in examples])),
        drives=len({example.drive for example in examples}),
        moments=len(examples),
        folds_by=folds_by,
        held_out=[_mean(TRAINED_ROW, trained), *others],
    )


def _fold(examples: Sequence[Example], held_out: list[Example]) -> Fold:
    first_s = {example.drive: example.time_s - GAP_S for example in reversed(held_out)}
    last_s = {example.drive: example.time_s + GAP_S for example in held_out}
    training = [
        example
        for example in examples
        if example.drive not in first_s
        or not first_s[example.drive] <= example.time_s <= last_s[example.drive]
    ]
    return Fold(training, held_out)


def _all_eight(free: Tensor) -> Tensor:
    slopes = torch.stack([free[:2].cos(), free[:2].sin()], dim=1)
    kernels = torch.stack([torch.ones(2), free[2:].exp()], dim=1)
    return torch.cat([slopes, kernels]).flatten()


def _detector_of(bag: Path, settings: Settings) -> Detector:
    with open_drive(bag, settings) as drive:
        return Detector(drive.settings.detector, one_camera=False)


def _example(explainer: Explainer, drive: int, moment: Moment) -> Example:
    assert moment.gaze
    backward = backpropagate_frame(explainer, moment.frame, moment.frame.detections)
    return Example.of(drive, moment.time_s, backward, moment.gaze)


def _mean(method: str, scores: Sequence[Plausibility]) -> Score:
    pcc, rmse = fmean(each.pcc for each in scores), fmean(each.rmse for each in scores)
    return Score(method=method, pcc=round(pcc, 4), rmse=round(rmse, 4))
