"""Short runs of frames in which the gaze was in the wanted phase, kept on disk."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gaze_fusion_ros.awareness.phase_maps import phase_of_look, resting_place
from gaze_fusion_ros.detection.attention.features import GRID, even_places
from gaze_fusion_ros.detection.attention.predictor import Cadence
from gaze_fusion_ros.geometry.camera import Intrinsics
from gaze_fusion_ros.results import FrameResult, Phase
from gaze_fusion_ros.samples import Frame
from gaze_fusion_ros.support.arrays import Floats

STEP_S = 0.1
"""Faster cameras are thinned to this. A fixation lasts for several such steps."""
CLIP_STEPS = 10
_LEAST_SIGMA_CELLS = 0.5


@dataclass(frozen=True, slots=True)
class Look:
    """Where the gaze rested and how surely, across and down, in 0 to 1 of the image."""

    place: tuple[float, float]
    sigma: tuple[float, float]

    @staticmethod
    def of(intrinsics: Intrinsics, result: FrameResult, phase: Phase) -> Look | None:
        """Return the frame's look if it counts towards this phase's heat map."""
        gaze = result.gaze
        if not (
            gaze and (place := resting_place(intrinsics, gaze)) and phase_of_look(result) == phase
        ):
            return None
        sigma_px = float(intrinsics.matrix[0, 0]) * math.radians(gaze.sigma_deg)
        return Look(place, (sigma_px / intrinsics.width, sigma_px / intrinsics.height))

    def target(self) -> Floats:
        """Return the look as a Gaussian on the grid, with a sum of 1."""
        across, down = (
            np.exp(-(((even_places(n) - place) / max(sigma, _LEAST_SIGMA_CELLS / n)) ** 2) / 2)
            for n, place, sigma in zip(GRID, self.place, self.sigma, strict=True)
        )
        return np.outer(down / down.sum(), across / across.sum())


@dataclass(frozen=True, slots=True, eq=False)
class Clip:
    """Up to `CLIP_STEPS` steps in a row, of which at least one has a look."""

    drive: int
    number: int
    """Counts through all drives, in order of time."""
    file: Path
    stamps_ns: tuple[int, ...]
    looks: tuple[Look | None, ...]

    def features(self) -> Floats:
        """Read the features, with a first axis of steps."""
        return np.asarray(np.load(self.file))

    def targets(self) -> list[Floats]:
        """Return the maps of those steps that have a look."""
        return [look.target() for look in self.looks if look]


@dataclass(frozen=True, slots=True, eq=False)
class _Step:
    stamp_ns: int
    features: Floats
    look: Look | None


class ClipStore:
    """Keeps an even sample of at most `capacity` clips, however long the drives."""

    def __init__(self, folder: Path, phase: Phase, capacity: int, seed: int) -> None:
        self.phase = phase
        self.clips: list[Clip] = []
        self.offered = 0
        self._folder, self._capacity = folder, capacity
        self._random = np.random.default_rng(seed)
        self._drives = 0

    def add_drive(self, frames: Iterable[tuple[Frame, FrameResult]]) -> int:
        """Take the frames of a `Run` with features, and return how many clips they had."""
        before = self.offered
        for steps in self._runs(frames):
            while steps and not steps[-1].look:  # Nothing is learnt from these.
                steps.pop()
            if steps:
                self._offer(steps)
        self._drives += 1
        return self.offered - before

    def _runs(self, frames: Iterable[tuple[Frame, FrameResult]]) -> Iterator[list[_Step]]:
        cadence, steps, size = Cadence(STEP_S), list[_Step](), None
        for frame, result in frames:
            if frame.features is None or (beat := cadence.advance(frame.stamp_ns)) == "between":
                continue
            earlier, size = size, (frame.camera.lens.width, frame.camera.lens.height)
            if beat == "start" or len(steps) == CLIP_STEPS or size != earlier:
                yield steps
                steps = []
            look = Look.of(frame.camera.lens, result, self.phase)
            steps.append(_Step(frame.stamp_ns, frame.features, look))
        yield steps

    def _offer(self, steps: list[_Step]) -> None:
        """Reservoir sampling: each clip so far has the same chance of being in the store."""
        number, self.offered = self.offered, self.offered + 1
        slot = number if number < self._capacity else int(self._random.integers(self.offered))
        if slot >= self._capacity:
            return
        file = self._folder / f"{slot}.npy"
        np.save(file, np.array([step.features for step in steps], np.float16))
        stamps_ns, looks = tuple(s.stamp_ns for s in steps), tuple(s.look for s in steps)
        clip = Clip(self._drives, number, file, stamps_ns, looks)
        self.clips[slot : slot + 1] = [clip]
