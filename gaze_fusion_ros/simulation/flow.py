"""Optical flow on the road users, with the errors that the real flow has on real drives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gaze_fusion_ros.samples import Flow, Label
from gaze_fusion_ros.simulation.noise import lasting_noise
from gaze_fusion_ros.simulation.truth import FRAME_S, FrameTruth
from gaze_fusion_ros.simulation.vehicle import CAMERA, stamps_ns
from gaze_fusion_ros.support.arrays import Bools, Floats
from gaze_fusion_ros.vision.flow import GRID, MEMORY_S

_MEMORY_FRAMES = round(MEMORY_S / FRAME_S)
_NOISE_PX = 0.16  # What the real flow states for an image of this size.


@dataclass(frozen=True, slots=True)
class Spread:
    """The scale of an error, which has a floor and grows with the box and with its motion."""

    floor: float
    """As a share of the image's width."""
    per_height: float
    per_motion: float

    def px(self, width_px: float, heights_px: Floats, motions_px: Floats) -> Floats:
        """Return it for boxes of these heights, which move by this much from frame to frame."""
        varying = np.hypot(self.per_height * heights_px, self.per_motion * motions_px)
        spread: Floats = np.hypot(self.floor * width_px, varying)
        return spread


@dataclass(frozen=True, slots=True)
class FlowError:
    """The error of one of a box's three motions: across, down, and the change of its height."""

    spread: Spread
    gain: float
    """The share of the true motion that is measured. Points on the background hold it back."""
    tails: float
    """The degrees of freedom of Student's t."""
    persistence: tuple[float, float]
    """As in `lasting_noise`."""


@dataclass(frozen=True, slots=True)
class FlowFit:
    """What `benchmarks/flow_noise.py` prints."""

    errors: tuple[FlowError, FlowError, FlowError]
    scatter: Spread
    """Of the points about their box's motion."""
    kept_share: float
    """Of the points, those that are tracked."""
    lapse_share: float
    """Of the frames, those in which a road user has too few points."""


FITS = (
    FlowFit(
        (
            FlowError(Spread(0.00028, 0.011, 0.035), 1.004, 3.6, (0.19, 1.84)),
            FlowError(Spread(0.00055, 0.001, 0.16), 0.927, 3.8, (0.45, 0.08)),
            FlowError(Spread(0.00011, 0.0019, 0.068), 0.984, 3.8, (0.4, 0.59)),
        ),
        scatter=Spread(5.5e-05, 0.0029, 0.013),
        kept_share=0.97,
        lapse_share=0.003,
    ),
    FlowFit(
        (
            FlowError(Spread(0.00028, 0.008, 0.058), 1.004, 3.3, (0.13, 0.08)),
            FlowError(Spread(0.00054, 0.0037, 0.28), 0.864, 8.5, (0.98, 0.08)),
            FlowError(Spread(4.2e-05, 0.007, 0.19), 0.867, 2.8, (0.34, 0.57)),
        ),
        scatter=Spread(0.0, 0.0038, 0.017),
        kept_share=0.98,
        lapse_share=0.0,
    ),
)
"""For vehicles and then for people."""


def flows(
    truth: FrameTruth, labels: Sequence[Label], detected: Floats, rng: np.random.Generator
) -> list[Flow | None]:
    """Return the flow up to each frame. `detected` holds boxes by frame and actor, or NaN."""
    fits = (FITS[label in (Label.PERSON, Label.CYCLIST)] for label in labels)
    tracks = [_points(truth.outlines[:, n], detected[:, n], fit, rng) for n, fit in enumerate(fits)]
    before, after = (np.stack(each, axis=1) for each in zip(*tracks, strict=True))
    ranges_m = np.linalg.norm(truth.positions_m, axis=2)
    stamps = stamps_ns(truth.times_s)
    found: list[Flow | None] = [None]
    for step, (starts, ends) in enumerate(zip(before, after, strict=True)):
        kept = _are_seen(starts, truth.boxes[step], ranges_m[step])
        kept &= _are_seen(ends, truth.boxes[step + 1], ranges_m[step + 1])
        found.append(Flow(stamps[step], starts[kept], ends[kept], _NOISE_PX))
    return found


def _points(
    outlines: Floats, detected: Floats, fit: FlowFit, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return one actor's points before and after each step, with NaN for those that are lost."""
    centres, sides = (outlines[:, :2] + outlines[:, 2:]) / 2, outlines[:, 2:] - outlines[:, :2]
    heights, frames = sides[:, 1], np.arange(len(outlines))
    # The grid lies on the latest detection, and has moved with the road user since.
    grids = detected[:, None, :2] + GRID * (detected[:, None, 2:] - detected[:, None, :2])
    places = (grids - centres[:, None]) / heights[:, None, None]
    latest = np.maximum.accumulate(np.where(np.isnan(detected[:, 0]), 0, frames))
    places = np.where((frames - latest <= _MEMORY_FRAMES)[:, None, None], places[latest], np.nan)
    before = (centres[:, None] + places * heights[:, None, None])[:-1]

    true = np.diff(np.column_stack([centres, heights]), axis=0)
    moved = np.column_stack(
        [
            _measured(motions, heights[:-1], error, rng)
            for motions, error in zip(true.T, fit.errors, strict=True)
        ]
    )
    after = before + moved[:, None, :2] + places[:-1] * moved[:, None, 2:]
    scatter_px = fit.scatter.px(CAMERA.lens.width, heights[:-1], np.linalg.norm(true, axis=1))
    after += scatter_px[:, None, None] * rng.standard_normal(after.shape)
    after[rng.random(after.shape[:2]) >= fit.kept_share] = np.nan
    after[rng.random(len(after)) < fit.lapse_share] = np.nan
    return before, after


def _measured(true: Floats, heights: Floats, error: FlowError, rng: np.random.Generator) -> Floats:
    noise = lasting_noise(rng, true.shape, FRAME_S, *error.persistence)
    noise /= np.sqrt(rng.chisquare(error.tails, true.shape) / error.tails)
    return error.gain * true + error.spread.px(CAMERA.lens.width, heights, true) * noise


def _are_seen(points: Floats, boxes: Floats, ranges_m: Floats) -> Bools:
    """Tell, by actor and point, which lie in the image and behind no nearer actor."""
    in_image = ((points >= 0) & (points < (CAMERA.lens.width, CAMERA.lens.height))).all(axis=2)
    inside = ((points[:, :, None] > boxes[:, :2]) & (points[:, :, None] < boxes[:, 2:])).all(axis=3)
    is_hidden = (inside & (ranges_m < ranges_m[:, None, None])).any(axis=2)
    return np.asarray(in_image & ~is_hidden, bool)
