"""Fits the awareness classifier with scikit-learn, which is imported only here and on use."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from gaze_fusion_ros.awareness.classifier import Classifier, Parameters, memory_scores
from gaze_fusion_ros.awareness.features import NAMES
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints

MEMORY_CAPACITY = 7
"""Miller's number, which the paper also found best."""

# The paper keeps 5 or 11 components, chosen on its test folds. We choose within the training data.
_COMPONENTS = (5, 11, 17, 23, 30)
_COMPONENTS_WITHOUT_FOLDS = 11
_INNER_FOLDS = 3
# More components have to earn their place by this much area under the ROC curve.
_AUC_MARGIN = 0.002


def fit(
    features: Floats,
    scenes: Ints,
    answers: Floats,
    *,
    trained_on: str = "",
    names: Sequence[str] = NAMES,
    components: int | None = None,
    memory: bool = True,
) -> Classifier:
    """Return the classifier for these rows, one a road user and scene.

    Args:
        features: Its columns are `NAMES`.
        scenes: Equal for road users that one driver had in view at one moment.
        answers: 1 for aware, 0 for unaware, and NaN for a road user that nobody asked about.
            Those take a place in the ranking, and nothing is learnt from them.
        trained_on: Says in the model file where the answers come from.
        names: The features to use.
        components: How many the PCA keeps. By default, cross-validation over the scenes chooses.
        memory: Whether the rank within the scene counts (the paper's method 3).
    """
    from sklearn.linear_model import LogisticRegression

    asked = ~np.isnan(answers)
    aware = answers[asked] > 0.5
    if aware.all() or not aware.any():
        raise GazeFusionError(
            f"Of {len(aware)} answers, {aware.sum()} are aware. Training needs both kinds."
        )
    used = features[:, [NAMES.index(name) for name in names]]
    if components is None:
        components = _choose_components(used[asked], scenes[asked], aware)
    scaler, pca, svm = stages = _first_stage(used[asked], aware, components)
    inputs = np.zeros((len(used), 2))
    # Equal rows must get equal scores to share a rank, and BLAS does not promise that.
    distinct, rows = np.unique(used, axis=0, return_inverse=True)
    inputs[:, 0] = stages.decision_function(distinct)[rows.ravel()]
    if memory:
        for members in scene_rows(scenes):
            inputs[members, 1] = memory_scores(inputs[members, 0], MEMORY_CAPACITY)
    # No class weights here: they would shift the probability away from the true share.
    regression = LogisticRegression().fit(inputs[asked], aware)
    return Classifier(
        Parameters(
            trained_on=trained_on or f"{len(aware)} answers in {len(set(scenes[asked]))} scenes",
            features=list(names),
            lowest=scaler.data_min_.tolist(),
            highest=scaler.data_max_.tolist(),
            pca_mean=pca.mean_.tolist(),
            pca_components=pca.components_.tolist(),
            svm_weights=svm.coef_[0].tolist(),
            svm_bias=svm.intercept_[0],
            memory_capacity=MEMORY_CAPACITY,
            score_weight=regression.coef_[0, 0],
            memory_weight=regression.coef_[0, 1],
            bias=regression.intercept_[0],
        )
    )


def scene_rows(scenes: Ints) -> list[Ints]:
    """Return the rows of each scene."""
    order = np.argsort(scenes, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(scenes[order])) + 1)


def _first_stage(features: Floats, aware: Bools, components: int) -> Any:
    from sklearn.decomposition import PCA
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MinMaxScaler

    pca = PCA(min(components, *features.shape), svd_solver="full")
    with np.errstate(invalid="ignore"):  # Features that never vary explain 0 of 0 variance.
        return make_pipeline(MinMaxScaler(clip=True), pca, _svm()).fit(features, aware)


def _svm() -> Any:
    from sklearn.svm import LinearSVC

    return LinearSVC(class_weight="balanced", dual=False)


def _choose_components(features: Floats, scenes: Ints, aware: Bools) -> int:
    """Return the fewest components that do about as well as any, on scenes left out."""
    from sklearn.metrics import roc_auc_score

    counts = sorted({min(count, features.shape[1]) for count in _COMPONENTS})
    folds = np.unique(scenes, return_inverse=True)[1] % _INNER_FOLDS
    tests = [folds == fold for fold in range(_INNER_FOLDS)]
    if any(len(set(aware[~test])) < 2 or not test.any() for test in tests):
        return _COMPONENTS_WITHOUT_FOLDS
    scores = np.empty((len(counts), len(aware)))
    for test in tests:
        # The leading components are the same however many are kept, so one PCA serves all.
        reduced = _first_stage(features[~test], aware[~test], counts[-1])[:-1].transform(features)
        for row, count in enumerate(counts):
            svm = _svm().fit(reduced[~test, :count], aware[~test])
            scores[row, test] = svm.decision_function(reduced[test, :count])
    aucs = np.array([roc_auc_score(aware, row) for row in scores])
    return counts[int(np.argmax(aucs >= aucs.max() - _AUC_MARGIN))]
