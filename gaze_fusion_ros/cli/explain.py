"""`gaze-fusion explain`, and the explainer that `replay` hands to its report."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gaze_fusion_ros.cli.options import (
    BackendChoice,
    ConfigFile,
    ModelName,
    Overrides,
    settings_for,
)
from gaze_fusion_ros.cli.terminal import note, progress_bar
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.support.explanation_method import Method
from gaze_fusion_ros.support.extras import require

if TYPE_CHECKING:
    from gaze_fusion_ros.config import Settings
    from gaze_fusion_ros.detection.detector import Detector
    from gaze_fusion_ros.display.report.pictures import Explainer
    from gaze_fusion_ros.research.explanation.comparison import Comparer
    from gaze_fusion_ros.research.explanation.moments import Choice
    from gaze_fusion_ros.research.explanation.parameters import HagParameters

TrainedParameters = Annotated[
    Path | None,
    typer.Option("--parameters", metavar="FILE", help="HAG-XAI's, from `train explanation`."),
]


def check_times(at_s: Sequence[float], every_s: float | None) -> None:
    """Refuse times that no drive has."""
    if not all(0 <= time_s < math.inf for time_s in at_s):
        raise GazeFusionError("--at takes the seconds since the first frame, from 0 up.")
    if every_s is not None and not 0 < every_s < math.inf:
        raise GazeFusionError("--every takes a number of seconds above 0.")


def report_explainer(bag: Path, settings: Settings, method: Method, file: Path | None) -> Explainer:
    """Return the explainer for a bag's report. All that could stop it is refused here."""
    from gaze_fusion_ros.research.explanation.moments import open_drive

    require("torch", "torch")
    with open_drive(bag, settings) as drive:
        comparer = _comparer(drive.settings, method, file)

    from gaze_fusion_ros.research.explanation.comparison import EntryExplainer

    return EntryExplainer(comparer)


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
    from gaze_fusion_ros.detection.detector import Detector, workers_for_throughput
    from gaze_fusion_ros.display.heat_maps import draw_explanation, title_of
    from gaze_fusion_ros.formats.bags.files import is_bag
    from gaze_fusion_ros.formats.images import read_image
    from gaze_fusion_ros.research.explanation import outputs

    require("torch", "torch")
    settings = settings_for(config, overrides, model=model, backend=backend, min_score=min_score)
    if any(map(is_bag, images)):
        if len(images) > 1:
            raise GazeFusionError("Give either images, or one bag.")
        _explain_drive(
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
    workers = workers_for_throughput() if faithfulness else 1
    detector = Detector(settings.detector, workers, note, one_camera=False)
    hag = _hag_parameters(parameters, method, detector)

    from gaze_fusion_ros.research.explanation.gradients import Explainer
    from gaze_fusion_ros.research.explanation.methods import blank_objects, heat_map, json_fields
    from gaze_fusion_ros.research.explanation.methods import faithfulness as faithfulness_of

    explainer = Explainer(detector)
    for path, picture in zip(images, pictures, strict=True):
        image = read_image(path)
        # An object's number is its place in the output of `detect`, which searches the band too.
        find = detector.detect_in_one_view if number is None else detector.detect
        found = outputs.chosen(find(image), number, path)
        if not len(found):
            note(f"{path}: the detector finds nothing, so the map is empty.")
        backward = explainer.backpropagate(image, found)
        heat, blank = heat_map(backward, method, hag), blank_objects(backward, method, hag)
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
            line |= json_fields(faithfulness_of(detector, image, backward, heat))
        print(json.dumps(line), flush=True)


def _hag_parameters(file: Path | None, method: Method, detector: Detector) -> HagParameters:
    """Return the file's parameters or the initial ones, and say what speaks against them."""
    from gaze_fusion_ros.research.explanation.outputs import parameters_for

    return parameters_for(file, method, detector.model, note)


def _explain_drive(
    bag: Path,
    out: Path,
    settings: Settings,
    method: Method,
    file: Path | None,
    *,
    at_s: Sequence[float],
    every_s: float | None,
    user_id: int | None,
    all_objects: bool,
    faithfulness: bool,
    force: bool,
) -> None:
    """Write a picture, and print a line of JSON, for each chosen moment."""
    from gaze_fusion_ros.research.explanation.moments import Choice, moments_of, open_drive
    from gaze_fusion_ros.research.explanation.outputs import check_outputs

    check_times(at_s, every_s)
    if all_objects and user_id is not None:
        raise GazeFusionError("Give either --object or --all-objects.")
    # The moments are known only after the replay, which is too late to refuse.
    earlier = sorted(out.glob(f"[0-9]*s*.{method.value}.png"))
    check_outputs(out, earlier, [bag], force=force)
    choice, objects = Choice(at_s, every_s), []
    with open_drive(bag, settings) as drive, progress_bar("frames") as progress:
        comparer = _comparer(drive.settings, method, file)

        from gaze_fusion_ros.research.explanation.comparison import write_moment

        for moment, warning in moments_of(drive, choice, note, progress):
            if warning and user_id not in (None, warning.id):
                continue
            subject = warning.id if warning and not all_objects else user_id
            line = write_moment(
                out, comparer, moment, warning, subject, with_faithfulness=faithfulness
            )
            print(json.dumps(line), flush=True)
            objects.append(line["objects"])
    _tell_what_is_missing(bag, choice, objects, user_id)


def _comparer(settings: Settings, method: Method, file: Path | None) -> Comparer:
    from gaze_fusion_ros.detection.detector import Detector, workers_for_throughput

    detector = Detector(settings.detector, workers_for_throughput(), one_camera=False)
    parameters = _hag_parameters(file, method, detector)

    # Only now, so that no error above waits for torch to load.
    from gaze_fusion_ros.research.explanation.comparison import Comparer

    return Comparer(detector, method, parameters)


def _tell_what_is_missing(
    bag: Path, choice: Choice, objects: Sequence[object], user_id: int | None
) -> None:
    if choice.unreached_s:
        times = ", ".join(f"{time_s:g}" for time_s in choice.unreached_s)
        raise GazeFusionError(
            f"{bag} ends {choice.latest_s:.1f} s after its first frame, so it has no moment at "
            f"{times} s. Give an earlier --at."
        )
    if not objects:
        about = "" if user_id is None else f" about road user {user_id}"
        note(
            f"{bag} has no warnings{about}, so nothing is written. Choose moments with "
            "--at SECONDS or --every SECONDS."
        )
    elif user_id is not None and not any(objects):
        note(f"Road user {user_id} is detected in none of these moments, so the maps are empty.")
