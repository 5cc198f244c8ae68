"""From drives to HAG-XAI's parameters, with their cross-validation."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, astuple
from functools import partial
from pathlib import Path
from statistics import fmean

import torch

from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.detection.detector import Detector
from gaze_fusion_ros.detection.lookup import AnyModel
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.feedback import Note, Progress, silent
from gaze_fusion_ros.learning.explanation.choices import Method
from gaze_fusion_ros.learning.explanation.drives.comparison import evidence_in
from gaze_fusion_ros.learning.explanation.drives.examples import FOLDS, Example, Examples, folds_of
from gaze_fusion_ros.learning.explanation.drives.fit import fit
from gaze_fusion_ros.learning.explanation.drives.moments import (
    Choice,
    Moment,
    moments_of,
    open_drive,
)
from gaze_fusion_ros.learning.explanation.drives.plausibility import Plausibility, plausibility
from gaze_fusion_ros.learning.explanation.evidence import Explainer
from gaze_fusion_ros.learning.explanation.hag_xai import hag_xai
from gaze_fusion_ros.learning.explanation.parameter_file import (
    INITIAL_ROW,
    TRAINED_ROW,
    ParameterFile,
    Score,
)


def gather(
    bags: Sequence[Path],
    settings: Settings,
    every_s: float,
    report: Note,
    progress: Progress,
) -> tuple[list[Example], AnyModel]:
    """Return the moments that have both a detection and a look, and the model that they are of."""
    detectors = [_detector_of(bag, settings) for bag in bags]  # A bad bag is refused at once.
    models = [detector.model for detector in detectors]
    for bag, model in zip(bags, models, strict=True):
        if model.sha256 != models[0].sha256:
            raise GazeFusionError(
                f"{bags[0]} was recorded with {models[0].name}, and {bag} with {model.name}. "
                "Choose one for all with --model."
            )
    examples = Examples()
    for number, (bag, detector) in enumerate(zip(bags, detectors, strict=True)):
        explainer, before = Explainer(detector), examples.offered
        with open_drive(bag, settings) as drive:
            for moment, _ in moments_of(drive, Choice(every_s=every_s), report, progress):
                if moment.gaze and len(moment.frame.detections) and moment.frame.image is not None:
                    examples.offer(partial(_example, explainer, number, moment))
        report(f"{bag}: {examples.offered - before} moments have both a detection and a look")
    if len(examples.kept) < examples.offered:
        report(f"{len(examples.kept)} of them, evenly spread, are used.")
    return examples.kept, models[0]


def train(
    examples: Sequence[Example],
    model: AnyModel,
    progress: Progress = silent,
) -> ParameterFile:
    """Score each moment by a fit that has not seen it, and then fit to all."""
    folds_by, folds = folds_of(examples)
    if not all(fold.training and fold.held_out for fold in folds):
        raise GazeFusionError(
            f"{len(examples)} moments with both a detection and a look are too few, or too close "
            f"together, for {FOLDS} folds. Give more or longer drives, and check with "
            "`gaze-fusion inspect` that they hold gaze."
        )
    trained = []
    for done, fold in enumerate(folds, 1):
        fitted = torch.tensor(astuple(fit([e.pair for e in fold.training])))
        pairs = (example.pair for example in fold.held_out)
        trained += [plausibility(hag_xai(p.terms, fitted).numpy(), p.gaze.numpy()) for p in pairs]
        progress(done, FOLDS + 1)
    names = {Method.HAG_XAI: INITIAL_ROW} | {m: m.value for m in Method if m is not Method.HAG_XAI}
    others = [_mean(name, [e.untrained[m] for e in examples]) for m, name in names.items()]
    return ParameterFile(
        format_version=1,
        model=model.name,
        model_sha256=model.sha256,
        parameters=asdict(fit([example.pair for example in examples])),
        drives=len({example.drive for example in examples}),
        moments=len(examples),
        folds_by=folds_by,
        held_out=[_mean(TRAINED_ROW, trained), *others],
    )


def _detector_of(bag: Path, settings: Settings) -> Detector:
    with open_drive(bag, settings) as drive:
        return Detector(drive.settings.detector, one_camera=False)


def _example(explainer: Explainer, drive: int, moment: Moment) -> Example:
    assert moment.gaze
    evidence = evidence_in(explainer, moment.frame, moment.frame.detections)
    return Example.of(drive, moment.time_s, evidence, moment.gaze)


def _mean(method: str, scores: Sequence[Plausibility]) -> Score:
    pcc, rmse = fmean(each.pcc for each in scores), fmean(each.rmse for each in scores)
    return Score(method=method, pcc=round(pcc, 4), rmse=round(rmse, 4))
