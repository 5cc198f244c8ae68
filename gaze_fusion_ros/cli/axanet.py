"""`gaze-fusion train axanet` and `axanet`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gaze_fusion_ros.cli.options import ImageFiles
from gaze_fusion_ros.cli.terminal import note, progress_bar
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.support.extras import require

if TYPE_CHECKING:
    from gaze_fusion_ros.research.axanet.examples import Targets

DETR, EPOCHS = "facebook/detr-resnet-50", 12
_FOLDS = 5


def train_axanet(
    folder: Annotated[Path, typer.Argument(help="Images, with their labels.csv.")],
    *,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the model.")],
    aggregation: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="mean, max, log-sum, dot-product, concatenation, or none."
        ),
    ] = "mean",
    encoder: Annotated[
        str, typer.Option(metavar="NAME", help="A DETR on Hugging Face, or its folder.")
    ] = DETR,
    generator: Annotated[
        Path | None,
        typer.Option(metavar="FILE.json", help="Of attention maps. Default: the bundled one."),
    ] = None,
    epochs: Annotated[
        int, typer.Option(min=1, max=10_000, help="Passes over the images.")
    ] = EPOCHS,
    seed: Annotated[int, typer.Option(min=0, max=2**32, help="Of all that is random.")] = 0,
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier model.")] = False,
) -> None:
    """Learn hazard, affordance and anomaly from labelled images.

    It is tested on a fifth of the groups, and then trained again on all.
    """
    from gaze_fusion_ros.config import path_of
    from gaze_fusion_ros.detection.attention.still import StillGenerator
    from gaze_fusion_ros.formats.tables.picture_labels import LABELS, read_picture_labels
    from gaze_fusion_ros.support.limits import LABELLED_PICTURES
    from gaze_fusion_ros.support.staging import check_files

    rows = read_picture_labels(folder)
    if len(rows) > LABELLED_PICTURES:
        raise GazeFusionError(
            f"{folder / LABELS} has over {LABELLED_PICTURES:,} images, whose features would fill "
            "the memory. Keep fewer frames of each clip."
        )
    require("torch", "research")
    require("transformers", "research")
    from gaze_fusion_ros.research.axanet import training
    from gaze_fusion_ros.research.axanet.encoder import ImageEncoder
    from gaze_fusion_ros.research.axanet.examples import (
        Inputs,
        hazard_classes,
        read_inputs,
        read_targets,
    )
    from gaze_fusion_ros.research.axanet.model import NAME, Description
    from gaze_fusion_ros.research.axanet.network import CHOICES, NO_ATTENTION, AxANet
    from gaze_fusion_ros.research.pretrained import trained_files, write_trained

    if aggregation not in CHOICES:
        raise GazeFusionError(
            f"There is no aggregation {aggregation!r}. Choose one of {', '.join(CHOICES)}."
        )
    check_files(out, trained_files(NAME), [folder / LABELS], force=force)
    maps_from = StillGenerator.read(generator) if generator else StillGenerator.bundled()
    targets, classes = read_targets(rows), hazard_classes(rows)
    if not targets.labelled():
        raise GazeFusionError(
            f"{folder / LABELS} has no labels. Fill in hazard, hazard_x1 to hazard_y2, affordance, "
            "anomaly, or anomaly_x1 to anomaly_y2."
        )
    if alone := sum(row.group == str(row.image) for row in rows):
        note(
            f"{alone} of the images have no group. If they are frames of clips, name each one's "
            "clip under group, or the held-out accuracy will be too high."
        )
    note(f"Encoding {len(rows)} images with {encoder}, unless the cache has them")
    detr = ImageEncoder(encoder)
    with progress_bar("images") as progress:
        inputs = read_inputs(rows, detr, maps_from, progress)

    def fit(seen: Inputs, labels: Targets) -> AxANet:
        with progress_bar("steps") as progress:
            return training.train(
                seen, labels, len(classes), aggregation, epochs=epochs, seed=seed, progress=progress
            )

    held, scores = training.folds([row.group for row in rows], _FOLDS) == 0, {}
    if held.all():
        note("All images are of one group, so none can be held out. Give more clips or drives.")
    else:
        predicted = training.predict(fit(inputs[~held], targets[~held]), inputs[held])
        scores = _print_scores(predicted, targets[held], targets[~held])
    description = Description(
        format_version=1,
        encoder=str(path_of(encoder).absolute()) if path_of(encoder).is_dir() else encoder,
        encoder_checksum=detr.checksum,
        aggregation=aggregation,
        generator=maps_from,
        needs_maps=aggregation != NO_ATTENTION and all(row.attention for row in rows),
        hazard_classes=classes,
        labelled=targets.labelled(),
        held_out=scores,
    )
    write_trained(out, NAME, fit(inputs, targets), description, force=force)
    print(f"Written to {out}. Use it with `gaze-fusion axanet IMAGE... --model {out}`")


def axanet(
    images: ImageFiles,
    *,
    model: Annotated[Path, typer.Option(metavar="DIR", help="What `train axanet` has written.")],
    attention: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Grey maps, named as by `attention`. Default: predict them."
        ),
    ] = None,
    encoder: Annotated[
        str | None, typer.Option(metavar="NAME", help="The model's DETR, if it has moved.")
    ] = None,
) -> None:
    """Find the hazard, the affordance and any anomaly in images.

    Each image gives a line of JSON.
    """
    require("torch", "research")
    require("transformers", "research")
    from gaze_fusion_ros.formats.attention_maps import map_names, read_map
    from gaze_fusion_ros.formats.images import read_image
    from gaze_fusion_ros.research.axanet.model import TrainedAxANet

    trained = TrainedAxANet(model, encoder)
    if trained.description.needs_maps and not attention:
        raise GazeFusionError(
            f"{model} was trained on your own attention maps. Give these images' with --attention."
        )
    for path, name in zip(images, map_names(images), strict=True):
        own_map = read_map(attention / name) if attention else None
        print(json.dumps({"file": str(path)} | trained.answer(read_image(path), own_map)))


def _print_scores(predicted: Targets, held_out: Targets, seen: Targets) -> dict[str, float]:
    """Return the accuracy of each target that has labels on both sides."""
    from gaze_fusion_ros.research.axanet.examples import is_known
    from gaze_fusion_ros.research.axanet.training import accuracies, best_constant

    scores = {n: s for n, s in accuracies(predicted, held_out).items() if n in seen.labelled()}
    constant = accuracies(best_constant(seen, len(held_out)), held_out)
    print("Accuracy on held-out groups:")
    for name in dict.fromkeys(seen.labelled() + held_out.labelled()):
        if name in scores:
            count = int(is_known(getattr(held_out, name)).sum())
            print(f"  {name}: {scores[name]:.3f} of {count} (best constant {constant[name]:.3f})")
        else:
            print(f"  {name}: untested, since too few groups have this label")
    return scores
