"""The camera model, from CameraInfo or a calibration file."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.errors import BadMessageError, GazeFusionError
from gaze_fusion_ros.geometry.camera import Lens

_Model = Literal["plumb_bob", "rational_polynomial", "equidistant"]
_UNUSABLE = "unusable camera model"


@dataclass(frozen=True, slots=True)
class Calibration:
    """The fields of `sensor_msgs/CameraInfo`, unchecked. Cheap to compare with the last one."""

    width: int
    height: int
    model: str
    d: tuple[float, ...]
    k: tuple[float, ...]
    p: tuple[float, ...]
    binning: tuple[int, ...] = (0, 0)
    roi: tuple[int, ...] = (0, 0, 0, 0)
    """Left, top, width and height, in pixels of the whole sensor."""

    @staticmethod
    def of(info: Any) -> Calibration:
        """Copy a CameraInfo message."""
        roi = info.roi
        return Calibration(
            info.width,
            info.height,
            info.distortion_model,
            tuple(info.d.tolist()),
            tuple(info.k.tolist()),
            tuple(info.p.tolist()),
            (info.binning_x, info.binning_y),
            (roi.x_offset, roi.y_offset, roi.width, roi.height),
        )

    def lens(self, *, rectified: bool) -> Lens:
        """Return the lens of the raw or the rectified images, or raise `BadMessageError`."""
        if len(self.k) != 9 or len(self.p) not in (0, 12):
            raise BadMessageError(_UNUSABLE, "K needs 9 numbers, and P 12")
        if rectified and any(self.p):
            matrix = np.array(self.p).reshape(3, 4)[:, :3].copy()
        else:
            matrix = np.array(self.k).reshape(3, 3)
        if not np.isfinite([*matrix.flat, *self.d]).all():
            raise BadMessageError(_UNUSABLE, "it holds a number that is not finite")
        # Drivers without a calibration send zeros, and a few the identity.
        if min(matrix[0, 0], matrix[1, 1]) <= 1:
            raise BadMessageError(_UNUSABLE, "it has no focal length: the camera is uncalibrated")
        if not (0 < matrix[0, 2] < self.width and 0 < matrix[1, 2] < self.height):
            raise BadMessageError(
                _UNUSABLE,
                f"its principal point ({matrix[0, 2]:g}, {matrix[1, 2]:g}) is outside its image "
                f"of {self.width}x{self.height}",
            )
        # REP 104: the calibration is of the whole sensor, which is cropped and then binned.
        left, top, width, height = self.roi
        across, down = (max(factor, 1) for factor in self.binning)
        matrix[:2, 2] -= left, top
        matrix[:2] /= [[across], [down]]
        size = (width or self.width) // across, (height or self.height) // down
        return Lens(*size, matrix, *_distortion(self.model, () if rectified else self.d))


def _distortion(name: str, given: tuple[float, ...]) -> tuple[_Model, Floats]:
    """Return the model and as many coefficients as OpenCV wants for it."""
    used = np.trim_zeros(np.array(given, dtype=float), "b")
    name = name.strip().lower()
    # Four coefficients without a name could be of either family.
    is_pinhole = name in ("plumb_bob", "rational_polynomial", "radtan") or (
        not name and len(given) != 4
    )
    model: _Model
    if name in ("equidistant", "fisheye") and given and len(used) <= 4:
        model, count = "equidistant", 4
    elif not len(used) or (is_pinhole and len(used) <= 5):
        model, count = "plumb_bob", 5
    elif is_pinhole and len(used) <= 14:
        model, count = "rational_polynomial", 8 if len(used) <= 8 else 14
    else:
        raise BadMessageError(
            _UNUSABLE,
            f"its distortion_model {name!r} with {len(given)} coefficients is none of plumb_bob, "
            "rational_polynomial and equidistant",
        )
    return model, np.pad(used, (0, count - len(used)))


def read_lens(path: Path, *, rectified: bool) -> Lens:
    """Read the YAML of ROS's calibrator, of OpenCV's FileStorage, or of an echoed CameraInfo."""
    try:
        return _calibration_in(path.read_bytes()).lens(rectified=rectified)
    except OSError as error:
        cause = str(error.strerror)
    except BadMessageError as error:
        cause = error.detail
    except (YAMLError, ValueError, TypeError, OverflowError) as error:
        cause = " ".join(str(error).split())
    raise GazeFusionError(
        f"Cannot use the camera calibration {path}: {cause}. Give a "
        "YAML file as ROS's camera_calibration saves it."
    )


def _calibration_in(content: bytes) -> Calibration:
    # OpenCV's first line is not valid YAML. The base loader passes over its tags.
    content = re.sub(rb"%YAML:1\.\d", b"", content, count=1)
    document = next(filter(None, YAML(typ="base", pure=True).load_all(content)), None)
    if not isinstance(document, dict):
        raise ValueError("it holds no keys and values")
    fields = {key.lower(): value for key, value in document.items()}

    def numbers(*keys: str, required: bool = True) -> tuple[float, ...]:
        value = next((fields[key] for key in keys if key in fields), None)
        if value is None and required:
            raise ValueError(f"it has no {keys[0]}")
        value = value.get("data") if isinstance(value, dict) else value
        return tuple(np.array(value or [], dtype=float).ravel().tolist())

    def whole(section: dict[str, Any], *keys: str) -> tuple[int, ...]:
        return tuple(int(section.get(key, 0)) for key in keys)

    (width,), (height,) = numbers("image_width", "width"), numbers("image_height", "height")
    return Calibration(
        int(width),
        int(height),
        str(fields.get("distortion_model", "")),
        numbers("distortion_coefficients", "d"),
        numbers("camera_matrix", "k"),
        numbers("projection_matrix", "p", required=False),
        whole(fields, "binning_x", "binning_y"),
        whole(dict(fields.get("roi", {})), "x_offset", "y_offset", "width", "height"),
    )
