"""Eye movement events: agreement with human coders and with a vendor, and speed.

`--targets` measures only the agreement on the recordings as they are.
"""

import csv
import sys
import time
import timeit
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.figures import figure
from benchmarks.reference import DATA
from gaze_fusion_ros.eye.events import classify, find_events

STEADY = ("fixation", "pursuit")
# Every second subject in alphabetical order. The constants were chosen on these alone.
TUNING_SUBJECTS = ("TH34", "TL20", "TL24", "UH21", "UH27", "UH33", "UL23", "UL31", "UL43")
# The drives come without intrinsics: 960 pixels are taken to span 60 degrees.
DRIVE_PX_PER_DEG = 16
WINDOW_S = 0.4


@dataclass(frozen=True)
class Recording:
    """Gaze with a label a sample."""

    times_s: np.ndarray
    directions: np.ndarray
    labels: np.ndarray

    def thinned(self, hz: float) -> "Recording":
        """Keep the first sample at or after each tick."""
        ticks_s = np.arange(0, self.times_s[-1], 1 / hz)
        kept = np.unique(self.times_s.searchsorted(ticks_s - 1e-9))
        return Recording(self.times_s[kept], self.directions[kept], self.labels[kept])

    def noisy(self, sigma_deg: float) -> "Recording":
        """Add white noise."""
        noise = np.random.default_rng(0).normal(0, np.radians(sigma_deg), self.directions.shape)
        return replace(self, directions=self.directions + noise)


def main() -> None:
    """Print every figure."""
    paths = sorted((DATA / "gaze-events").glob("*.csv"))
    tuning = [read_coded(p) for p in paths if p.name.startswith(TUNING_SUBJECTS)]
    others = [read_coded(p) for p in paths if not p.name.startswith(TUNING_SUBJECTS)]
    for name, group in {"all": tuning + others, "held out": others}.items():
        agreement = kappa([(r.labels, offline(r)) for r in group], STEADY)
        figure(f"Eye movement events, {name}: kappa", agreement, least=0.82)
    if "--targets" in sys.argv:
        return

    print(f"kappa on {len(tuning)} tuning recordings, {len(others)} others, and all")
    for name, change, label in (
        ("as recorded", lambda r: r, offline),
        ("200 Hz", lambda r: r.thinned(200), offline),
        ("60 Hz", lambda r: r.thinned(60), offline),
        ("8.5 Hz", lambda r: r.thinned(8.5), offline),
        ("60 Hz, 0.3 degrees of noise", lambda r: r.thinned(60).noisy(0.3), offline),
        ("as recorded, live", lambda r: r, live),
        ("60 Hz, live", lambda r: r.thinned(60), live),
    ):
        pairs = [(r.labels, label(r)) for r in map(change, tuning + others)]
        groups = pairs[: len(tuning)], pairs[len(tuning) :], pairs
        print(f"  {name:28}", *(f"{kappa(group, STEADY):.3f}" for group in groups))

    pairs = [(r.labels, offline(r)) for r in others]
    steady = [pair[:, np.isin(pair, STEADY).all(axis=0)] for pair in map(np.array, pairs)]
    print(f"pursuit against fixation, others: {kappa(steady, ('pursuit',)):.3f}")

    print("drives: share of steady samples, the vendor's and ours, and kappa")
    for path in sorted((DATA / "driver-gaze").glob("*.txt")):
        drive = read_drive(path)
        pair = drive.labels, offline(drive)
        shares = (f"{np.isin(labels, STEADY).mean():.2f}" for labels in pair)
        print(f"  {path.stem}", *shares, f"{kappa([pair], STEADY):.2f}")
    print_speed(max(others, key=lambda r: len(r.times_s)))


def print_speed(recording: Recording) -> None:
    """Time an hour made of one recording, and the live call."""
    directions = np.resize(recording.thinned(200).directions, (3600 * 200, 2))
    times_s = np.arange(len(directions)) / 200
    hour_s = min(
        timeit.repeat(
            lambda: find_events(times_s, directions), timer=time.process_time, number=1, repeat=3
        )
    )
    print(f"an hour at 200 Hz: {hour_s:.1f} s")
    for hz in (60, 500):
        thinned = recording.thinned(hz)
        best_s = min(
            timeit.repeat(lambda r=thinned: live(r), timer=time.process_time, number=1, repeat=5)
        )
        print(f"classify at {hz} Hz: {1e3 * best_s / len(thinned.times_s):.3f} ms")


def offline(recording: Recording) -> np.ndarray:
    """Return each sample's kind according to `find_events`."""
    kinds = np.full(len(recording.times_s), "lost", dtype="U8")
    for event in find_events(recording.times_s, recording.directions):
        if event.kind != "lost":
            first = recording.times_s.searchsorted(event.start_s)
            kinds[first : recording.times_s.searchsorted(event.end_s) + 1] = event.kind
    return kinds


def live(recording: Recording) -> np.ndarray:
    """Return each sample's kind according to `classify`, at the moment when it is the newest."""
    kinds = np.full(len(recording.times_s), "lost", dtype="U8")
    (rows,) = np.isfinite(recording.directions).all(axis=1).nonzero()
    times_s, directions = recording.times_s[rows], recording.directions[rows]
    for last, first in enumerate(times_s.searchsorted(times_s - WINDOW_S)):
        window = slice(first, last + 1)
        kinds[rows[last]] = classify(times_s[window] - times_s[last], directions[window]).event
    return kinds


def kappa(pairs: list, kinds: tuple[str, ...]) -> float:
    """Return Cohen's kappa, pooled over samples, for these kinds against all others."""
    coded, found = (np.isin(np.concatenate(side), kinds) for side in zip(*pairs, strict=True))
    chance = coded.mean() * found.mean() + (1 - coded.mean()) * (1 - found.mean())
    return float(((coded == found).mean() - chance) / (1 - chance))


def read_coded(path: Path) -> Recording:
    """Read a recording of Lund2013."""
    _, *rows = csv.reader(path.read_text().splitlines())
    numbers = np.array([[float(cell or "nan") for cell in row[:3]] for row in rows])
    return Recording(numbers[:, 0], np.radians(numbers[:, 1:]), np.array([row[3] for row in rows]))


def read_drive(path: Path) -> Recording:
    """Read a drive of DR(eye)VE, with gaze in the glasses' camera and the vendor's labels."""
    rows = list(csv.DictReader(path.read_text().splitlines(), delimiter=" "))
    times_us, kept = np.unique([int(row["code"]) for row in rows], return_index=True)
    pixels = np.array([[float(row["X"]), float(row["Y"])] for row in rows])
    labels = np.array([row["event_type"].lower() for row in rows])
    directions = np.radians(pixels / DRIVE_PX_PER_DEG)
    return Recording((times_us - times_us[0]) / 1e6, directions[kept], labels[kept])


if __name__ == "__main__":
    main()
