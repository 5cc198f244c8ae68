"""Every command and the Python API on small and large inputs, and how replay grows with length.

Times are of whole processes, start-up included. Inputs are written by processes of their own,
because a child's peak of memory is never below its parent's.
"""

import argparse
import json
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import typer

from benchmarks.figures import figure
from benchmarks.reference import DATA, DRIVES, GAZE_FUSION, Finished, run
from gaze_fusion_ros.cli.commands import app

ROUNDS = 3
LONGER = 10
USUAL_AND_LONGER = {
    "A bag of images": (DRIVES / "town/bag", f"<repeated_town_{LONGER}>"),
    "A bag of boxes": (DRIVES / "boxes-0020/bag", f"<repeated_boxes-0020_{LONGER}>"),
    "A video": ("<video_480_20.mp4>", f"<video_480_{20 * LONGER}.mp4>"),
    "An object list": ("<objects_100_20>", f"<objects_100_{20 * LONGER}>"),
    "A bag of two cameras": ("<cameras_2_10>", f"<cameras_2_{10 * LONGER}>"),
}
PYTHON_API = """
import sys
from pathlib import Path
from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.config import Settings
with Drive(Path(sys.argv[1]), Settings()) as drive:
    sum(len(result.warnings) for result in Run(drive.settings).results(drive))
"""
IMPORT = (
    "import <{0}.mp4> <gaze_200_3600.csv> --out OUT --offset 0 --gaze-in-road-camera "
    "--set camera.height_m=1.4 --set camera.forward_m=1.9 --set camera.calibration_file=IN/{0}.yaml"
)
REPLAYS = ("", " --report", " --video")
# <name> is an input that `scale_inputs` writes. A folder stands for its stills or its table.
CASES = [
    *(
        (title, f"replay <{bag}> --out OUT{option}")
        for title, bag, options in (
            ("VGA JPEG, 1 min", "jpeg_480_60", REPLAYS),
            ("VGA raw, 10 s", "raw_480_10", [""]),
            ("1080p JPEG, 10 s", "jpeg_1080_10", REPLAYS),
            ("4K JPEG, 10 s", "jpeg_2160_10", REPLAYS),
            ("4K raw, 4 s", "raw_2160_4", REPLAYS),
            ("1 box, 1 min", "boxes_1_60", [""]),
            ("20 boxes, 1 min", "boxes_20_60", REPLAYS),
            ("200 boxes, 10 s", "boxes_200_10", REPLAYS),
            ("5 boxes, 1 min", "boxes_5_60", [""]),
            ("5 boxes, 1 h", "boxes_5_3600", [""]),
            ("VGA video, 1 min", "video_480_60.mp4", REPLAYS),
            ("1080p video, 10 s", "video_1080_10.mp4", REPLAYS),
            ("4K video, 5 s", "video_2160_5.mp4", REPLAYS),
            ("10 objects, 30 s", "objects_10_30", [""]),
            ("100 objects, 30 s", "objects_100_30", REPLAYS[:2]),
            ("500 objects, 10 s", "objects_500_10", [""]),
            ("1 VGA camera, 10 s", "cameras_1_10", [""]),
            ("2 VGA cameras, 10 s", "cameras_2_10", [""]),
            ("4 VGA cameras, 10 s", "cameras_4_10", REPLAYS),
        )
        for option in options
    ),
    ("20 boxes, 1 min", "API <boxes_20_60>"),
    ("4K JPEG, 10 s", "API <jpeg_2160_10>"),
    ("4K video, 5 s", "API <video_2160_5.mp4>"),
    ("100 objects, 30 s", "API <objects_100_30>"),
    ("2 VGA videos, 5 s", "study <study_2_480_5> --out OUT"),
    ("20 VGA videos, 5 s", "study <study_20_480_5> --out OUT"),
    ("2 VGA videos, 50 s", "study <study_2_480_50> --out OUT"),
    ("1 box, 1 min", "inspect <boxes_1_60>"),
    ("5 boxes, 1 h", "inspect <boxes_5_3600>"),
    ("4K raw, 4 s", "inspect <raw_2160_4>"),
    ("1 VGA image", "detect <stills_480_1>"),
    ("30 4K images", "detect <stills_2160_30>"),
    ("1 VGA image", "attention <stills_480_1> --out OUT"),
    ("30 4K images", "attention <stills_2160_30> --out OUT"),
    ("1 VGA image", "explain <stills_480_1> --out OUT"),
    ("1 4K image", "explain <stills_2160_1> --out OUT"),
    ("192 px, 1,200 frames", "pupil <eye_192_1200.mp4>"),
    ("800 px, 1,200 frames", "pupil <eye_800_1200.mp4>"),
    ("60 Hz, 1 min", "events <gaze_60_60.csv>"),
    ("200 Hz, 1 h", "events <gaze_200_3600.csv>"),
    ("VGA, 1 min", IMPORT.format("video_480_60")),
    ("4K, 5 s", IMPORT.format("video_2160_5")),
    ("Boxes", "simulate cut-in --out OUT"),
    ("Pictures", "simulate cut-in --out OUT --pictures"),
    ("837 frames", f"evaluate {DRIVES}/boxes-0020/bag --truth {DRIVES}/boxes-0020/truth.csv"),
    ("70 images", f"evaluate {DATA}/stills --classes coco"),
]


@dataclass(frozen=True)
class Bench:
    """Runs commands on the inputs in one folder, and writes those that are missing."""

    folder: Path

    def run(self, command: str) -> tuple[Finished, float | None]:
        """Return the process, and for a replay its milliseconds a frame without start-up."""
        out = self.folder / "out"
        shutil.rmtree(out, ignore_errors=True)
        words = [each for word in command.split() for each in self._expanded(word, out)]
        if words[0] == "API":
            return run(sys.executable, "-c", PYTHON_API, *words[1:]), None
        process = run(*GAZE_FUSION, *words)
        if words[0] != "replay":
            return process, None
        summary = json.loads((out / "summary.json").read_text())
        return process, 1e3 * summary["processing_s"] / summary["frames"]

    def _expanded(self, word: str, out: Path) -> list[object]:
        if not word.startswith("<"):
            return [out if word == "OUT" else word.replace("=IN/", f"={self.folder}/")]
        path = self.folder / word.strip("<>")
        if not path.exists():
            run(sys.executable, "-m", "benchmarks.scale_inputs", path)
        inside = sorted([*path.glob("*.jpg"), *path.glob("STUDY.csv")])
        kind, count, *_ = path.name.split("_")
        return [*(inside or [path]), *(camera_options(int(count)) if kind == "cameras" else [])]


def camera_options(count: int) -> list[str]:
    """Name the cameras of `scale_inputs.cameras`, as further ones are used only then."""
    places = {"camera": "front", "camera2": "rear", "camera3": "left", "camera4": "right"}
    return [f"--set=topics.{role}=/{place}/compressed" for role, place in places.items()][:count]


def targets(bench: Bench) -> None:
    """Print the figures that have a target."""
    names = list(commands(typer.main.get_command(app)))
    waits_s = [min(run(*GAZE_FUSION, *name, "--help").wall_s for _ in range(2)) for name in names]
    figure(f"Slowest `--help` of {len(names)}, s", max(waits_s), most=0.3)
    figure("`demo`, s", bench.run("demo --out OUT")[0].wall_s, most=45)
    for title, (short, long) in USUAL_AND_LONGER.items():
        usual = [bench.run(f"replay {short} --out OUT") for _ in range(ROUNDS)]
        process, frame_ms = bench.run(f"replay {long} --out OUT")
        usual_ms, usual_mb = median(ms for _, ms in usual), median(p.peak_mb for p, _ in usual)
        name = f"{title}, {LONGER} times as long"
        figure(f"{name}: time a frame over the usual", frame_ms / usual_ms, most=1.15)
        figure(f"{name}: peak memory over the usual", process.peak_mb / usual_mb, most=1.1)


def commands(command: object, *name: str) -> Iterator[tuple[str, ...]]:
    """Yield the words of a command, and of all below it."""
    yield name
    for word, below in getattr(command, "commands", {}).items():
        yield from commands(below, *name, word)


def table(bench: Bench, wanted: list[str]) -> None:
    """Print a row for each case that has all these words."""
    print(
        "| Command | Input | Time, s | CPU, s | ms a frame | Peak MB |\n|---|---|---|---|---|---|"
    )
    for title, command in CASES:
        verb, *words = command.split()
        name = " ".join([verb, *(word for word in words if f" {word}" in REPLAYS)])
        if all(word in f"{name} {title}" for word in wanted):
            process, frame_ms = bench.run(command)
            times = f"{process.wall_s:.1f} | {process.cpu_s:.1f}"
            rate = f"{frame_ms:.1f}" if frame_ms else ""
            print(f"| {name} | {title} | {times} | {rate} | {process.peak_mb:.0f} |", flush=True)


def main() -> None:
    """Print the targets' figures and the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the table's rows with these, such as 4K")
    parser.add_argument("--targets", action="store_true", help="leave the table out")
    parser.add_argument("--keep", metavar="DIR", help="a folder that keeps the inputs between runs")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        bench = Bench(Path(options.keep or scratch).absolute())
        bench.folder.mkdir(exist_ok=True)
        run(*GAZE_FUSION, "compile")
        if not options.words:
            targets(bench)
        if not options.targets:
            table(bench, options.words)


if __name__ == "__main__":
    main()
