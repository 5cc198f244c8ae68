"""Real dash-camera clips: crashes, pedestrians and ordinary driving, with no settings.

Each variant changes the frames in memory, and the truth to match. One process replays all clips.
"""

import argparse
import csv
import json
import os
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from benchmarks.figures import figure
from benchmarks.reference import DATA, MODELS, SHARED, run
from benchmarks.replay import ours, rate, stock
from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.adapters.replay import replay
from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.detection.detector import Detector, workers_for_throughput
from gaze_fusion_ros.formats.video.reader import Video
from gaze_fusion_ros.samples import Frame

CLIPS = DATA / "clips"
SETS = ("crashes", "pedestrians", "ordinary")
VARIANTS = ("plain", "mirrored", "halved", "thinned")
TARGETS = {
    "crashes": {
        "tracked_1s": {"least": 0.87},
        "warned_1s": {"least": 0.6},
        "warned_half_s": {"least": 0.78},
        "warned_about_others": {"most": 4},
    },
    "pedestrians": {
        "recall": {"least": 0.8},
        "precision": {"least": 0.85},
        "id_switches": {"most": 30},
        "alerts": {"most": 2},
    },
    "ordinary": {"advisories": {"most": 1}, "alerts": {"most": 0}},
}
TOLERANCE = 0.1
"""A variant may be worse than each target by this share of it."""
TIMED_CLIP, ROUNDS = CLIPS / "pedestrians/jaad-0055.mp4", 3
THINNED_STEP_NS = 10**8
CORNERS = ("x1", "y1", "x2", "y2")

load_detector = cache(Detector)


class Variant(Video):
    """A clip as another camera would have recorded it."""

    def __init__(self, path: Path, variant: str) -> None:
        super().__init__(path)
        self._is_mirrored, self._full_size = variant == "mirrored", self.shown_size
        if variant == "halved":
            self.size = self.shown_size = self.shown_size[0] // 2, self.shown_size[1] // 2
        self._kept = np.arange(len(self.times_ns))
        if variant == "thinned":  # Counted back from the last frame, which is a crash's impact.
            wanted_ns = np.arange(self.times_ns[-1], -THINNED_STEP_NS // 100, -THINNED_STEP_NS)
            self._kept = np.unique(np.abs(self.times_ns - wanted_ns[:, None]).argmin(axis=1))

    def unconverted_frames(self, numbers: range | None = None) -> Iterator[tuple[int, Callable]]:
        """Yield the frames that are kept, under their own numbers."""
        for number, convert in super().unconverted_frames(numbers):
            if number in self._kept:
                yield number, partial(_mirrored, convert) if self._is_mirrored else convert

    def truth(self, rows: list[dict]) -> Iterator[dict]:
        """Yield the clip's rows of truth for these frames."""
        lines = {number: line for line, number in enumerate(self._kept.tolist())}
        scale = np.tile(np.divide(self.shown_size, self._full_size), 2)
        for row in rows:
            if (line := lines.get(int(row["frame"]))) is not None:
                x1, y1, x2, y2 = scale * [float(row[corner]) for corner in CORNERS]
                if self._is_mirrored:
                    x1, x2 = self.shown_size[0] - x2, self.shown_size[0] - x1
                yield row | dict(zip(CORNERS, (x1, y1, x2, y2), strict=True)) | {"frame": line}


def _mirrored(convert: Callable, size: tuple[int, int]) -> np.ndarray:
    return cv2.flip(convert(size), 1)


def at_every_frame(rows: list[dict]) -> list[dict]:
    """Interpolate a crash's sparse labels as the scorer does, so that thinning keeps some."""
    labelled = [int(row["frame"]) for row in rows]
    edges = {corner: [float(row[corner]) for row in rows] for corner in CORNERS}
    return [
        rows[0] | {"frame": n} | {name: np.interp(n, labelled, edges[name]) for name in CORNERS}
        for n in range(labelled[0], labelled[-1] + 1)
    ]


@cache
def truth_of(kind: str) -> dict[str, list[dict]]:
    """Return each clip's rows. Ordinary driving has none."""
    if not (table := CLIPS / f"{kind}.csv").exists():
        return {}
    with table.open() as file:
        rows = sorted(csv.DictReader(file), key=itemgetter("clip"))
    complete = at_every_frame if kind == "crashes" else list
    return {name: complete(list(own)) for name, own in groupby(rows, itemgetter("clip"))}


def frames_of(clip: Video) -> list[Frame]:
    """Return what the front end makes of a clip, which neither gaze nor warnings have a part in."""
    with Drive(clip, Settings()) as drive:
        run = Run(drive.settings, workers_for_throughput(), load_detector=load_detector)
        return [frame for frame, _ in run.frames(drive)]


def scores(kind: str, variant: str, pattern: str, out: Path, model: str = "") -> dict:
    """Replay the clips of a set whose names match, and return the scorer's figures."""
    clips = [Variant(path, variant) for path in sorted((CLIPS / kind).glob(f"{pattern}.mp4"))]
    settings = settings_from({"detector.model": model}) if model else None
    for clip in clips:
        folder = out / variant / kind / clip.path.stem
        replay(clip, folder, settings, force=True, load_detector=load_detector)
    return scored(kind, clips, out / variant) if clips else {}


def scored(kind: str, clips: list[Variant], out: Path) -> dict:
    """Return the scorer's figures for the replays in `out/KIND/CLIP`."""
    truth = truth_of(kind)
    rows = [row for clip in clips for row in clip.truth(truth.get(clip.path.stem, []))]
    with TemporaryDirectory() as folder:
        # The scorer takes the clips' names from a folder like the reference's.
        (names := Path(folder, kind)).mkdir()
        for clip in clips:
            (names / clip.path.name).symlink_to(clip.path)
        if rows:
            with names.with_suffix(".csv").open("w") as file:
                writer = csv.DictWriter(file, rows[0])
                writer.writeheader()
                writer.writerows(rows)
        scorer = SHARED / "acceptance/clips.py"
        return json.loads(run(sys.executable, scorer, kind, out / kind, folder).output)


def print_figures(kind: str, variant: str, found: dict) -> None:
    """Print all that the scorer says, and what has a target."""
    print(kind, variant, json.dumps(found), flush=True)
    title, slack = (f"`{kind}`", 0) if variant == "plain" else (f"`{kind}`, {variant}", TOLERANCE)
    for name, target in TARGETS[kind].items():
        eased = {k: v * (1 - slack if k == "least" else 1 + slack) for k, v in target.items()}
        figure(f"{title}: {name.replace('_', ' ')}", found[name], **eased)


def speed(scratch: Path) -> None:
    """Replay a clip of 1080p at 30 frames/s in turns with the baseline."""
    ours(TIMED_CLIP, scratch / "warm-up")
    pairs = [
        (ours(TIMED_CLIP, scratch / f"ours{n}"), stock(TIMED_CLIP, scratch / f"stock{n}"))
        for n in range(ROUNDS)
    ]
    for mine, theirs in pairs:
        print(f"{TIMED_CLIP.name}: {rate(mine):.1f} frames/s, and stock {rate(theirs):.1f}")
    figure("1080p clip: speed over stock's", median(rate(a) / rate(b) for a, b in pairs), least=3)
    figure("1080p clip: peak memory, MB", pairs[0][0].peak_mb, most=1000)
    outputs = {mine.lines.read_bytes() for mine, _ in pairs}
    figure(f"1080p clip: distinct outputs of {ROUNDS} runs", len(outputs), most=1)


def main() -> None:
    """Run what is asked for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parts = (*SETS, "speed")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=VARIANTS[:1])
    parser.add_argument("--clips", default="*", metavar="PATTERN", help="such as 'jaad-005*'")
    parser.add_argument("--out", type=Path, help="keep the replays in OUT/VARIANT/SET/CLIP")
    parser.add_argument("--model", default="", help="another detector. The speed is then left out")
    options = parser.parse_args()
    os.environ.setdefault("GAZE_FUSION_MODELS", str(MODELS))
    with TemporaryDirectory() as scratch:
        if "speed" in options.only and not options.model:
            speed(Path(scratch))
        out = options.out or Path(scratch)
        for variant in options.variants:
            for kind in (kind for kind in SETS if kind in options.only):
                if found := scores(kind, variant, options.clips, out, options.model):
                    print_figures(kind, variant, found)


if __name__ == "__main__":
    main()
