"""`gaze-fusion models`."""

import sys
from typing import Annotated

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

models = typer.Typer(
    help="Download, export, build and calibrate detection models.", no_args_is_help=True
)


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
    predicts = bool(settings.predicted_attention.model)
    detector = Detector(settings.detector, report=note, with_features=predicts)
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
