"""Checks and times each back end that can run here."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median
from typing import Literal

from gaze_fusion_ros.config import DetectorSettings, Settings
from gaze_fusion_ros.detection.agreement import check_against_reference, drawn_street
from gaze_fusion_ros.detection.attention.prediction import read_predictor
from gaze_fusion_ros.detection.attention.still import StillPredictor
from gaze_fusion_ros.detection.backends.choice import allowed_runtimes, choose_runtime
from gaze_fusion_ros.detection.detector import Detector
from gaze_fusion_ros.detection.lookup import load_any_model
from gaze_fusion_ros.detection.plan import Size
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.support.feedback import Note

_TIMED_RUNS = 15


@dataclass(frozen=True, slots=True)
class Finding:
    """The outcome of one check."""

    verdict: Literal["ok", "absent", "FAILED"]
    text: str


def check_backends(
    settings: DetectorSettings,
    camera: Size,
    report: Note,
    *,
    with_features: bool = False,
) -> Iterator[Finding]:
    """Yield a finding for each runtime that the settings allow, fastest first."""
    model = load_any_model(settings.model) if settings.model else None
    choose_runtime(settings, model)  # Raises where none of them can run.
    for runtime in allowed_runtimes(settings):
        if obstacle := runtime.obstacle(model):
            yield Finding("absent", f"{runtime}: {obstacle}")
            continue
        only_this = settings.model_copy(update={"backend": runtime.name, "device": runtime.device})
        try:
            yield _check(Detector(only_this, report=report, with_features=with_features), camera)
        except GazeFusionError as error:
            yield Finding("FAILED", f"{runtime}: {error}")


def check_generator(settings: Settings, camera: Size) -> Finding:
    """Predict attention once, on the back end that a drive would use."""
    name, picture = settings.predicted_attention.model, drawn_street(camera)
    try:
        predictor = read_predictor(settings.predicted_attention)
        if isinstance(predictor, StillPredictor):
            predictor.generator.for_image(picture)
            return Finding("ok", f"predicted attention: {name} gives a map")
        detector = Detector(settings.detector, with_features=True)
        assert detector.feature_source
        predictor.check(detector.feature_source)
        _, features = detector.search(picture)
    except GazeFusionError as error:
        return Finding("FAILED", f"predicted attention: {error}")
    if features is None or predictor.predict(0, features) is None:
        fault = "the detector's features overflow. Set detector.precision to fp32."
        return Finding("FAILED", f"predicted attention: {fault}")
    return Finding("ok", f"predicted attention: {name} gives a map on {detector.runtime}")


def _check(detector: Detector, camera: Size) -> Finding:
    info = detector.prepare(camera)
    agreement = min(
        (check_against_reference(detector.backend(plan), plan) for plan in detector.plans(camera)),
        key=lambda each: (bool(each), each.least_iou),
    )
    picture, times_ms = drawn_street(camera), []
    for _ in range(_TIMED_RUNS):
        started_s = time.perf_counter()
        detector.detect(picture)
        times_ms.append((time.perf_counter() - started_s) * 1e3)
    text = f"{info}: {median(times_ms):.1f} ms; against the reference, {agreement}"
    return Finding("ok" if agreement else "FAILED", text)
