"""From the samples of a calibration recording to a fitted mapping.

The driver turns the head while looking at a printed marker: an ArUco code with a dot in its middle.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

import cv2
import numpy as np

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.eye.calibration.model import (
    EYES,
    Calibration,
    Mapping,
    Source,
    angles_of,
    terms,
)
from gaze_fusion_ros.geometry.camera import Intrinsics
from gaze_fusion_ros.geometry.rotations import unit
from gaze_fusion_ros.samples import GlassesSample, HeadGaze, PupilSample, SceneImage
from gaze_fusion_ros.support.arrays import Bools, Floats, Image

# Beyond the fovea's radius, a look could not be told from one at the next road user.
_WORST_ERROR_DEG = 2.0
# The target must have been in this many cells of this size, and have spanned this much each way.
_CELL_DEG, _LEAST_CELLS, _LEAST_SPAN_DEG = 4.0, 9, 12.0
# An eye that is further from the target than this, or than so many median errors, was elsewhere.
_NEAR_DEG, _OUTLIER_MEDIANS = 0.5, 3.0
_FOLDS, _DRAWS, _MOST_READINGS = 5, 100, 4000
_SWEEP = "Record again, turning the head slowly in wide circles with the eyes on the marker."

# The marker's direction is interpolated between two detections no further apart than this.
_LONGEST_GAP_S = 0.13
_LEAST_CONFIDENCE = 0.8

_ARUCO_CODES = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
_MARKER_ID = 7
_MARKER_CELL_PX = 200


@dataclass(frozen=True, slots=True)
class Outcome:
    """A calibration, and a sentence on each source."""

    calibration: Calibration
    findings: list[str]


class Session:
    """Collects where the marker was, and what each source read meanwhile."""

    def __init__(self) -> None:
        self._first_ns: int | None = None
        self._marker: list[tuple[float, ...]] = []
        self._readings: dict[Source, list[tuple[float, ...]]] = defaultdict(list)
        self._image_sizes: dict[Source, tuple[int, int]] = {}

    def add(self, sample: GlassesSample) -> None:
        """Take a sample, or raise `BadMessageError`."""
        self._first_ns = self._first_ns or sample.stamp_ns
        time_s = (sample.stamp_ns - self._first_ns) / 1e9
        match sample:
            case SceneImage():
                if (direction := find_marker(sample.decode(1), sample.intrinsics)) is not None:
                    self._marker.append((time_s, *angles_of(direction)))
            case HeadGaze() if sample.direction is not None:
                self._readings["tracker"].append((time_s, *angles_of(sample.direction)))
            case PupilSample() if sample.pupil and sample.pupil.confidence >= _LEAST_CONFIDENCE:
                self._readings[EYES[sample.eye]].append((time_s, *sample.pupil.center_px))
                self._image_sizes[EYES[sample.eye]] = sample.image_size

    def finish(self, driver: str) -> Outcome:
        """Calibrate the pupils if they allow it, and else the vendor's gaze."""
        if len(self._marker) < 2:
            raise GazeFusionError(
                "the scene camera never shows the marker. Print it with `gaze-fusion calibrate "
                "--marker marker.png`, and keep its white margin in view."
            )
        if not self._readings:
            raise GazeFusionError("it holds neither a pupil nor a gaze in the scene camera.")
        mappings: dict[Source, Mapping] = {}
        findings = []
        for source in sorted(self._readings):
            try:
                mappings[source], finding = self._fit(source)
            except GazeFusionError as error:
                finding = f"refused, as {error}"
            findings.append(f"{source}: {finding}")
        if not mappings:
            raise GazeFusionError(" ".join(findings))
        chosen = {eye: mappings[eye] for eye in EYES if eye in mappings} or mappings
        calibration = Calibration(driver=driver, recorded_ns=self._first_ns or 0, mappings=chosen)
        return Outcome(calibration, findings)

    def _fit(self, source: Source) -> tuple[Mapping, str]:
        readings, targets_deg = self._paired(np.array(self._readings[source]))
        if not len(readings):
            raise GazeFusionError(
                "it has no sample from while the marker was in view. Check that its stamps are on "
                "the scene camera's clock."
            )
        found = fit(readings, targets_deg, is_curved=source != "tracker")
        finding = (
            f"error {found.mapping.error_deg:.2f} degrees at places left out; "
            f"{found.outliers} of {found.readings} samples rejected"
        )
        if source == "tracker":
            own_deg = np.median(np.hypot(*(readings - targets_deg).T))
            finding += f"; {own_deg:.2f} degrees without correction"
        size = self._image_sizes.get(source)
        return found.mapping.model_copy(update={"image_size": size}), finding

    def _paired(self, timed: Floats) -> tuple[Floats, Floats]:
        marker_s, *angles_deg = np.array(sorted(self._marker)).T
        gaps_s = np.diff(marker_s, prepend=-np.inf, append=np.inf)
        timed = timed[gaps_s[marker_s.searchsorted(timed[:, 0])] <= _LONGEST_GAP_S]
        return timed[:, 1:], np.transpose([np.interp(timed[:, 0], marker_s, a) for a in angles_deg])


@dataclass(frozen=True, slots=True)
class Fit:
    """A mapping, and what it rests on."""

    mapping: Mapping
    readings: int
    outliers: int


def fit(readings: Floats, targets_deg: Floats, *, is_curved: bool) -> Fit:
    """Fit rows of readings to rows of angles, or raise `GazeFusionError` for a poor fit."""
    step = len(readings) // _MOST_READINGS + 1
    readings, targets_deg = readings[::step], targets_deg[::step]
    _check_coverage(targets_deg)
    count = 6 if is_curved else 3
    is_inlier = _solve(terms(_scaled(readings, readings)[0])[:, :count], targets_deg)[1]
    scaled, middle, half_range = _scaled(readings, readings[is_inlier])
    design = terms(scaled)[:, :count]

    # Neighbouring readings are alike, so whole places are left out. Outliers count in the error.
    folds = (targets_deg // _CELL_DEG).astype(int) @ (1, 2) % _FOLDS
    errors_deg = np.empty(len(readings))
    for left_out in folds == np.arange(_FOLDS)[:, None]:
        coefficients, _ = _solve(design[~left_out], targets_deg[~left_out])
        errors_deg[left_out] = _errors(design[left_out], coefficients, targets_deg[left_out])
    error_deg = float(np.median(errors_deg))
    if error_deg > _WORST_ERROR_DEG:
        raise GazeFusionError(
            f"its error is {error_deg:.1f} degrees, and {_WORST_ERROR_DEG:g} is the most allowed. "
            f"Check that the glasses sit firmly and see the whole pupil. {_SWEEP}"
        )
    coefficients, is_inlier = _solve(design, targets_deg)
    _check_coverage(targets_deg[is_inlier])
    mapping = Mapping(
        middle=middle.tolist(),
        half_range=half_range.tolist(),
        coefficients=np.pad(coefficients, ((0, 6 - count), (0, 0))).tolist(),
        error_deg=error_deg,
    )
    return Fit(mapping, len(readings), int((~is_inlier).sum()))


def marker_picture() -> Image:
    """Return the marker, with the white margin that it needs."""
    code = np.pad(
        _ARUCO_CODES.generateImageMarker(_MARKER_ID, 6 * _MARKER_CELL_PX),
        _MARKER_CELL_PX,
        constant_values=255,
    )
    picture = cv2.cvtColor(code, cv2.COLOR_GRAY2BGR)
    cv2.circle(
        picture,
        (4 * _MARKER_CELL_PX,) * 2,
        _MARKER_CELL_PX // 5,
        (0, 0, 255),
        cv2.FILLED,
        cv2.LINE_AA,
    )
    return np.asarray(picture, np.uint8)


def find_marker(image: Image, intrinsics: Intrinsics) -> Floats | None:
    """Return the direction of the marker's middle, if the image shows exactly one."""
    options = cv2.aruco.DetectorParameters()
    options.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_SUBPIX
    outlines, ids, _ = cv2.aruco.ArucoDetector(_ARUCO_CODES, options).detectMarkers(image)
    ours = [] if ids is None else np.flatnonzero(ids == _MARKER_ID).tolist()
    if len(ours) != 1:
        return None
    a, b, c, d = intrinsics.rays(outlines[ours[0]].reshape(4, 2).astype(float))
    # The diagonals cross at the middle, from whatever angle the sheet is seen.
    middle = np.cross(np.cross(a, c), np.cross(b, d))
    return unit(middle / middle[2])


def _check_coverage(targets_deg: Floats) -> None:
    cells = len(np.unique(targets_deg // _CELL_DEG, axis=0))
    # Along the narrowest axis, so that one diagonal sweep does not pass.
    narrowest_deg = 0.0
    if cells >= _LEAST_CELLS:
        across = targets_deg @ np.linalg.eigh(np.cov(targets_deg.T))[1][:, 0]
        narrowest_deg = float(np.ptp(np.percentile(across, [2, 98])))
    if narrowest_deg < _LEAST_SPAN_DEG:
        raise GazeFusionError(
            f"the marker was followed over less than {_LEAST_SPAN_DEG:g} degrees each way. {_SWEEP}"
        )


def _scaled(readings: Floats, typical: Floats) -> tuple[Floats, Floats, Floats]:
    low, high = np.percentile(typical, [1, 99], axis=0)
    middle, half_range = (low + high) / 2, np.maximum((high - low) / 2, 1e-6)
    return (readings - middle) / half_range, middle, half_range


def _solve(design: Floats, targets_deg: Floats) -> tuple[Floats, Bools]:
    """Begin with the plane of least median error (Rousseeuw, 1984), then refit on the inliers."""
    draws = np.random.default_rng(0).integers(len(design), size=(_DRAWS, 3))
    planes = np.linalg.pinv(design[draws, :3]) @ targets_deg[draws]
    errors_deg = min((_errors(design[:, :3], p, targets_deg) for p in planes), key=np.median)
    for _ in range(5):
        is_inlier = errors_deg <= max(_OUTLIER_MEDIANS * float(np.median(errors_deg)), _NEAR_DEG)
        coefficients = np.linalg.lstsq(design[is_inlier], targets_deg[is_inlier], rcond=None)[0]
        errors_deg = _errors(design, coefficients, targets_deg)
    return coefficients, is_inlier


def _errors(design: Floats, coefficients: Floats, targets_deg: Floats) -> Floats:
    errors_deg: Floats = np.hypot(*(design @ coefficients - targets_deg).T)
    return errors_deg
