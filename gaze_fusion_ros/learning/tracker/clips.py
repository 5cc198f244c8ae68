"""Drives that are tracked once and then warned of many times, and how those warnings did."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.assessment import Perception, Warner
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.detection.detector import Detector, workers_for_throughput
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.tables.table import Table
from gaze_fusion_ros.hazards.parameters import HazardParameters
from gaze_fusion_ros.parameters import StageParameters
from gaze_fusion_ros.pipeline import Pipeline
from gaze_fusion_ros.results import DriverWarning, Tracks
from gaze_fusion_ros.samples import Frame, Input
from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.feedback import Note, silent

Party: TypeAlias = Mapping[int, Floats]
"""The box of the road user that is hit, in some frames, counted from 0."""

_BOX = ("x1", "y1", "x2", "y2")
# Boxes drawn by hand are rough, and may leave out a rider's machine.
_HEIGHT_RATIO = 2.5
# Stamps are rounded, so a lead of one second may be this much short of it.
_ROUNDING_S = 0.01


class Outcome(NamedTuple):
    """How the warnings did in one clip. Without a crash, the leads are NaN."""

    lead_s: float
    """From the first warning of the party to the impact, and 0 if there was none."""
    alert_lead_s: float
    nuisances: int
    """The other road users that were warned about."""

    def is_warned(self, ahead_s: float) -> bool:
        """Tell whether the party was warned of at least this long before the impact."""
        return self.lead_s >= ahead_s - _ROUNDING_S


@dataclass(frozen=True, slots=True, eq=False)
class Clip:
    """A drive's tracks, which no hazard parameter has a part in."""

    settings: Settings
    moments: list[Perception]
    party_ids: list[set[int]] | None
    """For each moment, the tracks on the road user that is hit. None without a crash."""
    impact_ns: int = 0

    @staticmethod
    def of(
        inputs: Iterable[Input],
        settings: Settings,
        parameters: StageParameters,
        party: Party | None,
        load_detector: Callable[..., Detector] = Detector,
        report: Note = silent,
    ) -> Clip:
        """Detect and track. A crash ends at the impact, and is scored up to its last box."""
        pipeline, workers = _KeepingPipeline(settings, parameters), workers_for_throughput()
        run = Run(settings, workers, report, pipeline=pipeline, load_detector=load_detector)
        for _ in run.results(inputs):
            pass
        if party is None:
            return Clip(settings, pipeline.moments, None)
        moments, numbers = pipeline.moments[: max(party) + 1], sorted(party)
        edges = np.transpose([party[number] for number in numbers])
        boxes = [np.interp(range(len(moments)), numbers, edge, left=np.nan) for edge in edges]
        tracks = (moment.tracks for moment in moments)
        ids = list(map(_ids_on, tracks, np.transpose(boxes)))
        return Clip(settings, moments, ids, pipeline.moments[-1].frame.stamp_ns if moments else 0)

    def outcome(self, parameters: HazardParameters) -> Outcome:
        """Warn with these parameters, and with no gaze to hide a needless advisory."""
        warnings = list(self._warnings(parameters))
        warned_ids = {warning.id for each in warnings for warning in each}
        if self.party_ids is None:
            return Outcome(math.nan, math.nan, len(warned_ids))
        leads = [
            ((self.impact_ns - moment.frame.stamp_ns) / 1e9, warning.level)
            for moment, ids, each in zip(self.moments, self.party_ids, warnings, strict=True)
            for warning in each
            if warning.id in ids
        ]
        return Outcome(
            max((lead_s for lead_s, _ in leads), default=0.0),
            max((lead_s for lead_s, level in leads if level == "alert"), default=0.0),
            len(warned_ids.difference(*self.party_ids)),
        )

    def _warnings(self, parameters: HazardParameters) -> Iterator[tuple[DriverWarning, ...]]:
        for _, scene in groupby(self.moments, attrgetter("scene")):
            warner = Warner(self.settings, parameters)
            yield from (warner.update(each, None)[1] for each in scene)


def read_parties(path: Path) -> dict[str, Party]:
    """Read a table of `clip`, `frame` and a box, or raise `GazeFusionError`."""
    table = Table(path)
    clips, frames, *corners = table.columns("clip", "frame", *_BOX)
    if table.losses:
        raise GazeFusionError(f"{table.losses[0]}. Complete that line, or remove it.")
    boxes = np.column_stack([corner.numbers() for corner in corners])
    parties: dict[str, dict[int, Floats]] = defaultdict(dict)
    for row, (name, number, box) in enumerate(zip(clips, frames.numbers(), boxes, strict=True)):
        if not (number >= 0 and number.is_integer()):
            raise frames.fault(row, "is no frame's number. Count the frames from 0.")
        if int(number) in parties[name]:
            raise frames.fault(row, "comes twice in its clip. Mark only the road user that is hit.")
        if not (np.isfinite(box).all() and (box[2:] > box[:2]).all()):
            raise frames.fault(row, "has no box. Give its corners in pixels, and not its size.")
        parties[name][int(number)] = box
    return dict(parties)


def _ids_on(tracks: Tracks, box: Floats) -> set[int]:
    """Return the tracks of about this height, whose centre is within the smaller box's size."""
    sizes, size = tracks.boxes[:, 2:] - tracks.boxes[:, :2], box[2:] - box[:2]
    least, most = np.minimum(sizes, size), np.maximum(sizes, size)
    apart = abs(tracks.boxes[:, :2] + sizes / 2 - box[:2] - size / 2)
    is_on = (apart <= least).all(axis=1) & (most[:, 1] <= _HEIGHT_RATIO * least[:, 1])
    return set(tracks.ids[is_on].tolist())


class _KeepingPipeline(Pipeline):
    """Keeps all that reaches the core's second half, less the pixels."""

    def __init__(self, settings: Settings, parameters: StageParameters) -> None:
        super().__init__(settings, parameters)
        self.moments: list[Perception] = []

    def perceive(self, frame: Frame) -> Perception | None:
        if perception := super().perceive(frame):
            light = replace(perception.frame, image=None, scene=None, features=None)
            self.moments.append(perception._replace(frame=light))
        return perception
