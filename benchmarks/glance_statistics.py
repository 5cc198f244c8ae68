"""Fits the simulated driver's glances to six real drives, for `simulation/driver.py`."""

import csv
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.stats import median_abs_deviation

from benchmarks.events import DRIVE_PX_PER_DEG
from benchmarks.reference import DATA
from gaze_fusion_ros.config import GazeSettings

# A fixation this far to the side of a drive's usual direction is not on the road ahead.
ASIDE_DEG = 5.0
# Shorter ones are flickers of the vendor's event labels.
SHORTEST_S = 0.05


@dataclass(frozen=True)
class Event:
    """A run of samples with one label."""

    kind: str
    place: str
    start_s: float
    duration_s: float
    direction_deg: np.ndarray
    """In the roof camera, which is taken to have as many pixels a degree as the glasses'."""


def read_events(path: Path) -> Iterator[Event]:
    """Yield the events of a drive of DR(eye)VE."""
    rows = csv.DictReader(path.read_text().splitlines(), delimiter=" ")
    runs = [list(run) for _, run in itertools.groupby(rows, lambda row: row["event_type"])]
    for run, following in itertools.pairwise(runs):
        middle, start_s = run[len(run) // 2], int(run[0]["code"]) / 1e6
        duration_s = int(following[0]["code"]) / 1e6 - start_s
        direction = np.array([middle["X_gar"], middle["Y_gar"]], float) / DRIVE_PX_PER_DEG
        yield Event(middle["event_type"], middle["loc"], start_s, duration_s, direction)


def read_drives() -> list[list[Event]]:
    """Return the events of each drive."""
    return [list(read_events(path)) for path in sorted((DATA / "driver-gaze").glob("*.txt"))]


def is_blink(event: Event) -> bool:
    """The vendor also calls it a blink when the eye is lost for seconds."""
    return event.kind == "Blink" and SHORTEST_S <= event.duration_s < GazeSettings().lost_after_s


def log_normal(durations_s: list[float]) -> str:
    """Return the median, and the standard deviation of the logarithm."""
    logs = np.log(durations_s)
    return f"LogNormal({np.exp(logs.mean()):.2f}, {logs.std():.2f})  # of {len(logs)}"


def split_looks(fixations: list[Event]) -> tuple[list[np.ndarray], list[float]]:
    """Return the offset of each fixation on the road ahead, and the duration of each glance aside.

    A glance is a run of fixations on one side.
    """
    scene = [e for e in fixations if e.place == "Scene" and np.isfinite(e.direction_deg).all()]
    usual_deg = np.median([e.direction_deg for e in scene], axis=0)
    ahead_deg, glances_s = [], []
    for side, run in itertools.groupby(
        scene, lambda e: np.trunc((e.direction_deg - usual_deg)[0] / ASIDE_DEG).clip(-1, 1)
    ):
        if side:
            glances_s.append(sum(e.duration_s for e in run))
        else:
            ahead_deg += [e.direction_deg - usual_deg for e in run]
    return ahead_deg, glances_s


def main() -> None:
    """Print the fitted constants."""
    looks_s, gaps_s, blinks_s, inside, ahead_deg, glances_s = [], [], [], [], [], []
    for events in read_drives():
        fixations = [e for e in events if e.kind == "Fixation" and e.duration_s >= SHORTEST_S]
        looks_s += [e.duration_s for e in fixations]
        inside += [e.place.startswith("In-vehicle") for e in fixations]
        blinks = list(filter(is_blink, events))
        blinks_s += [e.duration_s for e in blinks]
        gaps_s += [b.start_s - a.start_s - a.duration_s for a, b in itertools.pairwise(blinks)]
        ahead, aside = split_looks(fixations)
        ahead_deg += ahead
        glances_s += aside
    spread_deg = median_abs_deviation(ahead_deg, scale="normal")
    print(f"FIXATION_S = {log_normal(looks_s)}")
    print(f"GLANCE_S = {log_normal(glances_s)}")
    print(f"BLINK_S = {log_normal(blinks_s)}")
    print(f"BETWEEN_BLINKS_S = {log_normal([gap for gap in gaps_s if gap >= SHORTEST_S])}")
    print(f"IN_VEHICLE_SHARE = {np.mean(inside):.3f}")
    print(f"GLANCE_SHARE = {len(glances_s) / (len(glances_s) + len(ahead_deg)):.2f}")
    print(f"AHEAD_SPREAD_DEG = ({spread_deg[0]:.1f}, {spread_deg[1]:.1f})")


if __name__ == "__main__":
    main()
