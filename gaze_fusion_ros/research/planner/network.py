"""The planner, with the attention branch between its features and its head, and its training."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from pydantic import BaseModel
from torch import Tensor, nn

from gaze_fusion_ros.research.branch import AttentionBranch
from gaze_fusion_ros.research.optimisation import optimise
from gaze_fusion_ros.research.planner.examples import (
    EGO_FEATURES,
    ROAD_USER_FEATURES,
    Examples,
    Observation,
    constant_velocity,
)
from gaze_fusion_ros.research.planner.expert import WAYPOINTS_S
from gaze_fusion_ros.research.pretrained import load_weights, trained_files, write_trained
from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.feedback import Progress, silent
from gaze_fusion_ros.support.stored import read_stored

NAME = "planner"
_WIDTH, _BRANCH_WIDTH, _BATCH, _LEARNING_RATE = 48, 16, 64, 4e-3


class PlannerFile(BaseModel):
    """The description beside a planner's weights."""

    format_version: Literal[1]
    with_attention: bool


class Planner(nn.Module):
    """A transformer over the vehicle and the road users, which corrects constant velocity.

    Without attention it keeps the branch, and gives it a blank map.
    """

    def __init__(self, *, with_attention: bool) -> None:
        super().__init__()
        self.with_attention = with_attention
        self.ego = _perceptron(EGO_FEATURES, _WIDTH)
        self.road_user = _perceptron(EGO_FEATURES + ROAD_USER_FEATURES, _WIDTH)
        self.interaction = nn.TransformerEncoderLayer(
            _WIDTH, 4, 2 * _WIDTH, dropout=0.0, batch_first=True, norm_first=True
        )
        self.branch = AttentionBranch(_WIDTH, _BRANCH_WIDTH)
        self.head = _perceptron(_WIDTH, 2 * len(WAYPOINTS_S))

    def forward(self, ego: Tensor, road_users: Tensor, maps: Tensor) -> Tensor:
        """Return how far each waypoint lies from that of constant velocity."""
        pairs = torch.cat([ego[:, None].expand(-1, road_users.shape[1], -1), road_users], dim=2)
        tokens = torch.cat([self.ego(ego)[:, None], self.road_user(pairs)], dim=1)
        is_empty = nn.functional.pad(~road_users.any(dim=2), (1, 0))
        features = self.interaction(tokens, src_key_padding_mask=is_empty)[:, 0]
        features = self.branch(features, maps * self.with_attention)
        accelerations_mps2: Tensor = self.head(features).unflatten(1, (-1, 2))
        return accelerations_mps2 * ego.new_tensor(WAYPOINTS_S**2 / 2)[:, None]

    @torch.no_grad()
    def plan(self, observations: Sequence[Observation]) -> Floats:
        """Return a plan for each observation."""
        return np.asarray(constant_velocity(observations) + self(*_inputs(observations)).numpy())

    def write(self, out: Path, *, force: bool = False) -> None:
        """Store it in a folder."""
        description = PlannerFile(format_version=1, with_attention=self.with_attention)
        write_trained(out, NAME, self, description, force=force)

    @staticmethod
    def read(folder: Path) -> Planner:
        """Load a stored planner, or raise `GazeFusionError`."""
        weights, text = trained_files(NAME)
        remedy = "Give a folder that `gaze-fusion train planner` has written."
        description = read_stored(folder / text, PlannerFile, "the planner", remedy)
        planner = Planner(with_attention=description.with_attention)
        load_weights(planner, folder / weights, remedy)
        return planner


def train(
    examples: Examples, steps: int, seed: int, progress: Progress = silent, *, with_attention: bool
) -> Planner:
    """Imitate the expert, by the L2 error. One seed gives both arms the same start and batches."""
    torch.manual_seed(seed)
    planner, inputs = Planner(with_attention=with_attention), _inputs(examples.observations)
    plans_m = np.array([future.plan_m for future in examples.futures])
    wanted_m = torch.tensor(plans_m - constant_velocity(examples.observations)).float()

    def loss() -> Tensor:
        rows = torch.randint(len(wanted_m), (_BATCH,))
        errors_m: Tensor = planner(*(each[rows] for each in inputs)) - wanted_m[rows]
        return errors_m.square().sum(dim=2).add(1e-4).sqrt().mean()

    optimise(planner, loss, steps, _LEARNING_RATE, progress)
    return planner


def _perceptron(inputs: int, outputs: int) -> nn.Module:
    hidden = 2 * _WIDTH
    return nn.Sequential(nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, outputs))


def _inputs(observations: Sequence[Observation]) -> list[Tensor]:
    rows = ((each.ego, each.road_users, each.attention) for each in observations)
    return [torch.from_numpy(np.array(column, np.float32)) for column in zip(*rows, strict=True)]
