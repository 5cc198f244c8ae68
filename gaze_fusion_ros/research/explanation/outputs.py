"""What `gaze-fusion explain` writes, and the file of trained parameters that it reads."""

from __future__ import annotations

import io
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import cv2
import numpy as np
from pydantic import BaseModel, Field, field_validator

from gaze_fusion_ros.detection.lookup import AnyModel
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.research.explanation.parameters import INITIAL, HagParameters
from gaze_fusion_ros.samples import Detections, Label
from gaze_fusion_ros.support.arrays import Floats, Image
from gaze_fusion_ros.support.explanation_method import Method
from gaze_fusion_ros.support.feedback import Note
from gaze_fusion_ros.support.names import distinct_names
from gaze_fusion_ros.support.staging import check_files, staged_files
from gaze_fusion_ros.support.stored import read_stored

TRAINED_ROW, INITIAL_ROW = "hag-xai, trained", "hag-xai, initial"


def picture_paths(
    out: Path, stems: Iterable[str], method: Method, number: int | None = None
) -> list[Path]:
    """Return a different path for each input, even where their names are the same."""
    ending = f".{method.value}{'' if number is None else f'.object-{number}'}.png"
    return [out / name for name in distinct_names(stems, ending)]


def check_outputs(
    out: Path, pictures: Iterable[Path], inputs: Sequence[Path], *, force: bool
) -> None:
    """Raise if `write_explanation` would replace what it must not."""
    check_files(out, (), inputs, force=force)
    for picture in pictures:
        check_files(out, _names(picture), inputs, force=force)


def chosen(found: Detections, number: int | None, name: object) -> Detections:
    """Return all objects or one, counted from 0 in the order that `gaze-fusion detect` prints."""
    found = found[np.argsort(found.labels == Label.TRAFFIC_LIGHT, kind="stable")]
    if number is None:
        return found
    if number >= len(found):
        raise GazeFusionError(
            f"{name} has no object {number}: the detector finds {len(found)}, counted from 0."
        )
    return found[np.array([number])]


def write_explanation(picture: Path, drawn: Image, heat: Floats) -> dict[str, object]:
    """Write the picture, and the map beside it. Return their names for the line of JSON."""
    with staged_files(picture.parent, _names(picture)) as scratch:
        np.save(data := io.BytesIO(), heat.astype(np.float32))
        (scratch / _map_path(picture).name).write_bytes(data.getvalue())
        (scratch / picture.name).write_bytes(cv2.imencode(".png", drawn)[1].tobytes())
    return {"picture": str(picture), "map": str(_map_path(picture))}


def _names(picture: Path) -> list[str]:
    return [_map_path(picture).name, picture.name]


def _map_path(picture: Path) -> Path:
    return picture.with_suffix(".npy")


class Score(BaseModel):
    """One method's mean plausibility over the held-out moments."""

    method: str
    pcc: float
    rmse: float


class ParameterFile(BaseModel):
    """What `gaze-fusion train explanation` writes."""

    format_version: Literal[1]
    model: str
    model_sha256: str
    parameters: dict[str, Annotated[float, Field(ge=-1e6, le=1e6, allow_inf_nan=False)]]
    drives: int
    moments: int
    """Or stills, and then there are no drives."""
    folds_by: Literal["drive", "time", "image"]
    held_out: list[Score]
    credit: str = ""

    @field_validator("parameters")
    @classmethod
    def _are_the_eight(cls, values: dict[str, float]) -> dict[str, float]:
        if odd := sorted(values.keys() ^ asdict(INITIAL).keys()):
            raise ValueError(f"missing or unknown: {', '.join(odd)}")
        for name, value in values.items():
            if name.endswith(("variance", "amplitude")) and value <= 0:
                raise ValueError(f"{name} must be above 0")
        return values

    @property
    def caveat(self) -> str | None:
        """What speaks against these parameters on the held-out moments."""
        rows = {row.method: row for row in self.held_out}
        trained, initial = rows.get(TRAINED_ROW), rows.get(INITIAL_ROW)
        if not (trained and initial):
            return None
        if trained.rmse - trained.pcc >= initial.rmse - initial.pcc:
            return "Training did no better than the initial values. Gather more gaze first."
        if trained.pcc < initial.pcc:  # The loss can still fall, since smaller maps err less.
            return (
                f"Training gained only in RMSE: the held-out PCC is {trained.pcc:.3f}, against "
                f"{initial.pcc:.3f} untrained. Gather more gaze first."
            )
        return None


def parameters_for(
    path: Path | None, method: Method, model: AnyModel, report: Note
) -> HagParameters:
    """Return those of a file that was trained for this model, or without one the initial ones."""
    if path is None:
        if method is Method.HAG_XAI:
            report("hag-xai is not trained: it uses the paper's initial values.")
        return INITIAL
    if method is not Method.HAG_XAI:
        raise GazeFusionError(f"{method.value} has no parameters. Leave out --parameters.")
    remedy = "Give a file that `gaze-fusion train explanation` has written."
    file = read_stored(path, ParameterFile, "the parameters", remedy)
    if file.model_sha256 != model.sha256:
        raise GazeFusionError(
            f"{path} was trained for {file.model} ({file.model_sha256[:8]}), and the detector is "
            f"{model.name} ({model.sha256[:8]}). Choose that one with --model, or train again."
        )
    if file.caveat:
        report(f"{path}: {file.caveat}")
    return HagParameters(**file.parameters)
