"""The choice of method, and HAG-XAI's parameters and their file. None of it needs torch."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from enum import Enum
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, field_validator

from gaze_fusion_ros.detection.lookup import AnyModel
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.support.feedback import Note
from gaze_fusion_ros.support.stored import read_stored

TRAINED_ROW, INITIAL_ROW = "hag-xai, trained", "hag-xai, initial"


class Method(str, Enum):
    """A way from activations and gradients to a heat map."""

    GRAD_CAM = "grad-cam"
    GRAD_CAM_PLUS = "grad-cam++"
    FULLGRAD_CAM = "fullgrad-cam"
    FULLGRAD_CAM_PLUS = "fullgrad-cam++"
    HAG_XAI = "hag-xai"


@dataclass(frozen=True, slots=True)
class HagParameters:
    """HAG-XAI's eight numbers. The defaults are the paper's initial values.

    Each object's map is scaled to a sum of 1. So of each pair of slopes only the ratio shows in
    the result, and `gradient_amplitude` only by its sign. Variances are in cells of the grid.
    """

    activation_positive_slope: float = 1.0
    activation_negative_slope: float = 1.0
    gradient_positive_slope: float = 1.0
    gradient_negative_slope: float = 0.0
    gradient_amplitude: float = 1.0
    gradient_variance: float = 3.0
    map_amplitude: float = 1.0
    map_variance: float = 3.0


INITIAL = HagParameters()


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
    folds_by: Literal["drive", "time"]
    held_out: list[Score]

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
            return "Training did no better than the initial values. Gather more drives first."
        if trained.pcc < initial.pcc:  # The loss can still fall, since smaller maps err less.
            return (
                f"Training gained only in RMSE: the held-out PCC is {trained.pcc:.3f}, against "
                f"{initial.pcc:.3f} untrained. Gather more drives first."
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
