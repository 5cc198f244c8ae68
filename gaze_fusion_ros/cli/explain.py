"""`gaze-fusion explain`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from gaze_fusion_ros.cli.image_options import require
from gaze_fusion_ros.cli.options import (
    BackendChoice,
    ConfigFile,
    ImageFiles,
    ModelName,
    Overrides,
    settings_for,
)
from gaze_fusion_ros.cli.terminal import note
from gaze_fusion_ros.learning.explanation.choices import Method


def explain(
    images: ImageFiles,
    *,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the heat maps.")],
    method: Annotated[Method, typer.Option(help="How to make the map.")] = Method.HAG_XAI,
    faithfulness: Annotated[
        bool, typer.Option("--faithfulness", help="Score the map by insertion and deletion.")
    ] = False,
    number: Annotated[
        int | None,
        typer.Option(
            "--object", metavar="N", min=0, help="Only this one of `detect`'s objects, from 0."
        ),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace earlier outputs.")] = False,
    model: ModelName = None,
    backend: BackendChoice = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Draw what the detector responded to in each image, and print a line of JSON."""
    from gaze_fusion_ros.adapters.image_files import read_image
    from gaze_fusion_ros.detection.detector import Detector, lanes_for_throughput
    from gaze_fusion_ros.learning.explanation import outputs

    require("torch", "torch")
    settings = settings_for(config, overrides, model=model, backend=backend)
    pictures = outputs.picture_paths(out, (path.stem for path in images), method, number)
    if not force:
        outputs.refuse_existing(pictures)
    lanes = lanes_for_throughput() if faithfulness else 1
    detector = Detector(settings.detector, lanes, note, one_camera=False)

    from gaze_fusion_ros.learning.explanation import faithfulness as scoring
    from gaze_fusion_ros.learning.explanation.evidence import Explainer
    from gaze_fusion_ros.learning.explanation.methods import heat_map

    explainer = Explainer(detector)
    if method is Method.HAG_XAI:
        note("hag-xai is not trained: it uses the paper's initial values.")
    for path, picture in zip(images, pictures, strict=True):
        image = read_image(path)
        found = outputs.chosen(detector.detect(image), number, path)
        if not len(found):
            note(f"{path}: the detector finds nothing, so the map is empty.")
        evidence = explainer.evidence(image, found)
        heat = heat_map(evidence, method)
        line = {"file": str(path), **outputs.write_explanation(picture, image, heat, found, method)}
        if faithfulness:
            scores = scoring.faithfulness(detector, image, evidence, heat)
            line["insertion_auc"] = scores and round(scores.insertion_auc, 4)
            line["deletion_auc"] = scores and round(scores.deletion_auc, 4)
        print(json.dumps(line), flush=True)
