"""`gaze-fusion detect`."""

from __future__ import annotations

import json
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

if TYPE_CHECKING:
    from gaze_fusion_ros.samples import Detections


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


def _records(found: Detections) -> list[dict[str, object]]:
    from gaze_fusion_ros.samples import Label

    rows = zip(
        found.labels, found.scores.round(4).tolist(), found.boxes.round(1).tolist(), strict=True
    )
    return [{"class": Label(label).text, "score": score, "box": box} for label, score, box in rows]
