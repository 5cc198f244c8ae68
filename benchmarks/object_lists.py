"""Real drives with an object list that is made from their truth, and a long list's cost.

The truth has no shapes. With `usual` shapes, each object has its class's size and stands on level
ground, with no heading unless it moves. With `fitted` ones, it has the height, level and heading
that its true box shows, as a lidar would measure them. The scorer compares boxes, so this matters.
"""

import argparse
import csv
import json
import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from rosbags import rosbag2
from scipy.optimize import linear_sum_assignment

from benchmarks.figures import figure
from benchmarks.fixtures import bag_builder
from benchmarks.fixtures.bag_builder import STORE, Thing, serialized
from benchmarks.fixtures.scene import Body, Scene, person
from benchmarks.fixtures.sources import DashboardTracker, Lister, stream_of
from benchmarks.reference import DRIVES, score
from benchmarks.replay import ours
from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.geometry.boxes import iou
from gaze_fusion_ros.geometry.view import View
from gaze_fusion_ros.samples import Input
from gaze_fusion_ros.support.arrays import Floats

NOISE_M, NOISE_MPS, MISSED, DELAY_NS = 0.15, 0.3, 0.1, 80_000_000
KINDS = {"detected": bag_builder.detected_objects, "tracked": bag_builder.tracked_objects}
CLASSES = {
    "car": ("car", (4.2, 1.8, 1.5)),
    "truck": ("truck", (6.0, 2.2, 2.6)),
    "person": ("pedestrian", (0.7, 0.6, 1.75)),
    "cyclist": ("bicycle", (1.8, 0.6, 1.7)),
}
SAME_PLACE_M = 1.5


@dataclass(frozen=True)
class Trial:
    """One drive with one list."""

    drive: str
    kind: str
    seed: int
    shapes: str = "usual"
    stops_at: float = 1.0
    """The share of the drive after which the list stops."""

    @property
    def truth(self) -> Path:
        """The drive's truth file."""
        return DRIVES / self.drive / "truth.csv"


def true_rows(truth: Path) -> dict[int, list[dict[str, str]]]:
    """Return the road users at each stamp."""
    rows = defaultdict(list)
    for row in csv.DictReader(truth.read_text().splitlines()):
        rows[int(row["stamp_ns"])] += [row] * (row["class"] in CLASSES and row["id"] != "-1")
    return rows


def lists(trial: Trial) -> Iterator[tuple[int, list[Thing]]]:
    """Yield each list with its stamp."""
    rng, truth = np.random.default_rng(trial.seed), sorted(true_rows(trial.truth).items())
    with Drive(DRIVES / trial.drive / "bag", Settings()) as recorded:
        view = View(recorded.camera, recorded.settings.vehicle)
    for stamp_ns, rows in truth[: round(len(truth) * trial.stops_at)]:
        things = []
        for row in rows:
            x, y, vx, vy = np.nan_to_num(_numbers(row, "x y vx vy"))
            label, size = CLASSES[row["class"]]
            heading_deg = math.degrees(math.atan2(vy, vx)) if math.hypot(vx, vy) > 1.5 else 0.0
            thing = Thing(
                x, y, size[2] / 2, label, (0, 0), heading_deg, size, id=int(row["id"]) + 1
            )
            if trial.shapes == "fitted":
                thing = _fitted(thing, np.array(_numbers(row, "x1 y1 x2 y2")), view)
            x, y = rng.normal((x, y), NOISE_M)
            velocity = tuple(rng.normal((vx, vy), NOISE_MPS)) if vx or vy else (0.0, 0.0)
            things += [replace(thing, x=x, y=y, velocity=velocity)] * (rng.random() >= MISSED)
        yield stamp_ns, things


def _fitted(thing: Thing, box: Floats, view: View) -> Thing:
    """Give it the height and the level, and if it stands the heading, that its true box shows."""
    if (box[:2] < 1).any() or (box[2:] > view.image_box[2:] - 2).any():
        return thing
    left, top, right, bottom = view.edges(box[None])[0]
    headings = np.radians([thing.heading_deg] if thing.heading_deg else np.arange(-87.5, 90, 5))
    corners = np.array([1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j]) / 2
    corners = corners.real * thing.size[0] + 1j * corners.imag * thing.size[1]
    middle = complex(thing.x - view.point.x_m, thing.y - view.point.y_m)
    corners = middle + np.exp(1j * headings)[:, None] * corners
    best = np.abs(np.ptp(corners.imag / corners.real, axis=1) - (right - left)).argmin()
    roof_m, floor_m = view.point.height_m - np.array([top, bottom]) * corners[best].real.min()
    size, heading_deg = (*thing.size[:2], roof_m - floor_m), math.degrees(headings[best])
    return replace(thing, z=(roof_m + floor_m) / 2, size=size, heading_deg=heading_deg)


def _numbers(row: dict[str, str], names: str) -> list[float]:
    return [float(row[name]) for name in names.split()]


def write_bag(trial: Trial, folder: Path) -> Path:
    """Copy the drive's bag, with each list recorded `DELAY_NS` after its stamp."""
    storage = rosbag2.StoragePlugin.MCAP
    with (
        rosbag2.Reader(DRIVES / trial.drive / "bag") as reader,
        rosbag2.Writer(folder, version=8, storage_plugin=storage) as writer,
    ):
        copies = {
            each.id: writer.add_connection(each.topic, each.msgtype, typestore=STORE)
            for each in reader.connections
        }
        records = [(ns, copies[each.id], data) for each, ns, data in reader.messages()]
        build = KINDS[trial.kind]
        topic = writer.add_connection("/objects", build(0).__msgtype__, typestore=STORE)
        for stamp_ns, things in lists(trial):
            message = build(0, things)
            message.header.stamp = bag_builder.ROS.Time(*divmod(stamp_ns, 10**9))
            records.append((stamp_ns + DELAY_NS, topic, serialized(message)))
        for ns, connection, data in sorted(records, key=lambda record: record[0]):
            writer.write(connection, ns, data)
    return folder


def doubles(frames: list[dict[str, Any]], truth: Path) -> int:
    """Count the times that a scored road user is published twice, by its place or by its box."""
    count, rows_at = 0, true_rows(truth)
    for frame in frames:
        rows, owners = rows_at[frame["stamp_ns"]], Counter[int]()
        for each in frame["objects"] if rows else ():
            gaps_m = [math.dist(each["position"], _numbers(row, "x y")) for row in rows]
            overlaps = [_iou(each["box"], _numbers(row, "x1 y1 x2 y2")) for row in rows]
            if min(gaps_m) < SAME_PLACE_M:
                owners[int(np.argmin(gaps_m))] += 1
            elif max(overlaps) > 0.5:
                owners[int(np.argmax(overlaps))] += 1
        count += sum(times > 1 and rows[row]["scored"] == "1" for row, times in owners.items())
    return count


def switches_by_place(frames: list[dict[str, Any]], truth: Path) -> int:
    """Count the changes of id at each scored road user's place. In a crowd, boxes cannot tell."""
    count, rows_at, last_ids = 0, true_rows(truth), {}
    for frame in frames:
        rows, found = rows_at[frame["stamp_ns"]], frame["objects"]
        gaps_m = [[math.dist(o["position"], _numbers(row, "x y")) for o in found] for row in rows]
        gaps_m = np.minimum(np.reshape(gaps_m, (len(rows), len(found))), SAME_PLACE_M)
        for row, column in zip(*linear_sum_assignment(gaps_m), strict=True):
            if gaps_m[row, column] < SAME_PLACE_M and rows[row]["scored"] == "1":
                true_id, given_id = rows[row]["id"], found[column]["id"]
                count += last_ids.get(true_id, given_id) != given_id
                last_ids[true_id] = given_id
    return count


def _iou(one: list[float] | None, other: list[float]) -> float:
    return float(iou(np.array([one]), np.array([other]))[0, 0]) if one else 0.0


def ids_kept(frames: list[dict[str, Any]]) -> tuple[int, int]:
    """Return how many fused road users are still there once the list is lost, and of how many."""
    lost = next(n for n, f in enumerate(frames) if f["status"]["sources"].get("objects") == "lost")
    stopped = max(
        n for n in range(lost) if any("objects" in o["sources"] for o in frames[n]["objects"])
    )
    before = [o for o in frames[stopped]["objects"] if {"camera", "objects"} <= set(o["sources"])]
    kept = 0, 0
    for old in before:
        for new in frames[lost]["objects"]:
            if old["box"] and _iou(new["box"], old["box"]) > 0.5:
                kept = kept[0] + (new["id"] == old["id"]), kept[1] + 1
    return kept


def replayed(trial: Trial, scratch: Path) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Return the scorer's figures, and the frames."""
    name = f"{trial.drive}-{trial.kind}-{trial.seed}-{trial.shapes}-{trial.stops_at}"
    lines = ours(write_bag(trial, scratch / name), scratch / f"{name}-out").lines
    return score("drive", lines, trial.truth), list(map(json.loads, lines.read_text().splitlines()))


def drive(name: str, seeds: int, scratch: Path) -> None:
    """Print the worst figures of both kinds of list and all seeds."""
    alone = score(
        "drive", ours(DRIVES / name / "bag", scratch / name).lines, DRIVES / name / "truth.csv"
    )
    print(f"{name} without a list\n    {alone}")
    for shapes in ("fitted", "usual"):
        results = []
        for trial in (Trial(name, kind, seed, shapes) for kind in KINDS for seed in range(seeds)):
            scores, frames = replayed(trial, scratch)
            scores["switches_by_place"] = switches_by_place(frames, trial.truth)
            results.append(scores | {"doubles": doubles(frames, trial.truth)})
            print(f"{trial}\n    {results[-1]}")
        title = f"`{name}`, list of {shapes} shapes, worst of {len(results)}"
        figure(f"{title}: recall", min(r["recall"] for r in results), least=0.95)
        figure(f"{title}: precision", min(r["precision"] for r in results), least=0.9)
        figure(f"{title}: range error", max(r["range_error_median"] for r in results), most=0.015)
        figure(f"{title}: road users twice", max(r["doubles"] for r in results), most=0)
        warnings = [each["advisories"] + each["alerts"] for each in (alone, *results)]
        figure(f"{title}: needless warnings", max(warnings[1:]), most=warnings[0])
    counts = [
        ids_kept(replayed(Trial(name, "tracked", 0, stops_at=at), scratch)[1]) for at in (0.5, 0.8)
    ]
    kept, of = np.sum(counts, axis=0)
    figure(f"`{name}`: share of {of} ids that outlast the list", kept / of, least=1)


def crowd() -> None:
    """Time the core from a list of 100 objects to its warnings, with a dashboard tracker's gaze."""
    rng = np.random.default_rng(0)
    lanes = [(-3.5, 12, 0), (3.5, 12, math.pi), (-6.5, 0, 0), (6.5, 0, 0)]
    others = [
        Body(x, *lane) for lane in lanes for x in np.arange(-60, 120, 9) + rng.normal(size=20)
    ]
    others += [person(x, rng.choice([-9, 9]), speed=1.2) for x in rng.uniform(-30, 90, 20)]
    scene = Scene(Body(speed=12), tuple(others), duration=5, frame_hz=0.1)
    for is_tracked in (False, True):
        sources = Lister(is_tracked=is_tracked, hz=20, missed=0), DashboardTracker(lambda _: None)
        times_ms = _times_to_warn_ms(stream_of(scene, *sources, camera_until_s=0))
        kind = "tracked" if is_tracked else "detected"
        figure(f"Core, 100 {kind} objects to warnings: median CPU ms", np.median(times_ms), most=3)


def _times_to_warn_ms(stream: list[Input]) -> list[float]:
    taken_s, times_ms = [0.0], []

    def inputs() -> Iterator[Input]:
        for item in stream:
            taken_s[0] = time.thread_time()
            yield item

    def warn(_: object) -> None:
        times_ms.append((time.thread_time() - taken_s[0]) * 1e3)

    list(Run(Settings()).frames(inputs(), warn))
    return times_ms


def main() -> None:
    """Run all."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--drives", nargs="*", default=["town", "junction"])
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        for name in arguments.drives:
            drive(name, arguments.seeds, Path(folder))
    crowd()


if __name__ == "__main__":
    main()
