"""The paper's losses and measures, the training, and what a constant answer would score."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from gaze_fusion_ros.research.axanet.boxes import box_loss, is_hit
from gaze_fusion_ros.research.axanet.examples import UNKNOWN, Inputs, Targets, is_known
from gaze_fusion_ros.research.axanet.network import Answer, Answers, AxANet
from gaze_fusion_ros.research.optimisation import optimise
from gaze_fusion_ros.support.feedback import Progress, silent
from gaze_fusion_ros.support.torch_threads import one_thread

_BATCH = 8
_LEARNING_RATE = 5e-3
_SOFTNESS = 0.2
"""Cells whose box loss is this much higher count e times less."""
_CONSTANT_CENTRES = 100
"""Along each side."""


def folds(groups: Sequence[str], count: int) -> Tensor:
    """Return each picture's fold. Whole groups are dealt out, in an order that never changes."""
    names, numbers = np.unique(groups, return_inverse=True)
    return torch.from_numpy(np.random.default_rng(0).permutation(len(names))[numbers] % count)


def loss(answers: Answers, targets: Targets) -> Tensor:
    """Return the sum of the three tasks' losses, each over the pictures that have its labels."""
    return (
        _box_term(answers.hazard, targets.hazard_box)
        + _class_term(answers.hazard, targets.hazard)
        + _class_term(answers.affordance, targets.affordance)
        + _box_term(answers.anomaly, targets.anomaly_box)
        + _class_term(answers.anomaly, targets.anomaly)
    )


def train(
    inputs: Inputs,
    targets: Targets,
    classes: int,
    aggregation: str,
    *,
    epochs: int,
    seed: int,
    progress: Progress = silent,
) -> AxANet:
    """Return a new network. One seed gives every aggregation the same batches."""
    rng = np.random.default_rng(seed)
    order = np.concatenate([rng.permutation(len(inputs)) for _ in range(epochs)])
    batches = list(torch.split(torch.from_numpy(order), _BATCH))

    def next_loss() -> Tensor:
        rows = batches.pop()
        return loss(network(inputs[rows]), targets[rows])

    with torch.random.fork_rng([]), one_thread():
        torch.manual_seed(seed)
        network = AxANet(inputs.tokens.shape[-1], classes, aggregation)
        optimise(network, next_loss, len(batches), _LEARNING_RATE, progress)
    return network


@torch.no_grad()
def predict(network: AxANet, inputs: Inputs) -> Targets:
    """Return the most probable labels. There is an anomaly's box even where none is seen."""
    parts = []
    for start in range(0, len(inputs), _BATCH):
        answers = network(inputs[start : start + _BATCH])
        kind, is_free, is_odd = (answer.logits.argmax(1) for answer in answers)
        parts.append(Targets(kind, answers.hazard.box(), is_free, is_odd, answers.anomaly.box()))
    return Targets.joined(parts)


def best_constant(targets: Targets, count: int) -> Targets:
    """Return `count` times the one answer that scores best on these labels."""
    return Targets(
        _commonest(targets.hazard),
        _most_hitting(targets.hazard_box),
        _commonest(targets.affordance),
        _commonest(targets.anomaly),
        _most_hitting(targets.anomaly_box),
    )[torch.zeros(count, dtype=torch.long)]


def accuracies(predicted: Targets, true: Targets) -> dict[str, float]:
    """Return the share that is right, of each target that has labels. For a box, Box Accuracy."""
    scores = {}
    for name in true.labelled():
        ours, theirs = getattr(predicted, name), getattr(true, name)
        is_right = is_hit(ours, theirs) if name.endswith("_box") else ours == theirs
        scores[name] = float(is_right[is_known(theirs)].float().mean())
    return scores


def _box_term(answer: Answer, true: Tensor) -> Tensor:
    """A soft minimum over the cells. Once the token picks one, it is that cell's `box_loss`."""
    known = is_known(true)
    losses = box_loss(answer.boxes[known], true[known, None])
    least = -_SOFTNESS * (answer.log_weights[known] - losses / _SOFTNESS).logsumexp(1)
    return least.sum() / len(true)


def _class_term(answer: Answer, true: Tensor) -> Tensor:
    total = nn.functional.cross_entropy(answer.logits, true, ignore_index=UNKNOWN, reduction="sum")
    return total / len(true)


def _commonest(labels: Tensor) -> Tensor:
    return labels[is_known(labels)].bincount(minlength=1).argmax()[None]


def _most_hitting(boxes: Tensor) -> Tensor:
    """Return a box of the mean size, at the place that lies in the most of these."""
    boxes = boxes[is_known(boxes)]
    steps = (torch.arange(_CONSTANT_CENTRES) + 0.5) / _CONSTANT_CENTRES
    centres = torch.cartesian_prod(steps, steps)
    hits = torch.cat([is_hit(line, boxes).sum(1) for line in centres.view(len(steps), -1, 1, 2)])
    return torch.cat([centres[hits.argmax()], boxes[:, 2:].mean(0)])[None]
