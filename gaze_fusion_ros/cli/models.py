"""The commands about the detector alone: `detect` and `models`."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gaze_fusion_ros.cli.options import (
    BackendChoice,
    ConfigFile,
    ImageFiles,
    ModelName,
    Overrides,
    settings_for,
)
from gaze_fusion_ros.cli.terminal import note
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.support.staging import check_file, check_files

if TYPE_CHECKING:
    from gaze_fusion_ros.samples import Detections

models = typer.Typer(
    help="Download, export, build and calibrate detection models.", no_args_is_help=True
)


def detect(
    images: ImageFiles,
    min_score: Annotated[float | None, typer.Option(help="Leave out weaker detections.")] = None,
    model: ModelName = None,
    backend: BackendChoice = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Find the road users and traffic lights in images.

    Each image gives a line of JSON.
    """
    from gaze_fusion_ros.detection.detector import Detector, workers_for_throughput
    from gaze_fusion_ros.detection.workers import WorkerPool
    from gaze_fusion_ros.formats.images import read_image
    from gaze_fusion_ros.samples import Label

    settings = settings_for(config, overrides, model=model, backend=backend, min_score=min_score)
    workers = min(workers_for_throughput(), len(images))
    detector = Detector(settings.detector, workers, note, one_camera=False)

    def line(path: Path) -> str:
        found = detector.detect(read_image(path))
        is_light = found.labels == Label.TRAFFIC_LIGHT
        users, lights = _records(found[~is_light]), _records(found[is_light])
        return json.dumps({"file": str(path), "detections": users, "traffic_lights": lights})

    with WorkerPool(detector.workers) as pool:
        for job in [pool.submit(line, path) for path in images]:
            print(job.result())


@models.command()
def fetch(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="name", help="yolov4-tiny or yolov4. Default: this machine's."),
    ] = None,
    mirror: Annotated[
        str | None, typer.Option(metavar="URL", help="A web folder with copies of the files.")
    ] = None,
) -> None:
    """Download official models, and verify their checksums."""
    from gaze_fusion_ros.config import DetectorSettings
    from gaze_fusion_ros.detection.backends.choice import choose_runtime
    from gaze_fusion_ros.detection.darknet import official
    from gaze_fusion_ros.detection.darknet.model import model_folders

    for name in names or [choose_runtime(DetectorSettings()).default_model]:
        if name not in official.OFFICIAL_MODELS:
            known = " and ".join(official.OFFICIAL_MODELS)
            raise GazeFusionError(f"there is no official model {name}. There are {known}.")
        for file in official.OFFICIAL_MODELS[name]:
            print(official.fetch(file, model_folders()[0], mirror, progress=sys.stderr.isatty()))


@models.command()
def export(
    source: Annotated[
        str,
        typer.Argument(
            metavar="model", help="A name such as facebook/detr-resnet-50, or a model's folder."
        ),
    ],
    *,
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier export.")] = False,
) -> None:
    """Export a Hugging Face detector to ONNX.

    It is downloaded if need be. The export runs without torch.
    """
    from gaze_fusion_ros.detection.darknet.model import model_folders
    from gaze_fusion_ros.detection.onnx.export import export, export_name, exported_files

    name = export_name(source)
    target = model_folders()[0] / name
    check_files(target, exported_files(source, target), (), force=force)
    print(f"Against the model's own boxes: {export(source, target, note)}. Written to {target}")
    print(f"Use it with --model {name}")


@models.command()
def build(
    size: Annotated[str, typer.Argument(help="The camera's image size, such as 1920x1080.")],
    model: ModelName = None,
    backend: BackendChoice = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Build a model's engine now, so that no drive waits for it."""
    from gaze_fusion_ros.detection.detector import Detector
    from gaze_fusion_ros.detection.plan import Size

    settings = settings_for(config, overrides, model=model, backend=backend)
    with_features = settings.predicted_attention.reads_features
    detector = Detector(settings.detector, report=note, with_features=with_features)
    print(f"Ready: {detector.prepare(Size.parse(size))}")


@models.command()
def calibrate(
    images: ImageFiles,
    model: ModelName = None,
    *,
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier table.")] = False,
) -> None:
    """Make a model's INT8 table from 50 or more typical images."""
    from gaze_fusion_ros.detection.calibrate import store_checked_table
    from gaze_fusion_ros.detection.calibration_table import table_path
    from gaze_fusion_ros.detection.lookup import darknet_only, load_any_model
    from gaze_fusion_ros.formats.images import read_image

    loaded = darknet_only(load_any_model(model or "yolov4-tiny"), "INT8")
    check_file(table_path(loaded), (), force=force)
    kept = store_checked_table(loaded, map(read_image, images))
    print(f"INT8 finds {kept:.1%} of FP32's confident detections. Written to {table_path(loaded)}")


def _records(found: Detections) -> list[dict[str, object]]:
    from gaze_fusion_ros.samples import Label

    rows = zip(
        found.labels, found.scores.round(4).tolist(), found.boxes.round(1).tolist(), strict=True
    )
    return [{"class": Label(label).text, "score": score, "box": box} for label, score, box in rows]
