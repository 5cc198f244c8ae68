"""Replay beside the stock baseline: speed, accuracy, start-up, repeatability and warnings."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.figures import figure
from benchmarks.reference import DRIVES, GAZE_FUSION, STOCK, run, score

ROUNDS = 5
TOWN = DRIVES / "town"
TOWN_TRUTH = TOWN / "truth.csv"
JUNCTION = DRIVES / "junction"
JUNCTION_TARGETS = {
    "recall": {"least": 0.8},
    "precision": {"least": 0.88},
    "velocity_error_median": {"most": 0.3},
    "velocity_error_p90": {"most": 1.5},
    "inside_95_ellipse": {"least": 0.9, "most": 0.99},
}
TOWN_TARGETS = JUNCTION_TARGETS | {
    "recall": {"least": 0.93},
    "id_switches": {"most": 4},
    "range_error_median": {"most": 0.07},
    "forecast_2s_median": {"most": 2.0},
    "inside_50_ellipse": {"least": 0.3, "most": 0.75},
    "right_class": {"least": 0.95},
}
BOXES_TARGETS = {
    "recall": {"least": 0.88},
    "precision": {"least": 0.94},
    "id_switches": {"most": 30},
    "range_error_median": {"most": 0.04},
    "velocity_error_median": {"most": 0.38},
    "velocity_error_p90": {"most": 1.6},
    "forecast_2s_median": {"most": 1.35},
    "inside_50_ellipse": {"least": 0.35, "most": 0.7},
    "inside_95_ellipse": {"least": 0.88, "most": 0.99},
    "right_class": {"least": 0.95},
}
WARNING_TARGETS = {
    "alerts": {"most": 1},
    "advisories": {"most": 4},
    "frames_warned": {"most": 0.015},
    "aware_when_looked": {"least": 0.85},
    "aware_when_never_looked": {"most": 0.1},
}


@dataclass(frozen=True)
class Replay:
    """One run of either program."""

    frames: int
    processing_s: float
    wall_s: float
    peak_mb: float
    lines: Path


def town(scratch: Path) -> None:
    """Replay real images in turns with the baseline."""
    ours(TOWN / "bag", scratch / "warm-up")
    pairs = [
        (ours(TOWN / "bag", scratch / f"ours{n}"), stock(TOWN / "bag", scratch / f"stock{n}"))
        for n in range(ROUNDS)
    ]
    print(f"town, median of {ROUNDS} alternating runs")
    start_up_s, scores = {}, {}
    for name, runs in zip(("ours", "stock"), zip(*pairs, strict=True), strict=True):
        start_up_s[name] = median(r.wall_s - r.processing_s for r in runs)
        scores[name] = score("drive", runs[0].lines, TOWN_TRUTH)
        print(
            f"  {name}: {runs[0].frames} frames, {median(map(rate, runs)):.1f} frames/s, "
            f"start-up {start_up_s[name]:.2f} s\n    {scores[name]}"
        )
    ratios = [rate(mine) / rate(theirs) for mine, theirs in pairs]
    print(f"  ratios from {min(ratios):.2f} to {max(ratios):.2f}")
    figure("`town`: speed over stock's", median(ratios), least=2)
    figure("`town`: start-up, s", start_up_s["ours"], most=3)
    figure(
        "`town`: distinct outputs of five runs",
        len({mine.lines.read_bytes() for mine, _ in pairs}),
        most=1,
    )
    figure("`town`: peak memory, MB", pairs[0][0].peak_mb, most=1000)
    accuracy("`town`", scores["ours"], TOWN_TARGETS)


def boxes(scratch: Path) -> None:
    """Replay published detections in turns with the baseline."""
    drives = sorted(DRIVES.glob("boxes-*"))
    pairs = [
        (ours(d / "bag", scratch / f"ours-{d.name}"), stock(d / "bag", scratch / f"stock-{d.name}"))
        for d in drives
    ]
    print("boxes-*, all together")
    rates, scores, files = {}, {}, {}
    for name, runs in zip(("ours", "stock"), zip(*pairs, strict=True), strict=True):
        rates[name] = rate(*runs)
        files[name] = [
            f for r, d in zip(runs, drives, strict=True) for f in (r.lines, d / "truth.csv")
        ]
        scores[name] = score("drive", *files[name])
        print(f"  {name}: {rates[name]:.0f} frames/s\n    {scores[name]}")
    figure("`boxes-*`: speed over stock's", rates["ours"] / rates["stock"], least=2)
    accuracy("`boxes-*`", scores["ours"], BOXES_TARGETS)
    both = score("drive", *files["ours"], ours(TOWN / "bag", scratch / "both").lines, TOWN_TRUTH)
    accuracy("Real drives", both, WARNING_TARGETS)


def junction(scratch: Path) -> None:
    """Replay the second drive with images, and count the nuisances of all drives without gaze."""
    lines = ours(JUNCTION / "bag", scratch / "junction").lines
    print("junction\n   ", scores := score("drive", lines, JUNCTION / "truth.csv"))
    accuracy("`junction`", scores, JUNCTION_TARGETS)
    files = []
    for drive in (TOWN, JUNCTION, *sorted(DRIVES.glob("boxes-*"))):
        out, no_gaze = scratch / f"no-gaze-{drive.name}", ("--set", "topics.gaze=none")
        replay = _replay(out, *GAZE_FUSION, "replay", drive / "bag", "--out", out, *no_gaze)
        files += [replay.lines, drive / "truth.csv"]
    targets = {"alerts": {"most": 1}, "advisories": {"most": 6}}
    accuracy("Real drives without gaze", score("drive", *files), targets)


def closing(scratch: Path) -> None:
    """Find the alert in the one real conflict."""
    file = ours(DRIVES / "closing/bag", scratch / "closing").lines
    error = score("closing", file, DRIVES / "closing/lidar_range.csv")["closing_rate_error"]
    figure("`closing`: error of the closing rate", error, most=0.1)
    lines = file.read_text().splitlines()
    alerted = [any(w["level"] == "alert" for w in json.loads(line)["warnings"]) for line in lines]
    frames = [number for number, is_alerted in enumerate(alerted) if is_alerted] or [math.nan]
    figure("`closing`: first frame with an alert", frames[0], most=19)
    figure("`closing`: last frame with an alert", frames[-1], most=len(lines) - 2)


def accuracy(title: str, scores: dict[str, float], targets: dict[str, dict[str, float]]) -> None:
    """Print the scorer's figures beside their targets."""
    for name, target in targets.items():
        figure(f"{title}: {name.replace('_', ' ')}", scores[name], **target)


def rate(*runs: Replay) -> float:
    """Return the frames a second of these runs together."""
    return sum(r.frames for r in runs) / sum(r.processing_s for r in runs)


def ours(bag: Path, out: Path) -> Replay:
    """Replay with default settings."""
    return _replay(out, *GAZE_FUSION, "replay", bag, "--out", out)


def stock(bag: Path, out: Path) -> Replay:
    """Replay with the baseline."""
    return _replay(out, *STOCK, "replay", bag, out)


def _replay(out: Path, *command: object) -> Replay:
    process = run(*command)
    summary = json.loads((out / "summary.json").read_text())
    lines = out / "frames.jsonl"
    return Replay(
        summary["frames"], summary["processing_s"], process.wall_s, process.peak_mb, lines
    )


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        for part in (town, boxes, junction, closing):
            part(Path(folder))
