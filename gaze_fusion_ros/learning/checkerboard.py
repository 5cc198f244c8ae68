"""A camera's intrinsics from a video of a checkerboard, after Zhang (2000)."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.video.reader import Video, at_most
from gaze_fusion_ros.geometry.camera import Intrinsics
from gaze_fusion_ros.support.arrays import Floats, Image
from gaze_fusion_ros.support.feedback import Progress, silent

_SEARCHED_FRAMES = 120
_SEARCHED_WIDTH_PX = 960
_SMALLEST_BOARD = 4, 4  # Inner corners. Smaller patterns turn up on tiles and windows.
_FEWEST_VIEWS, _MOST_VIEWS = 10, 40
_DIFFERENT = 0.03  # Of the image's width, by which a view's outline differs from the others'.
_COVERAGE_CELLS = 8, 6
_LEAST_COVERAGE = 0.6
# Boards that are all parallel cannot tell the focal length from their distance.
_LEAST_TILT_DEG = 20
_WORST_FOCAL_SHARE = 0.02
_WORST_ERROR_WIDTHS = 0.001
_OUTLIER_MEDIANS = 3
# Both models fit a mild lens alike, and more programs read plumb_bob.
_FISHEYE_GAIN = 0.9
# OpenCV 5 numbers these as the pinhole model's flags, and keeps them with those.
_FLAGS = cv2.fisheye if hasattr(cv2.fisheye, "CALIB_FIX_SKEW") else cv2
_FISHEYE_FLAGS = sum(
    getattr(_FLAGS, f"CALIB_{name}")
    for name in ("USE_INTRINSIC_GUESS", "RECOMPUTE_EXTRINSIC", "FIX_SKEW", "FIX_K3", "FIX_K4")
)
_HOW = (
    "Film a flat, rigid checkerboard for a minute. Move it slowly to every edge and corner of the "
    "picture, and tilt it by about 30 degrees each way."
)


@dataclass(frozen=True, slots=True, eq=False)
class LensOutcome:
    """The intrinsics, and sentences on how well they are known."""

    intrinsics: Intrinsics
    findings: list[str]


@dataclass(frozen=True, slots=True, eq=False)
class _BoardFit:
    intrinsics: Intrinsics
    errors_px: Floats
    """The RMS reprojection error of each view."""
    rotations: Floats

    @staticmethod
    def of(
        size: tuple[int, int], model: Literal["plumb_bob", "equidistant"], *found: Any
    ) -> _BoardFit:
        """Take OpenCV's matrix, coefficients, errors and rotation vectors."""
        matrix, distortion, errors_px, rotations = (np.array(each, float) for each in found)
        intrinsics = Intrinsics(*size, matrix, model, distortion.ravel())
        return _BoardFit(intrinsics, errors_px.ravel(), rotations)

    @property
    def error_px(self) -> float:
        return math.sqrt(np.mean(self.errors_px**2))


def calibrate_lens(
    path: Path, board: tuple[int, int] | None = None, progress: Progress = silent
) -> LensOutcome:
    """Fit a plumb-bob or a fisheye lens. `board` counts inner corners, and is found if left out."""
    video = Video(path, needs_times=False)
    found = [_corners(grey, board) for grey in _sharpest_frames(video, progress)]
    views = _varied([view for view in found if view is not None], video.size[0])

    def refusal(cause: str, remedy: str = _HOW) -> GazeFusionError:
        return GazeFusionError(f"Cannot find the lens from {path}: {cause}. {remedy}")

    if not views:
        hint = " --board counts the inner corners, one fewer than the squares." if board else ""
        raise refusal("it shows no checkerboard", _HOW + hint)
    if len(views) < _FEWEST_VIEWS:
        raise refusal(
            f"it has {len(views)} different views of the board, of {_FEWEST_VIEWS} needed"
        )
    fit, _ = _best_fit(views, video.size)
    is_sound = fit.errors_px <= _OUTLIER_MEDIANS * np.median(fit.errors_px)
    views = [view for view, keep in zip(views, is_sound, strict=True) if keep]
    fit, focal_share = _best_fit(views, video.size)
    coverage = _coverage(views, video.size)
    if coverage < _LEAST_COVERAGE:
        raise refusal(
            f"the board reaches {coverage:.0%} of the picture, of {_LEAST_COVERAGE:.0%} needed"
        )
    if _tilt_deg(fit) < _LEAST_TILT_DEG or not focal_share <= _WORST_FOCAL_SHARE:
        raise refusal("the board is tilted too little to tell the focal length")
    if fit.error_px > _WORST_ERROR_WIDTHS * max(video.size):
        raise refusal(
            f"no lens fits, as the reprojection error is {fit.error_px:.1f} px",
            "Switch off stabilisation and zoom, keep the board flat, and move it slowly.",
        )
    (shorter, longer), _ = Counter(tuple(sorted(v.shape[:2])) for v in views).most_common(1)[0]
    lens, (focal_px, centre_row) = fit.intrinsics, fit.intrinsics.matrix[1, 1:]
    sides = lens.rays(np.array([[0, centre_row], [lens.width - 1, centre_row]]))
    fov_deg = np.degrees(np.ptp(np.arctan(sides[:, 0])))
    findings = [
        f"Board: {longer}x{shorter} inner corners, in {len(views)} views.",
        f"Coverage: {coverage:.0%} of the picture.",
        f"Lens: {lens.model}, {fov_deg:.1f} degrees across, focal length {focal_px:.1f} px.",
        f"Reprojection error: {fit.error_px:.2f} px RMS.",
    ]
    return LensOutcome(lens, findings + video.losses)


def _sharpest_frames(video: Video, progress: Progress) -> Iterator[Image]:
    """Yield the frame with the least blur of each stretch of the video."""
    count, small = len(video.times_ns), at_most(video.size, _SEARCHED_WIDTH_PX)

    def sharpness(grey: Image) -> float:
        edges = cv2.Laplacian(cv2.resize(grey, small, interpolation=cv2.INTER_AREA), cv2.CV_16S)
        return float(cv2.norm(edges))

    stretches = groupby(video.grey_frames(), lambda each: each[0] * _SEARCHED_FRAMES // count)
    for done, frames in stretches:
        yield np.ascontiguousarray(max((grey for _, grey in frames), key=sharpness))
        progress(done + 1, _SEARCHED_FRAMES)


def _corners(grey: Image, board: tuple[int, int] | None) -> Floats | None:
    """Return rows x columns x 2 pixels. Any rectangle of a board's corners serves as a view."""
    size = at_most((grey.shape[1], grey.shape[0]), _SEARCHED_WIDTH_PX)
    small = cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
    flags = 0 if board else cv2.CALIB_CB_LARGER
    is_found, corners, grid = cv2.findChessboardCornersSBWithMeta(
        small, board or _SMALLEST_BOARD, flags
    )
    if not is_found:
        return None
    scale = np.divide(grey.shape[::-1], size)
    rough = ((corners.reshape(*grid.shape, 2) + 0.5) * scale - 0.5).astype(np.float32)
    square_px = min(np.linalg.norm(np.diff(rough, axis=axis), axis=2).min() for axis in (0, 1))
    reach = max(int(square_px / 3), 2)
    stop = cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 30, 0.01
    exact = cv2.cornerSubPix(grey, rough.reshape(-1, 1, 2), (reach, reach), (-1, -1), stop)
    return np.asarray(exact, float).reshape(rough.shape)


def _varied(views: Sequence[Floats], width: int) -> list[Floats]:
    """Take in turn the view whose outline is farthest from those taken."""
    # Sorted, as the search may start from any corner of the board.
    outlines = np.array([np.sort(v[[0, 0, -1, -1], [0, -1, 0, -1]], axis=0).ravel() for v in views])
    distances = np.full(len(views), np.inf)
    chosen: list[Floats] = []
    while len(chosen) < _MOST_VIEWS and distances.max(initial=0) > _DIFFERENT * width:
        chosen.append(views[n := int(distances.argmax())])
        distances = np.minimum(distances, np.abs(outlines - outlines[n]).max(axis=1))
    return chosen


def _best_fit(views: Sequence[Floats], size: tuple[int, int]) -> tuple[_BoardFit, float]:
    """Return the better model, and the focal length's standard deviation as a share of it."""
    pixels = [view.reshape(1, -1, 2).astype(np.float32) for view in views]
    grids = (np.indices((1, *view.shape[:2]), np.float32) for view in views)
    boards = [
        np.ascontiguousarray(grid[::-1].reshape(3, 1, -1).transpose(1, 2, 0)) for grid in grids
    ]
    _, matrix, d, turns, _, sigmas, _, errors = cv2.calibrateCameraExtended(
        boards, pixels, size, np.eye(3), np.zeros(5)
    )
    pinhole = _BoardFit.of(size, "plumb_bob", matrix, d, errors, turns)
    focal_share = float(sigmas.flat[0] / matrix[0, 0])
    try:
        _, matrix, d, turns, shifts = cv2.fisheye.calibrate(
            boards, pixels, size, matrix.copy(), np.zeros(4), flags=_FISHEYE_FLAGS
        )
    except cv2.error:  # It gives up on some lenses that are no fisheyes.
        return pinhole, focal_share
    misses = (
        cv2.fisheye.projectPoints(points, turn, shift, matrix, d)[0].reshape(seen.shape) - seen
        for points, turn, shift, seen in zip(boards, turns, shifts, pixels, strict=True)
    )
    errors = np.sqrt([2 * np.mean(miss**2) for miss in misses])
    fisheye = _BoardFit.of(size, "equidistant", matrix, d, errors, turns)
    return fisheye if fisheye.error_px < _FISHEYE_GAIN * pinhole.error_px else pinhole, focal_share


def _coverage(views: Sequence[Floats], size: tuple[int, int]) -> float:
    """Return the share of a coarse grid's cells that hold a corner."""
    x, y = np.concatenate([view.reshape(-1, 2) for view in views]).T
    counts, _, _ = np.histogram2d(x, y, _COVERAGE_CELLS, [(0, size[0]), (0, size[1])])
    return float(np.mean(counts > 0))


def _tilt_deg(fit: _BoardFit) -> float:
    """Return the largest angle between two of the boards."""
    normals = np.array([cv2.Rodrigues(turn)[0][:, 2] for turn in fit.rotations])
    return math.degrees(math.acos(min(np.abs(normals @ normals.T).min(), 1)))
