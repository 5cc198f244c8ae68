"""The pupil tracker: accuracy, confidence, and speed beside PuReST and Pupil Labs on one core.

Name the parts to run, of `accuracy`, `calibration`, `speed` and `fit`. The last prints the weights
of `eye/pupil/confidence.py`, and runs only when it is named.
"""

import csv
import json
import math
import os
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from benchmarks.figures import figure
from benchmarks.fixtures.drawn_eye import draw_eye
from benchmarks.fixtures.reference_data import DATA
from benchmarks.reference import GAZE_FUSION, run, score
from gaze_fusion_ros.eye.pupil.confidence import OutlineFeatures, outline_features
from gaze_fusion_ros.eye.pupil.hough import dark_circles
from gaze_fusion_ros.eye.pupil.outline import trace
from gaze_fusion_ros.eye.pupil.tracker import PupilTracker, find_pupil
from gaze_fusion_ros.formats.video.reader import Video

TUNING, HELD_OUT = ("44", "46", "48"), ("42", "50", "52")
IMAGES, TRUTH = DATA / "pupils/images", DATA / "pupils/truth.csv"
VIDEOS = [DATA / f"eye-videos/pupil-core-{number}.avi" for number in (1, 2)]
HIT_PX = 3
ROUNDS = 3
PEERS = {"PuReST": 0.66, "Pupil Labs": 0.6}
"""The confidence from which each takes a pupil for real."""
LEAST_RATIOS = {"PuReST": 2, "Pupil Labs": 4}

# The peers' licences keep them out of our environment, so they run as a script in their own.
PEER_SCRIPT = """
import json, sys, time
import cv2
name, video, mode = sys.argv[1:]
cv2.setNumThreads(1)
if name == "PuReST":
    from cheshm.pupil_detectors.PuReST import PuReST as Tracker
    centre = lambda result: result["ellipse"][0]
else:
    from pupil_detectors import Detector2D as Tracker
    centre = lambda result: result["location"]
def frames():
    capture = cv2.VideoCapture(video)
    while (frame := capture.read()[1]) is not None:
        yield cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
source, tracker = list(frames()) if mode == "alone" else frames(), Tracker()
started = time.process_time()
results = [tracker.detect(frame) for frame in source]
cpu_s = time.process_time() - started
found = [[*centre(one), one["confidence"]] if one else [0, 0, 0] for one in results]
print(json.dumps({"cpu_s": cpu_s, "found": found}))
"""


@dataclass(frozen=True)
class Example:
    """An image, and its pupil's centre if it has a mask."""

    grey: np.ndarray
    center_px: tuple[float, float] | None

    def is_hit(self, center_px: tuple[float, float]) -> bool:
        """Say whether a centre is the true one."""
        return self.center_px is not None and math.dist(center_px, self.center_px) <= HIT_PX


def labelled(subjects: tuple[str, ...]) -> Iterator[Example]:
    """Yield the images that the scorer counts, which leaves out pupils marked during a blink."""
    for row in csv.DictReader(TRUTH.read_text().splitlines()):
        if row["sub"] in subjects and (row["blink"] == "0" or not row["cx"]):
            grey = cv2.imread(str(IMAGES / row["filename"]), cv2.IMREAD_GRAYSCALE)
            yield Example(grey, (float(row["cx"]), float(row["cy"])) if row["cx"] else None)


def through_another_camera(example: Example, random: np.random.Generator) -> Example:
    """Return it turned, zoomed, blurred, vignetted, and with other glints, light and noise."""
    side = len(example.grey)
    pivot = example.center_px or (side / 2, side / 2)
    turn = cv2.getRotationMatrix2D(pivot, random.uniform(0, 360), 1.6 ** random.uniform(-1, 1))
    image = cv2.warpAffine(example.grey / 255, turn, (side, side), borderMode=cv2.BORDER_REPLICATE)
    for x, y in pivot + random.normal(0, side / 16, (random.integers(5), 2)):
        cv2.circle(image, (round(x), round(y)), 1, (1.5,), cv2.FILLED)
    image = cv2.GaussianBlur(image, (0, 0), random.uniform(0.3, 1.2))
    y, x = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    image *= 1 - random.uniform(0, 0.25) * (x * x + y * y) ** 2
    image = 255 * random.uniform(0.7, 1.4) * image ** random.uniform(0.6, 1.4)
    image += random.normal(0, random.uniform(0, 3), image.shape)
    return Example(image.clip(0, 255).astype(np.uint8), example.center_px)


def accuracy(scratch: Path) -> None:
    """Score the command on each subject and each group, and on LPW's frames."""
    found = scratch / "found.jsonl"
    found.write_text(run(*GAZE_FUSION, "pupil", *sorted(IMAGES.iterdir())).output)
    header, *rows = TRUTH.read_text().splitlines()
    groups = {"tuning": TUNING, "held out": HELD_OUT, "all": TUNING + HELD_OUT}
    for name, subjects in ({one: (one,) for one in TUNING + HELD_OUT} | groups).items():
        chosen = [row for row in rows if row.split(",")[1] in subjects]
        (scratch / "truth.csv").write_text("\n".join([header, *chosen]))
        scores = score("pupil", found, scratch / "truth.csv")
        print(f"{name}: {scores}")
        if name in ("held out", "all"):
            title = f"Pupils, {name}"
            figure(f"{title}: within 3 px", scores["within_3px"], least=0.985)
            figure(f"{title}: worst subject", scores["worst_subject"], least=0.95)
    lpw = DATA / "eye-videos/lpw"
    lines = run(*GAZE_FUSION, "pupil", *sorted(lpw.glob("*.png"))).output.splitlines()
    centres = [json.loads(line)["center"] for line in lines]
    errors_px = np.linalg.norm(centres - np.loadtxt(lpw / "centres.txt"), axis=1)
    print(f"LPW: {errors_px.round(2)} px off")
    figure("Pupils, LPW: largest error, px", errors_px.max(), most=5)


def calibration(_: Path) -> None:
    """Set the confidence against the share that is right, on the held-out subjects."""
    # An image without a mask often shows a pupil, so it cannot say whether one is right.
    random, examples = np.random.default_rng(1), [e for e in labelled(HELD_OUT) if e.center_px]
    altered = [through_another_camera(example, random) for example in examples]
    for name, group in {"as recorded": examples, "through another camera": altered}.items():
        started = time.process_time()
        found = [(one, pupil) for one in group if (pupil := find_pupil(one.grey))]
        each_ms = 1e3 * (time.process_time() - started) / len(group)
        stated = np.array([pupil.confidence for _, pupil in found])
        right = np.array([one.is_hit(pupil.center_px) for one, pupil in found])
        errors = [math.dist(pupil.center_px, one.center_px) for one, pupil in found]
        print(
            f"held out, {name}: {right.sum() / len(group):.3f} "
            f"within {HIT_PX} px, median {np.median(errors):.2f} px, {each_ms:.2f} ms an image"
        )
        for low, high in ((0.6, 0.8), (0.8, 0.95), (0.95, 0.99), (0.99, 1)):
            if (rows := (low < stated) & (stated <= high)).any():
                print(
                    f"  confidence {low} to {high}: {rows.sum()} pupils, "
                    f"mean {stated[rows].mean():.3f}, right {right[rows].mean():.3f}"
                )


def speed(scratch: Path) -> None:
    """Time the trackers alone in CPU time, and whole processes by the wall clock, in turns."""
    uv, python = Path(sys.executable).with_name("uv"), scratch / "peers/bin/python"
    run(uv, "venv", "--python", sys.executable, scratch / "peers")
    run(uv, "pip", "install", "--python", python, "cheshm==2.5.0", "pupil-detectors==2.0.2")
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    peer = [python, "-c", PEER_SCRIPT]
    for video in VIDEOS:
        opened = Video(video)
        frames = [(int(opened.times_ns[n]), grey) for n, grey in opened.grey_frames()]
        rounds, our_process_s, their_process_s = [], [], []
        for _ in range(ROUNDS):
            tracker, started = PupilTracker(), time.process_time()
            ours = [tracker.update(*frame) for frame in frames]
            rounds.append(
                {"ours": {"cpu_s": time.process_time() - started}}
                | {name: json.loads(run(*peer, name, video, "alone").output) for name in PEERS}
            )
            our_process_s.append(run(*GAZE_FUSION, "pupil", video).wall_s)
            their_process_s.append(run(*peer, "Pupil Labs", video, "whole").wall_s)
        ms = {
            name: 1e3 * min(one[name]["cpu_s"] for one in rounds) / len(frames)
            for name in rounds[0]
        }
        centres = np.array([pupil.center_px if pupil else (np.nan, np.nan) for pupil in ours])
        print(f"{video.name}, {len(frames)} frames, best of {ROUNDS}")
        print(f"  ours: {ms['ours']:.3f} ms a frame, {sum(map(bool, ours))} pupils")
        for name, threshold in PEERS.items():
            theirs = np.array(rounds[0][name]["found"])
            is_real = theirs[:, 2] >= threshold
            is_shared = np.linalg.norm(theirs[:, :2] - centres, axis=1) <= HIT_PX
            print(
                f"  {name}: {ms[name]:.3f} ms a frame ({ms[name] / ms['ours']:.1f}x ours), "
                f"{is_real.sum()} pupils at confidence {threshold}, of which we have "
                f"{(is_real & is_shared).sum()}; {(theirs[:, 2] > 0).sum()} at any confidence"
            )
            ratio = ms[name] / ms["ours"]
            figure(f"{video.name}: speed over that of {name}", ratio, least=LEAST_RATIOS[name])
        our_s, their_s = min(our_process_s), min(their_process_s)
        print(f"  process: ours {our_s:.2f} s, Pupil Labs {their_s:.2f} s")
        figure(
            f"{video.name}: speed of the process over that of Pupil Labs",
            their_s / our_s,
            least=2.5,
        )


def tuning_examples() -> Iterator[Example]:
    """Yield the tuning subjects, as recorded and altered, the first video, and drawn eyes."""
    random = np.random.default_rng(0)
    for example in labelled(TUNING):
        yield example
        yield through_another_camera(example, random)
    recorded = np.loadtxt(VIDEOS[0].with_suffix(".csv"), delimiter=",", skiprows=1)
    frames = Video(VIDEOS[0]).grey_frames()
    for (_, grey), (x, y) in list(zip(frames, recorded[:, 3:5], strict=False))[::8]:
        if x:
            yield Example(grey.copy(), (191 - x, 191 - y))
    for seed in range(300):
        center_px, length = tuple(random.uniform(30, 160, 2)), random.uniform(12, 70)
        grey = draw_eye(
            center_px,
            seed=seed,
            axes_px=(length, length * random.uniform(0.5, 1)),
            angle_deg=random.uniform(0, 180),
            lid=random.choice([0, 0, 0.15, 0.3]),
            lashes=random.integers(3),
            iris=random.uniform(45, 130),
        )
        yield Example(grey, center_px)


def fit(_: Path) -> None:
    """Fit the logistic regression to every outline traced in the tuning examples."""
    rows, right = [], []
    for example in tuning_examples():
        traced = filter(None, (trace(example.grey, guess) for guess in dark_circles(example.grey)))
        measured = [
            (outline.ellipse, outline_features(outline, example.grey)) for outline in traced
        ]
        # The labels give only centres, and the iris has the same one as the pupil inside it.
        radii = [e.radius for e, seen in measured if example.is_hit(e[:2]) and seen.support > 0.6]
        iris_radius = 1.7 * min(radii, default=math.inf)
        rows += [seen for _, seen in measured]
        right += [example.is_hit(e[:2]) and e.radius < iris_radius for e, _ in measured]
    design = np.column_stack([rows, np.ones(len(rows))])
    ridge, weights = np.diag(3 * design.var(axis=0)), np.zeros(design.shape[1])
    for _step in range(30):
        probability = 0.5 + 0.5 * np.tanh(design @ weights / 2)
        curvature = (design.T * probability * (1 - probability)) @ design + ridge
        weights -= np.linalg.solve(curvature, design.T @ (probability - right) + ridge @ weights)
    *slopes, bias = weights.round(2).tolist()
    print(f"_WEIGHTS = {OutlineFeatures(*slopes)}\n_BIAS = {bias}")


if __name__ == "__main__":
    cv2.setNumThreads(1)
    parts = {part.__name__: part for part in (accuracy, calibration, speed, fit)}
    with TemporaryDirectory() as folder:
        for chosen_part in sys.argv[1:] or ("accuracy", "calibration", "speed"):
            parts[chosen_part](Path(folder))
