"""The camera model, from CameraInfo or a calibration file."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from gaze_fusion_ros.errors import BadMessageError, GazeFusionError
from gaze_fusion_ros.formats.images import check_area
from gaze_fusion_ros.formats.text import parse_yaml, yaml_text
from gaze_fusion_ros.geometry.camera import Intrinsics
from gaze_fusion_ros.support.arrays import Floats

_Model = Literal["plumb_bob", "rational_polynomial", "equidistant"]
_UNUSABLE = "unusable camera model"
_LARGEST = 1e9
SCALED_INTRINSICS = "intrinsics of another resolution"
OFF_CENTRE_INTRINSICS = "principal point far from the image's middle"
STATE_A_CROP = "If the image is a crop, give the whole sensor's calibration, with the crop in roi."
# A lens's axis meets its sensor within a few percent of the middle. A crop of the sky or the bonnet
# moves it along one axis only, while another resolution moves it along both, the same way.
_LEAST_RATIO, _RATIO_TOLERANCE = 1.22, 0.05
_USUAL_RATIOS = (4 / 3, 1.5, 2.0, 3.0, 4.0)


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

    def intrinsics(self, *, rectified: bool) -> Intrinsics:
        """Return the intrinsics of the raw or the rectified images, or raise `BadMessageError`.

        A matrix that is plainly of another resolution is scaled to the stated one. See `mismatch`.
        """
        matrix = self._matrix(rectified=rectified)
        if scale := self._usual_scale(matrix):
            matrix[:2] *= scale
        return self._cropped_intrinsics(matrix, rectified=rectified)

    def mismatch(self, *, rectified: bool) -> BadMessageError | None:
        """Return what suggests that the matrix is of another resolution than the stated size."""
        matrix = self._matrix(rectified=rectified)
        if scale := self._usual_scale(matrix):
            detail = f"{self._principal_point(matrix)}, which fits once scaled by {scale:.3g}"
            return BadMessageError(SCALED_INTRINSICS, detail)
        across, down = self._ratios(matrix)
        if min(across, down) < _LEAST_RATIO and max(across, down) > 1 / _LEAST_RATIO:
            return None
        return BadMessageError(OFF_CENTRE_INTRINSICS, self._principal_point(matrix))

    def _ratios(self, matrix: Floats) -> tuple[float, float]:
        """Return the factors that would put the principal point in the middle."""
        return self.width / 2 / float(matrix[0, 2]), self.height / 2 / float(matrix[1, 2])

    def _usual_scale(self, matrix: Floats) -> float | None:
        """Return the one usual ratio of two resolutions that centres the principal point."""
        across, down = self._ratios(matrix)
        for scale in (*_USUAL_RATIOS, *(1 / ratio for ratio in _USUAL_RATIOS)):
            # Cameras are less well centred from top to bottom, where there are fewer pixels.
            if max(abs(across / scale - 1), abs(down / scale - 1) / 2) <= _RATIO_TOLERANCE:
                return scale
        return None

    def _principal_point(self, matrix: Floats) -> str:
        return (
            f"its principal point is ({matrix[0, 2]:g}, {matrix[1, 2]:g}) in an image of "
            f"{self.width}x{self.height}"
        )

    def _matrix(self, *, rectified: bool) -> Floats:
        if len(self.k) != 9 or len(self.p) not in (0, 12):
            raise BadMessageError(_UNUSABLE, "K needs 9 numbers, and P 12")
        if rectified and any(self.p):
            matrix = np.array(self.p).reshape(3, 4)[:, :3].copy()
        else:
            matrix = np.array(self.k).reshape(3, 3)
        if not (np.abs([*matrix.flat, *self.d]) < _LARGEST).all():
            raise BadMessageError(_UNUSABLE, "it holds a number that is not finite, or absurd")
        # Drivers without a calibration send zeros, and a few the identity.
        if min(matrix[0, 0], matrix[1, 1]) <= 1:
            raise BadMessageError(_UNUSABLE, "it has no focal length: the camera is uncalibrated")
        is_inside = 0 < matrix[0, 2] < self.width and 0 < matrix[1, 2] < self.height
        if not (is_inside or (matrix[:2, 2].min() > 0 and self._usual_scale(matrix))):
            raise BadMessageError(
                _UNUSABLE,
                f"its principal point ({matrix[0, 2]:g}, {matrix[1, 2]:g}) is outside its image "
                f"of {self.width}x{self.height}",
            )
        return matrix

    def _cropped_intrinsics(self, matrix: Floats, *, rectified: bool) -> Intrinsics:
        # REP 104: the calibration is of the whole sensor, which is cropped and then binned.
        left, top, width, height = self.roi
        across, down = (max(factor, 1) for factor in self.binning)
        matrix[:2, 2] -= left, top
        matrix[:2] /= [[across], [down]]
        size = (width or self.width) // across, (height or self.height) // down
        if min(size) < 1:
            raise BadMessageError(_UNUSABLE, f"its image is {size[0]}x{size[1]}, which is empty")
        check_area(*size)
        return Intrinsics(*size, matrix, *_distortion(self.model, () if rectified else self.d))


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
    elif is_pinhole and len(used) <= 12:
        model, count = "rational_polynomial", 8 if len(used) <= 8 else 14
    elif is_pinhole and len(used) <= 14:
        raise BadMessageError(_UNUSABLE, "it has a tilted sensor: calibrate without that model")
    else:
        raise BadMessageError(
            _UNUSABLE,
            f"its distortion_model {name!r} with {len(given)} coefficients is none of plumb_bob, "
            "rational_polynomial and equidistant",
        )
    return model, np.pad(used, (0, count - len(used)))


def read_intrinsics(path: Path, *, rectified: bool) -> Intrinsics:
    """Read the YAML of ROS's calibrator, of OpenCV's FileStorage, or of an echoed CameraInfo."""
    try:
        calibration = _calibration_in(yaml_text(path))
        if not (mismatch := calibration.mismatch(rectified=rectified)):
            return calibration.intrinsics(rectified=rectified)
        cause = f"it seems to be of another resolution, as {mismatch.detail}. {STATE_A_CROP[:-1]}"
    except OSError as error:
        cause = str(error.strerror)
    except BadMessageError as error:
        cause = error.detail
    except (ValueError, TypeError, OverflowError) as error:
        cause = " ".join(str(error).split())
    raise GazeFusionError(
        f"Cannot use the camera calibration {path}: {cause}. Give a "
        "YAML file as ROS's camera_calibration saves it."
    )


def _calibration_in(text: str) -> Calibration:
    # OpenCV's first line is not valid YAML. An echoed topic holds many documents, the last one cut.
    parts = re.split(r"(?m)^---.*", re.sub(r"%YAML[: ]1\.\d", "", text, count=1))
    documents = (each for part in parts for each in parse_yaml(part, "base"))
    document = next(documents, None)
    if not isinstance(document, dict):
        raise ValueError("it holds no keys and values")
    fields = {str(key).lower(): value for key, value in document.items()}

    def numbers(*keys: str, required: bool = True) -> tuple[float, ...]:
        value = next((fields[key] for key in keys if key in fields), None)
        if value is None and required:
            raise ValueError(f"it has no {keys[0]}")
        shape = value if isinstance(value, dict) else {"data": value}
        found = np.array(shape.get("data") or [], dtype=float).ravel()
        rows, columns = whole(shape, "rows", "cols")
        if 0 < rows * columns < len(found):
            raise ValueError(
                f"{keys[0]} has {len(found)} numbers for {rows}x{columns}, "
                "perhaps because of decimal commas"
            )
        return tuple(found.tolist())

    def whole(section: dict[str, Any], *keys: str) -> tuple[int, ...]:
        return tuple(int(section.get(key) or 0) for key in keys)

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


def intrinsics_text(intrinsics: Intrinsics) -> str:
    """Return the YAML that ROS's `camera_calibration` would save."""
    matrices = {
        "camera_matrix": intrinsics.matrix,
        "distortion_coefficients": intrinsics.distortion[None],
        "rectification_matrix": np.eye(3),
        "projection_matrix": np.column_stack([intrinsics.matrix, np.zeros(3)]),
    }
    lines = [
        f"image_width: {intrinsics.width}",
        f"image_height: {intrinsics.height}",
        "camera_name: camera",
        f"distortion_model: {intrinsics.model}",
    ]
    for name, matrix in matrices.items():
        (rows, columns), data = matrix.shape, ", ".join(f"{value:.8f}" for value in matrix.flat)
        lines += [f"{name}:", f"  rows: {rows}", f"  cols: {columns}", f"  data: [{data}]"]
    return "\n".join(lines) + "\n"
