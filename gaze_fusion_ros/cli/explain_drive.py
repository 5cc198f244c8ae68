"""`gaze-fusion explain` for a bag, and the explainer that `replay` hands to its report."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gaze_fusion_ros.cli.terminal import note, progress_bar
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.extras import require
from gaze_fusion_ros.learning.explanation.choices import HagParameters, Method

if TYPE_CHECKING:
    from gaze_fusion_ros.config import Settings
    from gaze_fusion_ros.detection.detector import Detector
    from gaze_fusion_ros.display.report.explainer import Explainer
    from gaze_fusion_ros.learning.explanation.drives.comparison import Comparer
    from gaze_fusion_ros.learning.explanation.drives.moments import Choice

TrainedParameters = Annotated[
    Path | None,
    typer.Option("--parameters", metavar="FILE", help="HAG-XAI's, from `train explanation`."),
]


def is_bag(path: Path) -> bool:
    """Tell a bag from an image by its name."""
    from gaze_fusion_ros.adapters.bags.files import is_bag_file

    return path.is_dir() or is_bag_file(path)


def check_times(at_s: Sequence[float], every_s: float | None) -> None:
    """Refuse times that no drive has."""
    if not all(0 <= time_s < math.inf for time_s in at_s):
        raise GazeFusionError("--at takes the seconds since the first frame, from 0 up.")
    if every_s is not None and not 0 < every_s < math.inf:
        raise GazeFusionError("--every takes a number of seconds above 0.")


def hag_parameters(file: Path | None, method: Method, detector: Detector) -> HagParameters:
    """Return the file's parameters or the initial ones, and say what speaks against them."""
    from gaze_fusion_ros.learning.explanation.parameter_file import parameters_for

    return parameters_for(file, method, detector.model, note)


def report_explainer(bag: Path, settings: Settings, method: Method, file: Path | None) -> Explainer:
    """Return the explainer for a bag's report. All that could stop it is refused here."""
    from gaze_fusion_ros.learning.explanation.drives.moments import open_drive

    require("torch", "torch")
    with open_drive(bag, settings) as drive:
        comparer = _comparer(drive.settings, method, file)

    from gaze_fusion_ros.learning.explanation.drives.report_entries import EntryExplainer

    return EntryExplainer(comparer)


def explain_drive(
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
    from gaze_fusion_ros.learning.explanation.drives.moments import Choice, moments_of, open_drive
    from gaze_fusion_ros.learning.explanation.outputs import check_outputs

    check_times(at_s, every_s)
    if all_objects and user_id is not None:
        raise GazeFusionError("Give either --object or --all-objects.")
    # The moments are known only after the replay, which is too late to refuse.
    earlier = sorted(out.glob(f"[0-9]*s*.{method.value}.png"))
    check_outputs(out, earlier, [bag], force=force)
    choice, objects = Choice(at_s, every_s), []
    with open_drive(bag, settings) as drive, progress_bar("frames") as progress:
        comparer = _comparer(drive.settings, method, file)

        from gaze_fusion_ros.learning.explanation.drives.files import write_moment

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
    from gaze_fusion_ros.detection.detector import Detector, lanes_for_throughput

    detector = Detector(settings.detector, lanes_for_throughput(), one_camera=False)
    parameters = hag_parameters(file, method, detector)

    # Only now, so that no error above waits for torch to load.
    from gaze_fusion_ros.learning.explanation.drives.comparison import Comparer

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
