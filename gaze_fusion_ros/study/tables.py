"""Writes a drive's conflicts, glances and road users as they end."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from gaze_fusion_ros.awareness.slots import FrameSpans
from gaze_fusion_ros.formats.replay_folder import CONFLICTS, GLANCES, ROAD_USERS
from gaze_fusion_ros.formats.summary import DriveClock
from gaze_fusion_ros.formats.tables.table import csv_table, read_rows
from gaze_fusion_ros.results import FrameResult
from gaze_fusion_ros.study.conflicts import ConflictRow, ConflictRows
from gaze_fusion_ros.study.glances import GlanceRow, GlanceRows
from gaze_fusion_ros.study.road_users import RoadUserRow, RoadUserRows

ROW_TYPES: dict[str, type] = {CONFLICTS: ConflictRow, GLANCES: GlanceRow, ROAD_USERS: RoadUserRow}


@contextmanager
def study_tables(
    folder: Path, bag: str, start_s: float = 0.0
) -> Iterator[Callable[[FrameResult], None]]:
    """Yield a function to call with each result. Every row names the `bag`."""
    clock, spans = DriveClock(start_s), FrameSpans()
    conflicts, glances = ConflictRows(), GlanceRows()
    road_users = RoadUserRows(conflicts.encounters)
    with (
        csv_table(folder / CONFLICTS, ConflictRow) as write_conflicts,
        csv_table(folder / GLANCES, GlanceRow) as write_glances,
        csv_table(folder / ROAD_USERS, RoadUserRow) as write_road_users,
    ):

        def add(result: FrameResult) -> None:
            time_s, span_s = clock.time_s(result.stamp_ns), spans.span_ns(result.stamp_ns) / 1e9
            write_conflicts(bag, conflicts.add(time_s, span_s, result))
            write_glances(bag, glances.add(time_s, result))
            write_road_users(bag, road_users.add(time_s, result))

        yield add
        write_conflicts(bag, conflicts.close())
        write_glances(bag, glances.close())
        write_road_users(bag, road_users.close())


def read_glances(folder: Path) -> Iterator[GlanceRow]:
    """Yield the glances of a replay's folder, whichever version wrote them."""
    return read_rows(folder / GLANCES, GlanceRow)
