"""The commands that show the attention branch: in a planner, and in a vision-language model."""

from __future__ import annotations

import json
from collections.abc import Mapping
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from gaze_fusion_ros.cli.options import ImageFiles
from gaze_fusion_ros.cli.terminal import note, progress_bar
from gaze_fusion_ros.support.extras import require

PLANNER_DRIVES, PLANNER_STEPS, LANGUAGE_STEPS = 300, 1000, 100
SMOLVLM, DETECTOR = "HuggingFaceTB/SmolVLM-256M-Instruct", "demo"

_Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the outputs.")]
_NoAttention = Annotated[
    bool, typer.Option("--no-attention", help="Train the control: the same network, a blank map.")
]
_Seed = Annotated[int, typer.Option(min=0, max=2**32, help="Of the first weights and the batches.")]
_Force = Annotated[bool, typer.Option("--force", help="Replace earlier outputs.")]


class _FormName(str, Enum):
    """Of a `Form`, whose module start-up does not import."""

    QUESTIONS = "questions"
    CAPTIONS = "captions"


def train_planner(
    *,
    out: _Out,
    drives: Annotated[
        int, typer.Option(min=1, max=10_000, help="To train on. A third as many more test it.")
    ] = PLANNER_DRIVES,
    steps: Annotated[int, typer.Option(min=1, help="How many batches.")] = PLANNER_STEPS,
    no_attention: _NoAttention = False,
    seed: _Seed = 0,
    force: _Force = False,
) -> None:
    """Train a small planner with attention, in simulation."""
    _require("torch", "safetensors")
    from gaze_fusion_ros.research.planner.examples import constant_velocity, simulated_examples
    from gaze_fusion_ros.research.planner.expert import score
    from gaze_fusion_ros.research.planner.network import NAME, train
    from gaze_fusion_ros.research.pretrained import trained_files
    from gaze_fusion_ros.support.staging import check_files

    check_files(out, trained_files(NAME), (), force=force)
    with progress_bar("drives") as progress:
        examples, held_out = simulated_examples(drives, progress)
    with progress_bar("steps") as progress:
        planner = train(examples, steps, seed, progress, with_attention=not no_attention)
    planner.write(out, force=force)
    print(f"Trained on {len(examples.futures)} simulated moments, {len(held_out.futures)} held out")
    plans = {"Constant velocity": constant_velocity, "Planner": planner.plan}
    _print_scores(
        {name: score(plan(held_out.observations), held_out.futures) for name, plan in plans.items()}
    )
    print(f"Written to {out}")


def train_language(
    folder: Annotated[Path, typer.Argument(help="Images, with their hazards in labels.csv.")],
    *,
    out: _Out,
    form_name: Annotated[
        _FormName,
        typer.Option(
            "--form", help="Attention joins the queries, or is fused with object queries."
        ),
    ] = _FormName.QUESTIONS,
    model: Annotated[
        str, typer.Option(metavar="NAME", help="A SmolVLM's folder, or its name on Hugging Face.")
    ] = SMOLVLM,
    detector: Annotated[
        str, typer.Option(metavar="NAME", help="Finds the objects. demo suits simulated pictures.")
    ] = DETECTOR,
    steps: Annotated[
        int, typer.Option(min=1, help="How many batches go through the language model.")
    ] = LANGUAGE_STEPS,
    no_attention: _NoAttention = False,
    seed: _Seed = 0,
    force: _Force = False,
) -> None:
    """Train an adapter with attention for a frozen SmolVLM."""
    _require("torch", "safetensors", "transformers")
    from gaze_fusion_ros.research.language.pictures import look_at
    from gaze_fusion_ros.research.language.smolvlm import SmolVlm
    from gaze_fusion_ros.research.language.training import NAME, AdaptedModel, read_labelled, train
    from gaze_fusion_ros.research.language.wording import (
        Form,
        accuracy,
        choices,
        commonest,
        understood,
    )
    from gaze_fusion_ros.research.pretrained import trained_files
    from gaze_fusion_ros.support.staging import check_files

    check_files(out, trained_files(NAME), [folder], force=force)
    form = Form(form_name.value)
    known, held_out = read_labelled(folder, form)
    note(f"Loading {model}")
    frozen = SmolVlm(model)
    with progress_bar("pictures") as progress:
        pictures = look_at(known.paths + held_out.paths, frozen, detector, progress)
    seen, unseen = pictures[: len(known.paths)], pictures[len(known.paths) :]
    with progress_bar("steps") as progress:
        adapter = train(
            frozen, seen, known.facts, form, steps, seed, progress, with_attention=not no_attention
        )
    adapted = AdaptedModel(frozen, adapter, detector)
    adapted.write(out, force=force)
    print(f"Trained on {len(seen)} pictures. The share of right answers on {len(unseen)} held out:")
    said = {
        "Commonest answer": [commonest(known.facts)] * len(unseen),
        "Adapter": [understood(each, choices(known.facts)) for each in adapted.replies(unseen)],
    }
    _print_scores({name: accuracy(facts, held_out.facts) for name, facts in said.items()})
    print(f"Written to {out}. Use it with gaze-fusion describe IMAGE --adapter {out}")


def describe(
    images: ImageFiles,
    *,
    adapter: Annotated[Path, typer.Option(metavar="DIR", help="What `train language` wrote.")],
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="The adapter's SmolVLM, if it has moved.")
    ] = None,
) -> None:
    """Print a language model's words on each picture's hazard.

    It takes for granted that there is one. For research: its words are never a warning.
    """
    _require("torch", "safetensors", "transformers")
    from gaze_fusion_ros.research.language.pictures import look_at
    from gaze_fusion_ros.research.language.training import AdaptedModel

    adapted = AdaptedModel.read(adapter, model)
    with progress_bar("pictures") as progress:
        pictures = look_at(images, adapted.model, adapted.detector, progress)
    for image, replies in zip(images, adapted.replies(pictures), strict=True):
        answers = dict(zip(adapted.adapter.form.prompts, replies, strict=True))
        print(json.dumps({"file": str(image), "answers": answers}))


def _require(*libraries: str) -> None:
    for library in libraries:
        require(library, "research")


def _print_scores(columns: Mapping[str, Mapping[str, float]]) -> None:
    print(" " * 18, *(f"{name:>18}" for name in columns))
    for measure in next(iter(columns.values())):
        print(f"{measure:18}", *(f"{scores[measure]:18.2f}" for scores in columns.values()))
