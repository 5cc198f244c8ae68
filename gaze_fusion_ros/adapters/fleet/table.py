"""A fleet's figures, a row a bag, and the files that hold them."""

from __future__ import annotations

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from gaze_fusion_ros.adapters.fleet.task import State
from gaze_fusion_ros.formats.outages import total_s
from gaze_fusion_ros.formats.summary import Summary, path_text
from gaze_fusion_ros.formats.tables.table import csv_table
from gaze_fusion_ros.study.tables import ROW_TYPES
from gaze_fusion_ros.support.staging import staged_files

TABLE = "fleet.csv"
JOINED = {f"fleet_{name}": name for name in ROW_TYPES}
FILES = (*JOINED, TABLE)


@dataclass(frozen=True, slots=True, kw_only=True)
class BagRow:
    """`docs/replay.md` describes each column. A bag that failed has no figures."""

    FORMAT_VERSION: ClassVar[int] = 2
    """The first ended in a row of totals."""

    folder: str | None = None
    state: State | None = None
    frames: int | None = None
    minutes: float | None = None
    advisories: int | None = None
    alerts: int | None = None
    advisories_per_hour: float | None = None
    alerts_per_hour: float | None = None
    gaze_coverage: float | None = None
    ego_coverage: float | None = None
    skipped_messages: int | None = None
    losses: int | None = None
    model: str | None = None
    remarks: str | None = None
    failure: str | None = None
    camera_coverage: float | None = None
    outages: int | None = None
    outage_s: float | None = None


def figures(summaries: Sequence[Summary]) -> BagRow:
    """Return the figures of one bag, or of several together."""
    if not summaries:
        return BagRow()
    hours = sum(each.duration_s for each in summaries) / 3600
    advisories, alerts = (sum(getattr(s, k) for s in summaries) for k in ("advisories", "alerts"))

    def coverage(name: str) -> float | None:
        known_s = sum(s.duration_s * s.status[name].get("ok", 0) / s.frames for s in summaries)
        return known_s / 3600 / hours if hours else None

    checked = [each for each in summaries if each.outages is not None]
    return BagRow(
        frames=sum(each.frames for each in summaries),
        minutes=hours * 60,
        advisories=advisories,
        alerts=alerts,
        advisories_per_hour=advisories / hours if hours else None,
        alerts_per_hour=alerts / hours if hours else None,
        gaze_coverage=coverage("gaze"),
        ego_coverage=coverage("ego"),
        skipped_messages=sum(sum(each.skipped.values()) for each in summaries),
        losses=sum(len(each.losses) for each in summaries),
        model=" ".join(sorted({each.model for each in summaries if each.model})),
        camera_coverage=_camera_coverage(checked),
        outages=sum(len(each.outages or ()) for each in checked) if checked else None,
        outage_s=sum(total_s(each.outages or ()) for each in checked) if checked else None,
    )


def _camera_coverage(summaries: Sequence[Summary]) -> float | None:
    """By time, since a camera that is out has no frames to count."""
    whole_s = out_s = 0.0
    for summary in summaries:
        outages = [each for each in summary.outages or () if each.input == "camera"]
        ends_s = [
            0,
            summary.duration_s,
            *(t for each in outages for t in (each.start_s, each.end_s)),
        ]
        whole_s += max(ends_s) - min(ends_s)
        out_s += total_s(outages)
    return 1 - out_s / whole_s if whole_s else None


def write_tables(out: Path, rows: Mapping[Path, BagRow]) -> None:
    """Write the fleet's table, and join the study's tables of the bags that have results."""
    with staged_files(out, FILES) as scratch:
        with csv_table(scratch / TABLE, BagRow) as write:
            for bag, row in rows.items():
                write(path_text(bag), [row])
        for joined, name in JOINED.items():
            with csv_table(scratch / joined, ROW_TYPES[name]):
                pass  # The heading.
            with (scratch / joined).open("ab") as target:
                for folder in (row.folder for row in rows.values() if row.folder):
                    with (out / folder / name).open("rb") as source:
                        source.readline()
                        shutil.copyfileobj(source, target)
