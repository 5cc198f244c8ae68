"""Chosen frames of a drive, each with a map of where the driver looked around it."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.awareness.slots import FrameSpans
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.detection.attention.features import even_places
from gaze_fusion_ros.detection.classes import without_machines
from gaze_fusion_ros.detection.detector import workers_for_throughput
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.summary import DriveClock
from gaze_fusion_ros.geometry.angles import unit_vector
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.results import DriverWarning, FrameResult
from gaze_fusion_ros.samples import Frame
from gaze_fusion_ros.study.conflicts import BREAK_S
from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.feedback import Note, Progress

WINDOW_S = 0.5
"""On each side of the frame. Together that is about three fixations."""
# The paper smooths fixations by one degree, the fovea's radius. No tracker is surer than that.
_LEAST_SIGMA_DEG = 1.0

# The report shows tenths of a second, and stamps jitter.
_SLACK_S = 0.02

T = TypeVar("T")


@dataclass(frozen=True, slots=True, eq=False)
class GazeMap:
    """A sum of Gaussians. Each has its look's duration as its volume, so a vague one is low."""

    centres: Floats
    sigmas: Floats
    """Both are rows of across and down, in shares of the image."""
    durations_s: Floats

    @staticmethod
    def of(
        camera: Camera, moment: FrameResult, around: Iterable[tuple[float, FrameResult]]
    ) -> GazeMap | None:
        """Take the nearby frames, each with its duration. None if no look is within the image."""
        rows = [
            (*pixel, math.radians(max(gaze.sigma_deg, _LEAST_SIGMA_DEG)), span_s)
            for span_s, result in around
            if span_s and (gaze := result.gaze) and (pixel := _carried(camera, result, moment))
        ]
        looks, intrinsics = np.array(rows).reshape(-1, 4), camera.lens
        size = np.array([intrinsics.width, intrinsics.height])
        centres = (looks[:, :2] + 0.5) / size
        inside = ((centres >= 0) & (centres < 1)).all(axis=1)
        if not inside.any():
            return None
        sigmas = looks[:, 2:3] * intrinsics.matrix.diagonal()[:2] / size
        return GazeMap(centres[inside], sigmas[inside], looks[inside, 3])

    @property
    def seconds(self) -> float:
        """How long the gaze rested within the image."""
        return float(self.durations_s.sum())

    def heat(self, rows: int, columns: int) -> Floats:
        """Return the map at this size, with a peak of 1."""
        across, down = self._profiles(0, columns), self._profiles(1, rows)
        heat: Floats = ((down.T * self.durations_s) @ across).astype(np.float32)
        return heat / float(heat.max())

    def _profiles(self, axis: int, count: int) -> Floats:
        # Half a cell at least, or a coarse grid could miss a look altogether.
        sigmas = np.maximum(self.sigmas[:, axis, None], 0.5 / count)
        offsets = even_places(count) - self.centres[:, axis, None]
        profiles: Floats = np.exp(-0.5 * (offsets / sigmas) ** 2) / sigmas
        return profiles


@dataclass(frozen=True, slots=True, eq=False)
class Moment:
    """A frame, and where the driver looked just before and after it."""

    time_s: float
    frame: Frame
    result: FrameResult
    gaze: GazeMap | None


class WaitingRoom(Generic[T]):
    """Holds frames, each with a purpose, until the gaze after them is known."""

    def __init__(self) -> None:
        self._spans = FrameSpans()
        self._recent: deque[tuple[float, float, FrameResult]] = deque()
        self._waiting: deque[tuple[float, Frame, FrameResult, T]] = deque()

    @property
    def is_occupied(self) -> bool:
        """Whether a frame is waiting."""
        return bool(self._waiting)

    def add(self, time_s: float, frame: Frame, result: FrameResult) -> list[tuple[Moment, T]]:
        """Take the next frame, and return the moments that are now complete."""
        ready = self.release(time_s)
        # Only a searched image has detections to explain, so it stands in for the few after it.
        if frame.is_searched or not self._recent:
            self._shown = replace(frame, detections=without_machines(frame.detections)), result
        self._latest = time_s, *self._shown
        self._recent.append((time_s, self._spans.span_ns(result.stamp_ns) / 1e9, result))
        while self._recent[0][0] < time_s - 2 * (WINDOW_S + _SLACK_S):
            self._recent.popleft()
        return ready

    def hold(self, purpose: T) -> None:
        """Make a moment of the latest frame."""
        self._waiting.append((*self._latest, purpose))

    def release(self, now_s: float = math.inf) -> list[tuple[Moment, T]]:
        """Return the moments whose window ends before this time, or at the drive's end all."""
        ready, reach_s = [], WINDOW_S + _SLACK_S
        while self._waiting and self._waiting[0][0] + reach_s < now_s:
            time_s, frame, result, purpose = self._waiting.popleft()
            around = [(span, r) for at, span, r in self._recent if abs(at - time_s) <= reach_s]
            gaze = GazeMap.of(frame.camera, result, around)
            ready.append((Moment(time_s, frame, result, gaze), purpose))
        return ready


class Choice:
    """Picks frames by their time, or else each warning's first. It serves one drive."""

    def __init__(self, at_s: Sequence[float] = (), every_s: float | None = None) -> None:
        self.by_time = bool(at_s or every_s)
        self.unreached_s = deque(sorted(set(at_s)))
        self.latest_s = 0.0
        self._every_s, self._next_s = every_s, 0.0
        self._warned: dict[int, tuple[str, float]] = {}

    @property
    def is_done(self) -> bool:
        """Whether no later frame can be picked."""
        return self.by_time and not (self.unreached_s or self._every_s)

    def pick(self, time_s: float, result: FrameResult) -> Sequence[DriverWarning | None]:
        """Return a warning for each that begins in this frame, or one None if its time is due."""
        self.latest_s = time_s
        if not self.by_time:
            return self._onsets(time_s, result)
        is_due, now_s = False, time_s + _SLACK_S
        while self.unreached_s and self.unreached_s[0] <= now_s:
            self.unreached_s.popleft()
            is_due = True
        if self._every_s and self._next_s <= now_s:
            self._next_s = now_s - now_s % self._every_s + self._every_s
            is_due = True
        return [None] * is_due

    def _onsets(self, time_s: float, result: FrameResult) -> list[DriverWarning]:
        known = {id_: last for id_, last in self._warned.items() if time_s - last[1] <= BREAK_S}
        onsets = [w for w in result.warnings if w.id not in known or known[w.id][0] != w.level]
        known |= {w.id: ("held", time_s) for w in result.held_back}
        self._warned = known | {w.id: (w.level, time_s) for w in result.warnings}
        return onsets


def open_drive(bag: Path, settings: Settings) -> Drive:
    """Open a bag that has images, or raise `GazeFusionError`."""
    drive = Drive(bag, settings, "shown")
    if not drive.has_images:
        with drive:
            raise GazeFusionError(
                f"{bag} holds detections and no camera images, so there is nothing to explain. "
                "Use a recording that has the road camera's images."
            )
    return drive


def moments_of(
    drive: Drive,
    choice: Choice,
    report: Note,
    progress: Progress,
) -> Iterator[tuple[Moment, DriverWarning | None]]:
    """Replay a drive as far as is needed, and yield the chosen moments."""
    run = Run(drive.settings, workers_for_throughput(), report)
    if drive.needs_detector:
        run.prepare(drive.camera)
    clock, room = DriveClock(), WaitingRoom[DriverWarning | None]()
    for done, (frame, result) in enumerate(run.frames(drive), 1):
        time_s = clock.time_s(result.stamp_ns)
        yield from room.add(time_s, frame, result)
        if choice.is_done and not room.is_occupied:
            break
        for warning in choice.pick(time_s, result):
            room.hold(warning)
        progress(done, drive.frames)
    yield from room.release()
    for loss in drive.losses:
        report(loss)
    if not run.tally.frames:
        causes = [f"{cause}: {detail}" for cause, detail in run.skipped.examples.items()]
        raise GazeFusionError(f"no frame of the drive could be used. {'; '.join(causes)}")


def _carried(camera: Camera, then: FrameResult, now: FrameResult) -> tuple[float, float] | None:
    """Return where that which was looked at `then` is `now`. None unless the gaze was resting."""
    gaze = then.gaze
    if not (gaze and gaze.pixel and gaze.direction_deg) or gaze.event == "saccade" or gaze.region:
        return None
    if (shift_px := _shift_of_road_user(then, now)) is not None:
        x, y = (gaze.pixel + shift_px).tolist()
        return x, y
    # The depth of anything else is unknown, so only the vehicle's turning can be taken out.
    direction = unit_vector(*map(math.radians, gaze.direction_deg))
    if then.ego and now.ego:
        direction = (
            now.ego.world_from_base.rotation.T @ then.ego.world_from_base.rotation @ direction
        )
    x, y = camera.pixels(direction[None])[0].tolist()
    return (x, y) if math.isfinite(x + y) else None


def _shift_of_road_user(then: FrameResult, now: FrameResult) -> Floats | None:
    """Return how far the spot that was looked at has moved, if it is on a box in both frames."""
    before = next((user for user in then.objects if user.gaze_spot), None)
    after = next((user for user in now.objects if before and user.id == before.id), None)
    if before is None or after is None or before.box is None or after.box is None:
        return None
    moved = after.box - before.box
    shift_px: Floats = moved[:2] + np.array(before.gaze_spot) * (moved[2:] - moved[:2])
    return shift_px
