"""The paper's Table I and its ROC curves, on answers that each model has never seen."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from gaze_fusion_ros.awareness.classifier import Classifier
from gaze_fusion_ros.awareness.features import NAMES
from gaze_fusion_ros.display.canvas import INK, WHITE, Canvas, TextLabel
from gaze_fusion_ros.learning.awareness.fit import fit, scene_rows
from gaze_fusion_ros.learning.awareness.study import Study
from gaze_fusion_ros.support.arrays import Bools, Floats, Image, Ints
from gaze_fusion_ros.support.feedback import Progress, silent

_RULE = "Baseline 1 (fixation rule)"
_DWELL = "hv_dwell_2.5"
_FOVEA = ("hv_elapse_2.5", _DWELL, "hv_average_2.5")

_WIDTH, _HEIGHT = 760, 1010
_ORIGIN_PX, _SIDE_PX = np.array([80, 720]), 630
_GRID = (228, 228, 228)
# Okabe and Ito's colours, which stay apart for the colour-blind, in OpenCV's order.
_COLOURS = (
    *((140, 140, 140), (195, 195, 195), (233, 180, 86), (178, 114, 0)),
    *((0, 159, 230), (167, 121, 204), (115, 158, 0), (0, 70, 213)),
)


@dataclass(frozen=True, slots=True)
class ComparedMethod:
    """A learnt row of Table I."""

    name: str
    prefixes: tuple[str, ...]
    """Of the features that it uses."""
    memory: bool = False


METHODS = (
    # The paper's own is trained on annotated fixations, which a study does not have.
    ComparedMethod("Baseline 2 (foveal SVM, a stand-in)", ("g_min", *_FOVEA)),
    ComparedMethod("Baseline 3 (gaze and spatial)", ("g_", "os_")),
    ComparedMethod("Method 1 (+ object properties)", ("g_", "os_", "op_")),
    ComparedMethod("Method 2 (+ visual radii)", ("g_", "os_", "hv_")),
    ComparedMethod("Method 1+2", ("g_", "os_", "op_", "hv_")),
    ComparedMethod("Method 1+2+3 (+ memory)", ("g_", "os_", "op_", "hv_"), memory=True),
)


class Row(BaseModel):
    """How one method did, over all folds together."""

    method: str
    accuracy: float | None = None
    auc: float | None = None
    brier: float | None = None
    roc: list[tuple[float, float]] = []
    """False positive rate, then true positive rate."""


class Validation(BaseModel):
    """One way of leaving answers out."""

    folds: int
    table: list[Row] = []
    impossible_because: str | None = None

    @property
    def is_no_better_than_the_rule(self) -> bool:
        """Whether the whole model, which is the last row, fails to beat a plain fixation."""
        accuracies = {row.method: row.accuracy or 0 for row in self.table}
        return bool(accuracies) and accuracies[METHODS[-1].name] <= accuracies[_RULE]


def validate(
    study: Study,
    groups: Ints,
    components: int | None = None,
    progress: Progress = silent,
) -> Validation:
    """Leave out each group in turn. `groups` is the study's pauses or its drivers."""
    asked = ~np.isnan(study.answers)
    aware, folds = study.answers[asked] > 0.5, np.unique(groups[asked])
    if len(folds) < 2:
        return Validation(folds=len(folds), impossible_because="there is only one")
    if any(len(set(aware[groups[asked] != fold])) < 2 for fold in folds):
        cause = "without one of them, all answers are the same"
        return Validation(folds=len(folds), impossible_because=cause)
    dwell_s, least_deg = (study.features[asked, NAMES.index(n)] for n in (_DWELL, "g_min"))
    table = [
        Row(method="Chance (the larger class)", accuracy=max(aware.mean(), 1 - aware.mean())),
        _row(_RULE, aware, dwell_s, study.fixated[asked]),
        _row("Baseline 1 (radius varied)", aware, -least_deg, None),
    ]
    for done, method in enumerate(METHODS, 1):
        probabilities, thresholds = (a[asked] for a in held_out(study, groups, method, components))
        row = _row(method.name, aware, probabilities, probabilities > thresholds)
        row.brier = float(np.mean((probabilities - aware) ** 2))
        table.append(row)
        progress(done, len(METHODS))
    return Validation(folds=len(folds), table=table)


def held_out(
    study: Study, groups: Ints, method: ComparedMethod, components: int | None = None
) -> tuple[Floats, Floats]:
    """Return each row's probability and threshold, from a model that never saw its group."""
    probabilities, thresholds = np.full((2, len(groups)), np.nan)
    names = [name for name in NAMES if name.startswith(method.prefixes)]
    for fold in np.unique(groups[~np.isnan(study.answers)]):
        test = groups == fold
        features, scenes, answers = study.features[~test], study.scenes[~test], study.answers[~test]
        model = fit(
            features, scenes, answers, names=names, components=components, memory=method.memory
        )
        thresholds[test] = best_threshold(predict(model, features, scenes), answers)
        probabilities[test] = predict(model, study.features[test], study.scenes[test])
    return probabilities, thresholds


def predict(model: Classifier, features: Floats, scenes: Ints) -> Floats:
    """Return each row's probability within its own scene, as the pipeline would."""
    probabilities = np.empty(len(scenes))
    for rows in scene_rows(scenes):
        probabilities[rows] = model.probabilities(features[rows])
    return probabilities


def best_threshold(probabilities: Floats, answers: Floats) -> float:
    """Return the threshold that gets most answers right, midway between two probabilities."""
    asked = ~np.isnan(answers)
    values, places = np.unique(probabilities[asked], return_inverse=True)
    # Raising the threshold past a value wins its unaware answers, and loses its aware ones.
    gains = np.append(0, np.bincount(places, 1 - 2 * answers[asked]).cumsum())
    edges, best = np.concatenate([[0], values, [1]]), gains.argmax()
    return float(edges[best : best + 2].mean())


def _row(name: str, aware: Bools, scores: Floats, decisions: Bools | None) -> Row:
    from sklearn.metrics import auc, roc_curve

    false_rates, true_rates, _ = roc_curve(aware, scores)
    return Row(
        method=name,
        accuracy=None if decisions is None else float(np.mean(decisions == aware)),
        auc=auc(false_rates, true_rates),
        roc=np.column_stack([false_rates, true_rates]).round(4).tolist(),
    )


def draw_roc(tables: Mapping[str, Sequence[Row]]) -> Image:
    """Return a panel under each title, side by side."""
    return np.concatenate([_panel(title, rows) for title, rows in tables.items()], axis=1)


def _panel(title: str, rows: Sequence[Row]) -> Image:
    canvas = Canvas(np.full((_HEIGHT, _WIDTH, 3), 255, np.uint8))

    def write(text: str, left: float, top: float, size: float = 12) -> None:
        canvas.place(TextLabel(text, WHITE, size=size), [(left, top)])

    write(title, 20, 14, 17)
    write("Aware, and called aware (true positive rate)", 20, 54)
    write("Unaware, but called aware (false positive rate)", 220, 752)
    for share in np.linspace(0, 1, 6).tolist():
        lines = _pixels([(share, 0), (share, 1)]), _pixels([(0, share), (1, share)])
        canvas.strokes(lines, _GRID if share else INK, 1, halo=False)
        write(f"{share:.1f}", *(lines[0][0] + (-16, 6)))
        write(f"{share:.1f}", *(lines[1][0] + (-44, -11)))
    canvas.strokes([_pixels([(0, 0), (1, 1)])], _GRID, 1, halo=False)
    curves = [row for row in rows if row.roc]
    for number, (row, colour) in enumerate(zip(curves, _COLOURS, strict=True)):
        top = 792 + 26 * number
        key = np.array([[80.0, top + 10], [120, top + 10]])
        canvas.strokes([_pixels(row.roc), key], colour, 2, halo=False)
        write(row.method, 128, top)
        write(f"AUC {row.auc:.3f}", 480, top)
    return canvas.finish()


def _pixels(rates: Sequence[tuple[float, float]]) -> Floats:
    pixels: Floats = _ORIGIN_PX + np.array(rates, float) * (_SIDE_PX, -_SIDE_PX)
    return pixels
