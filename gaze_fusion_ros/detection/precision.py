"""The precision in which a model runs on a back end."""

from __future__ import annotations

import platform

from gaze_fusion_ros.config import DetectorSettings
from gaze_fusion_ros.detection.backends.choice import Runtime
from gaze_fusion_ros.detection.calibration_table import CalibrationTable, find_table
from gaze_fusion_ros.detection.exported.model import ExportedModel
from gaze_fusion_ros.detection.lookup import AnyModel
from gaze_fusion_ros.detection.plan import Precision
from gaze_fusion_ros.errors import GazeFusionError


def choose_precision(
    settings: DetectorSettings, runtime: Runtime, model: AnyModel
) -> tuple[Precision, CalibrationTable | None]:
    """Return the precision that will really be used, with its table if that is int8."""
    if isinstance(model, ExportedModel):
        # A CPU computes in float32 whatever the weights are.
        own: Precision = "fp16" if model.is_half and runtime.device == "gpu" else "fp32"
        if settings.precision not in ("auto", own):
            raise GazeFusionError(
                f"{model.name} runs as it was exported, in {own}, and not in "
                f"{settings.precision}. Set detector.precision to auto."
            )
        return own, None
    precision = runtime.precisions[0] if settings.precision == "auto" else settings.precision
    if precision != "int8":
        return precision, None
    table = find_table(model)
    if settings.precision == "auto":
        # INT8 has been measured to pay on x86 alone.
        return ("int8", table) if table and platform.machine() == "x86_64" else ("fp32", None)
    if not table:
        raise GazeFusionError(
            f"{model.name} has no INT8 calibration table. Make one with "
            "`gaze-fusion models calibrate`, or set detector.precision to auto."
        )
    return "int8", table
