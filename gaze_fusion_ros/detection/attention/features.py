"""Which of the detector's features the generator reads, and how they lie on its grid."""

from __future__ import annotations

import itertools

import numpy as np
from pydantic import BaseModel, ConfigDict

from gaze_fusion_ros.config import DetectorSettings
from gaze_fusion_ros.detection.lookup import AnyModel, darknet_only
from gaze_fusion_ros.detection.plan import Precision, Size
from gaze_fusion_ros.support.arrays import Floats

GRID = Size(64, 36)
"""The paper's. It covers the whole image, whatever its shape."""
_STRIDE = 16
"""That of AlexNet's conv5, which the paper reads."""


class FeatureSource(BaseModel):
    """All that shapes the features, but for the camera."""

    model_config = ConfigDict(frozen=True)

    model: str
    model_sha256: str
    layer: int
    is_int8: bool
    """FP16 and FP32 count as the same, so that a CPU can train for a GPU."""
    input_side_px: int
    focus: bool

    @staticmethod
    def of(model: AnyModel, settings: DetectorSettings, precision: Precision) -> FeatureSource:
        """Take the backbone's last convolution before its cells grow beyond 16 pixels."""
        network = darknet_only(model, "Predicted attention").network
        backbone = itertools.takewhile(
            lambda i: network.strides[i] <= _STRIDE and i + 1 not in network.heads,
            network.convolutions,
        )
        return FeatureSource(
            model=model.name,
            model_sha256=model.sha256,
            layer=max(backbone, default=0),
            is_int8=precision == "int8",
            input_side_px=settings.input_side_px,
            focus=settings.focus,
        )

    def fits(self, other: FeatureSource) -> bool:
        """Tell whether both give the same features. A model's file may have been renamed."""
        return self == other.model_copy(update={"model": self.model})

    def __str__(self) -> str:
        return (
            f"layer {self.layer} of {self.model} (SHA-256 {self.model_sha256[:8]}) with "
            f"detector.precision {'int8' if self.is_int8 else 'fp32 or fp16'}, "
            f"input_side_px {self.input_side_px} and focus {str(self.focus).lower()}"
        )


def even_places(count: int) -> Floats:
    """Return the middles of so many equal cells from 0 to 1."""
    return (np.arange(count) + 0.5) / count


def onto_grid(features: Floats) -> tuple[Floats, Floats]:
    """Return the matrices that interpolate the features' rows, and columns, onto `GRID`."""
    rows, columns = features.shape[-3:-1]
    return _interpolation(rows, GRID.height), _interpolation(columns, GRID.width)


def _interpolation(cells: int, count: int) -> Floats:
    numbers = np.arange(cells)
    between = np.interp(even_places(count), even_places(cells), numbers)
    return np.asarray(np.maximum(1 - abs(between[:, None] - numbers), 0), np.float32)
