"""`gaze-fusion attention` and `compare`."""

from __future__ import annotations

from collections.abc import Callable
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
from gaze_fusion_ros.cli.terminal import note, printable, progress_bar
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.support.extras import require

if TYPE_CHECKING:
    from gaze_fusion_ros.config import DetectorSettings, Settings
    from gaze_fusion_ros.detection.detector import Detector
    from gaze_fusion_ros.support.arrays import Floats, Image


def attention(
    images: ImageFiles,
    *,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the maps.")],
    generator: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="One from `train attention`. Default: the bundled one."),
    ] = None,
    boxes: Annotated[
        bool, typer.Option(help="Use the detector. Without it the maps are a little worse.")
    ] = True,
    force: Annotated[bool, typer.Option("--force", help="Replace earlier outputs.")] = False,
    model: ModelName = None,
    backend: BackendChoice = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Predict where a driver would look in images.

    Each gives a grey NAME.png of its own size, which is white at the likeliest place.
    """
    from gaze_fusion_ros.detection.detector import workers_for_throughput
    from gaze_fusion_ros.detection.workers import WorkerPool
    from gaze_fusion_ros.formats.attention_maps import grey_png, map_names
    from gaze_fusion_ros.formats.images import read_image
    from gaze_fusion_ros.support.staging import check_files, staged_files

    settings = settings_for(config, overrides, model=model, backend=backend)
    names = map_names(images)
    check_files(out, names, images, force=force)
    workers = min(workers_for_throughput(), len(images))
    predict = _predicting(settings, generator, workers, with_boxes=boxes)

    def picture_of(path: Path) -> bytes:
        image = read_image(path)
        return grey_png(predict(image), (image.shape[1], image.shape[0]))

    with (
        staged_files(out, names, force=force) as scratch,
        WorkerPool(workers) as pool,
        progress_bar("images") as progress,
    ):
        jobs = [pool.submit(picture_of, path) for path in images]
        for done, (name, job) in enumerate(zip(names, jobs, strict=True), 1):
            (scratch / name).write_bytes(job.result())
            progress(done, len(jobs))
    print(*(out / name for name in names), sep="\n")


def _predicting(
    settings: Settings, generator: str | None, workers: int, *, with_boxes: bool
) -> Callable[[Image], Floats]:
    """Return what gives an image's map, on any thread."""
    from threading import Lock

    from gaze_fusion_ros.config import BUNDLED_NAME, PredictedAttentionSettings
    from gaze_fusion_ros.detection.attention.prediction import read_predictor
    from gaze_fusion_ros.detection.attention.still import StillPredictor
    from gaze_fusion_ros.detection.detector import Detector

    name = generator or settings.predicted_attention.model or BUNDLED_NAME
    predictor = read_predictor(PredictedAttentionSettings(model=name))
    if isinstance(predictor, StillPredictor):
        for_image = predictor.generator.for_image
        found = _detector_if_any(settings.detector, workers) if with_boxes else None
        return lambda image: for_image(image, found.detect(image) if found else None)
    if not with_boxes:
        raise GazeFusionError(f"{name} reads the detector's features. Leave out --no-boxes.")
    detector = Detector(settings.detector, workers, note, one_camera=False, with_features=True)
    assert detector.feature_source
    predictor.check(detector.feature_source)
    one_at_a_time = Lock()

    def from_features(image: Image) -> Floats:
        _, features = detector.search(image)
        with one_at_a_time:  # A stamp that does not advance clears its memory.
            attention = None if features is None else predictor.predict(0, features)
        if attention is None:
            raise GazeFusionError("The features overflow. Set detector.precision to fp32.")
        return attention

    return from_features


def _detector_if_any(settings: DetectorSettings, workers: int) -> Detector | None:
    """Only a model that the user has named must be there."""
    from gaze_fusion_ros.detection.backends.choice import choose_runtime
    from gaze_fusion_ros.detection.detector import Detector
    from gaze_fusion_ros.detection.lookup import load_any_model

    if not settings.model:
        usual = choose_runtime(settings).default_model
        try:
            load_any_model(usual)
        except GazeFusionError:
            note(
                f"There is no usable {usual}, so the maps go by the pixels alone, and single out "
                "no road user. `gaze-fusion models fetch` downloads it."
            )
            return None
    return Detector(settings, workers, note, one_camera=False)


def compare(
    *,
    human: Annotated[
        list[str],
        typer.Option(
            metavar="[GROUP[/PHASE]=]PATH",
            help="Stills with their fixations.csv, replays or a study with gaze, or a folder of "
            "maps. May be repeated.",
        ),
    ],
    algorithm: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[NAME=]PATH",
            help="A folder of maps, as from `attention` or `explain`, or replays with predicted "
            "attention. May be repeated.",
        ),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for tables and figure.")],
    force: Annotated[bool, typer.Option("--force", help="Replace earlier outputs.")] = False,
) -> None:
    """Correlate people's attention with models'.

    Maps are paired by their image's name, their drive's, or a study's participant. It writes the
    correlations by group, phase and model, a repeated-measures ANOVA and a figure.
    """
    from gaze_fusion_ros.research.attention import comparison
    from gaze_fusion_ros.research.attention.comparison_report import NAMES, describe, write
    from gaze_fusion_ros.research.attention.map_sets import read_algorithmic, read_human
    from gaze_fusion_ros.support.staging import check_files, staged_files

    require("pingouin", "research")
    require("matplotlib", "research")
    check_files(out, NAMES, (), force=force)
    found = comparison.compare(read_human(human, note), read_algorithmic(algorithm or []), note)
    with staged_files(out, NAMES, force=force) as scratch:
        write(found, scratch)
    print(*map(printable, describe(found)), f"\nWritten to {out}", sep="\n")
