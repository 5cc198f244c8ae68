"""`gaze-fusion explain`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from gaze_fusion_ros.cli.explain_drive import (
    TrainedParameters,
    explain_drive,
    hag_parameters,
    is_bag,
)
from gaze_fusion_ros.cli.options import (
    BackendChoice,
    ConfigFile,
    ModelName,
    Overrides,
    settings_for,
)
from gaze_fusion_ros.cli.terminal import note
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.extras import require
from gaze_fusion_ros.learning.explanation.choices import Method


def explain(
    images: Annotated[
        list[Path], typer.Argument(metavar="path", help="JPEG or PNG files, or one bag.")
    ],
    *,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the heat maps.")],
    method: Annotated[Method, typer.Option(help="How to make the map.")] = Method.HAG_XAI,
    parameters: TrainedParameters = None,
    faithfulness: Annotated[
        bool, typer.Option("--faithfulness", help="Score the map by insertion and deletion.")
    ] = False,
    number: Annotated[
        int | None,
        typer.Option(
            "--object",
            metavar="N",
            min=0,
            help="Only this one of `detect`'s objects, from 0. In a bag, a road user's id.",
        ),
    ] = None,
    at_s: Annotated[
        list[float] | None,
        typer.Option("--at", metavar="SECONDS", help="A moment of the bag. May be repeated."),
    ] = None,
    every_s: Annotated[
        float | None, typer.Option("--every", metavar="SECONDS", help="Evenly spaced moments.")
    ] = None,
    all_objects: Annotated[
        bool, typer.Option("--all-objects", help="At a warning, not only the warned road user.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace earlier outputs.")] = False,
    min_score: Annotated[float | None, typer.Option(help="Leave out weaker detections.")] = None,
    model: ModelName = None,
    backend: BackendChoice = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Draw what the detector responded to, in images or a drive.

    A bag is explained at each of its warnings, unless --at or --every chooses the moments.
    """
    from gaze_fusion_ros.adapters.image_files import read_image
    from gaze_fusion_ros.detection.detector import Detector, lanes_for_throughput
    from gaze_fusion_ros.display.explanation import draw_explanation, title_of
    from gaze_fusion_ros.learning.explanation import outputs

    require("torch", "torch")
    settings = settings_for(config, overrides, model=model, backend=backend, min_score=min_score)
    if any(map(is_bag, images)):
        if len(images) > 1:
            raise GazeFusionError("Give either images, or one bag.")
        explain_drive(
            images[0],
            out,
            settings,
            method,
            parameters,
            at_s=at_s or [],
            every_s=every_s,
            user_id=number,
            all_objects=all_objects,
            faithfulness=faithfulness,
            force=force,
        )
        return
    if at_s or every_s is not None or all_objects:
        raise GazeFusionError(
            f"--at, --every and --all-objects need a bag, and there is none at {images[0]}."
        )
    pictures = outputs.picture_paths(out, (path.stem for path in images), method, number)
    outputs.check_outputs(out, pictures, images, force=force)
    for path in images:  # A stop halfway would leave outputs that refuse the next attempt.
        read_image(path)
    lanes = lanes_for_throughput() if faithfulness else 1
    detector = Detector(settings.detector, lanes, note, one_camera=False)
    hag = hag_parameters(parameters, method, detector)

    from gaze_fusion_ros.learning.explanation import faithfulness as scoring
    from gaze_fusion_ros.learning.explanation.evidence import Explainer
    from gaze_fusion_ros.learning.explanation.methods import blank_objects, heat_map

    explainer = Explainer(detector)
    for path, picture in zip(images, pictures, strict=True):
        image = read_image(path)
        found = outputs.chosen(detector.detect(image), number, path)
        if not len(found):
            note(f"{path}: the detector finds nothing, so the map is empty.")
        evidence = explainer.evidence(image, found)
        heat, blank = heat_map(evidence, method, hag), blank_objects(evidence, method, hag)
        title = title_of(method.value, len(found), blank)
        drawn = draw_explanation(image, heat, found.boxes, title)
        line = {
            "file": str(path),
            "method": method.value,
            "objects": len(found),
            "blank_objects": blank,
            **outputs.write_explanation(picture, drawn, heat),
        }
        if faithfulness:
            line |= scoring.json_fields(scoring.faithfulness(detector, image, evidence, heat))
        print(json.dumps(line), flush=True)
