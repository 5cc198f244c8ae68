"""The two-stage classifier of the situation awareness paper (sections IV-E and V-E)."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from gaze_fusion_ros.awareness.features import NAMES
from gaze_fusion_ros.support.arrays import Floats, Ints
from gaze_fusion_ros.support.compiled import compiled
from gaze_fusion_ros.support.staging import write_whole
from gaze_fusion_ros.support.stored import read_stored


class Parameters(BaseModel):
    """The content of a model file, step by step."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    format_version: Literal[1] = 1
    trained_on: str = Field(min_length=1)
    features: list[str] = Field(min_length=1)
    lowest: list[float]
    highest: list[float]
    """Min-max scaling. A value beyond the range of the training data counts as its end."""
    pca_mean: list[float]
    pca_components: list[list[float]] = Field(min_length=1)
    svm_weights: list[float]
    svm_bias: float
    memory_capacity: int = Field(ge=1)
    """N in Eq. 1."""
    score_weight: float
    memory_weight: float
    bias: float
    """The logistic regression on the SVM's score and the memory score."""

    @model_validator(mode="after")
    def _check(self) -> Parameters:
        if unknown := [name for name in self.features if name not in NAMES]:
            raise ValueError(f"this release has no feature {', '.join(unknown)}")
        rows = [self.lowest, self.highest, self.pca_mean, *self.pca_components]
        if any(len(row) != len(self.features) for row in rows):
            raise ValueError("the scaling and the PCA need one number for each feature")
        if len(self.svm_weights) != len(self.pca_components):
            raise ValueError("svm_weights needs one number for each of pca_components")
        if any(low > high for low, high in zip(self.lowest, self.highest, strict=True)):
            raise ValueError("lowest exceeds highest")
        return self


def memory_scores(scores: Floats, capacity: int) -> Floats:
    """Return Eq. 1 for one scene. The best has rank 1, and equal scores share the better rank."""
    ranks = len(scores) + 1 - np.sort(scores).searchsorted(scores, "right")
    return np.tanh(ranks - capacity)


class Classifier:
    """Turns the features of a scene's road users into the probability that each was noticed."""

    def __init__(self, parameters: Parameters) -> None:
        self.parameters = p = parameters
        self._columns = np.array([NAMES.index(name) for name in p.features])
        self._lowest, self._highest = np.array(p.lowest), np.array(p.highest)
        # Scaling, PCA and the SVM are all linear, so they fold into one weight a feature.
        weights = np.array(p.svm_weights) @ np.array(p.pca_components)
        spans = self._highest - self._lowest
        self._weights = weights / np.where(spans > 0, spans, 1.0)
        self._bias = p.svm_bias - float(weights @ p.pca_mean + self._weights @ self._lowest)
        self.scores(np.empty((0, len(NAMES))))  # So that no frame waits for its compiled code.

    @classmethod
    def load(cls, path: Path) -> Classifier:
        """Read a model file."""
        remedy = "Set awareness.model to a file that `gaze-fusion train awareness` has written."
        return cls(read_stored(path, Parameters, "the awareness model", remedy))

    def save(self, path: Path) -> None:
        """Write a model file."""
        write_whole(path, f"{self.parameters.model_dump_json(indent=1)}\n".encode())

    def scores(self, features: Floats) -> Floats:
        """Return the SVM's score for each row of features, whose columns are `NAMES`."""
        used = np.ascontiguousarray(features, float), self._columns
        return _weighted_sums(*used, self._lowest, self._highest, self._weights, self._bias)

    def probabilities(self, features: Floats) -> Floats:
        """Return a probability a row. The rows are all the road users of one scene."""
        p = self.parameters
        scores = self.scores(features)
        memory = memory_scores(scores, p.memory_capacity)
        logits = p.score_weight * scores + p.memory_weight * memory + p.bias
        return 0.5 + 0.5 * np.tanh(0.5 * logits)  # The logistic function, without overflow.


@compiled
def _weighted_sums(
    features: Floats, columns: Ints, lowest: Floats, highest: Floats, weights: Floats, bias: float
) -> Floats:
    """Not a matrix product: BLAS rounds equal rows differently, which would split their rank."""
    sums = np.zeros(len(features))
    for row in range(len(features)):
        for n, column in enumerate(columns):
            sums[row] += weights[n] * min(max(features[row, column], lowest[n]), highest[n])
        sums[row] += bias
    return sums
