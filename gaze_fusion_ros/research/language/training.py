"""Trains an adapter in BLIP-2's two stages (Li and others, 2023), scores it and stores it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import torch
from pydantic import BaseModel
from torch import Tensor, nn

from gaze_fusion_ros.config import path_of
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.tables.picture_labels import LABELS, read_picture_labels
from gaze_fusion_ros.research.language.adapter import Adapter
from gaze_fusion_ros.research.language.pictures import Pictures
from gaze_fusion_ros.research.language.smolvlm import SmolVlm
from gaze_fusion_ros.research.language.wording import Facts, Form, choices, understood
from gaze_fusion_ros.research.optimisation import optimise
from gaze_fusion_ros.research.pretrained import load_weights, trained_files, write_trained
from gaze_fusion_ros.support.feedback import Progress, silent
from gaze_fusion_ros.support.limits import LABELLED_PICTURES
from gaze_fusion_ros.support.stored import read_stored

NAME = "adapter"
_HOLD_OUT_EVERY = 4
_ALIGNING_STEPS_A_STEP, _ALIGNING_BATCH, _ALIGNING_RATE = 4, 16, 3e-3
_BATCH, _RATE = 4, 0.1
_SHARPNESS = 4.0


@dataclass(frozen=True, slots=True)
class Labelled:
    """Pictures' files, and the facts about each one's hazard."""

    paths: list[Path]
    facts: list[Facts]


def read_labelled(folder: Path, form: Form) -> tuple[Labelled, Labelled]:
    """Return the pictures for training, and those of every fourth group, to hold out."""
    groups: dict[str, int] = {}
    training, held_out = Labelled([], []), Labelled([], [])
    for row in read_picture_labels(folder):
        if facts := Facts.of(row):
            is_held_out = groups.setdefault(row.group, len(groups) + 1) % _HOLD_OUT_EVERY == 0
            part = held_out if is_held_out else training
            part.paths.append(row.image)
            part.facts.append(facts)
    if not held_out.paths:
        raise GazeFusionError(
            f"{folder / LABELS} needs {_HOLD_OUT_EVERY} or more groups with hazard, hazard_side, "
            f"hazard_range_m and hazard_motion, and has {len(groups)}. Label more, or use "
            "`gaze-fusion simulate --hazard-pictures`."
        )
    if len(training.paths) + len(held_out.paths) > LABELLED_PICTURES:
        raise GazeFusionError(
            f"{folder / LABELS} has over {LABELLED_PICTURES:,} hazards, whose pictures would fill "
            "the memory. Keep fewer frames of each clip."
        )
    offered = choices(training.facts)
    for facts in dict.fromkeys(training.facts):
        if understood(replies := form.replies(facts), offered) != facts:
            raise GazeFusionError(
                f"With the labels in {folder / LABELS}, {' '.join(replies)!r} has two readings, "
                "and cannot be scored. Give the class, side and motion words of their own."
            )
    return training, held_out


class AdapterFile(BaseModel):
    """The description beside an adapter's weights."""

    format_version: Literal[1]
    model: str
    words_checksum: str
    detector: str
    form: Form
    with_attention: bool


@dataclass(frozen=True, slots=True, eq=False)
class AdaptedModel:
    """The frozen model with an adapter."""

    model: SmolVlm
    adapter: Adapter
    detector: str

    @torch.no_grad()
    def replies(self, pictures: Pictures) -> list[tuple[str, ...]]:
        """Return for each picture the reply to each of the form's prompts."""
        tokens = torch.cat([self.adapter(part) for part in pictures.batches()])
        return list(
            zip(
                *(self.model.reply(tokens, each) for each in self.adapter.form.prompts),
                strict=True,
            )
        )

    def write(self, out: Path, *, force: bool = False) -> None:
        """Store the adapter in a folder, with the names of the models that it needs."""
        description = AdapterFile(
            format_version=1,
            model=_from_anywhere(self.model.source),
            words_checksum=self.model.words_checksum,
            detector=_from_anywhere(self.detector),
            form=self.adapter.form,
            with_attention=self.adapter.with_attention,
        )
        write_trained(out, NAME, self.adapter, description, force=force)

    @staticmethod
    def read(folder: Path, model: str | None = None) -> AdaptedModel:
        """Load a stored adapter, with the model that it names unless that has moved to `model`."""
        weights, text = trained_files(NAME)
        remedy = "Give a folder that `gaze-fusion train language` has written, and its own model."
        stored = read_stored(folder / text, AdapterFile, "the adapter", remedy)
        frozen = SmolVlm(model or stored.model)
        if frozen.words_checksum != stored.words_checksum:
            raise GazeFusionError(
                f"{folder} was trained for another model than {frozen.source} now holds. "
                "Give that one with --model, or train again."
            )
        adapter = Adapter(stored.form, frozen.width, with_attention=stored.with_attention)
        load_weights(adapter, folder / weights, remedy)
        return AdaptedModel(frozen, adapter, stored.detector)


def train(
    model: SmolVlm,
    pictures: Pictures,
    facts: Sequence[Facts],
    form: Form,
    steps: int,
    seed: int,
    progress: Progress = silent,
    *,
    with_attention: bool,
) -> Adapter:
    """Align the Q-Former's tokens with words, and then steer them through the language model.

    A step of the first stage is far cheaper, so it has more. One seed gives both arms the same
    start and batches.
    """
    torch.manual_seed(seed)
    adapter = Adapter(form, model.width, with_attention=with_attention)
    _align(adapter, model, pictures, facts, _ALIGNING_STEPS_A_STEP * steps)
    with torch.no_grad():
        features = torch.cat([adapter.former(part) for part in pictures.batches()])
    asked = [turn % len(form.prompts) for turn in range(_BATCH)]

    def loss() -> Tensor:
        rows = torch.randint(len(pictures), (_BATCH,))
        prompts = [form.prompts[each] for each in asked]
        replies = [form.replies(facts[row])[each] for row, each in zip(rows, asked, strict=True)]
        return model.loss(adapter.tokens(features[rows]), prompts, replies)

    optimise(adapter.steering, loss, steps, _RATE, progress)
    return adapter


def _from_anywhere(name: str) -> str:
    """Return a model's name as it is, and its path so that it holds in any working folder."""
    path = path_of(name)
    is_path = path.exists() or Path(f"{path}.weights").exists()
    return str(path.absolute()) if is_path else name


def _align(
    adapter: Adapter, model: SmolVlm, pictures: Pictures, facts: Sequence[Facts], steps: int
) -> None:
    """Draw each fact's token to the right answer's embedding, and away from the others'."""
    offered = choices(facts)
    words = [
        torch.stack([model.embed(f" {answer}").float().mean(dim=0) for answer in answers])
        for answers in offered
    ]
    right = torch.tensor([list(map(list.index, offered, each)) for each in facts])

    def loss() -> Tensor:
        rows = torch.randint(len(pictures), (_ALIGNING_BATCH,))
        tokens, losses = adapter.words(adapter.former(pictures[rows])), []
        for fact, embeddings in enumerate(words):
            squares = (tokens[:, fact, None] - embeddings).square().sum(dim=2)
            squares, answers = squares / embeddings.square().sum(dim=1).mean(), right[rows, fact]
            contrast = nn.functional.cross_entropy(-_SHARPNESS * squares, answers)
            losses.append(contrast + squares.gather(1, answers[:, None]).mean())
        return torch.stack(losses).mean()

    optimise(adapter, loss, steps, _ALIGNING_RATE)
