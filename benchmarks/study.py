"""A study of many videos with gaze against their replays alone, and then the same study again.

Times are of whole processes. Each replay alone writes its report, as the study's drives do. The
videos are copies of one, so only some are replayed alone, and their mean stands for all.
"""

import argparse
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from benchmarks import scale_inputs
from benchmarks.figures import figure
from benchmarks.reference import GAZE_FUSION, run


def main() -> None:
    """Print the times."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--videos", type=int, default=20)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--alone", type=int, default=4)
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        videos = scale_inputs.study(folder, options.videos, 1080, options.seconds)
        replay = [*GAZE_FUSION, "replay", "--report", "--gaze", folder / "gaze.csv"]
        replay += ["--offset", 0, "--gaze-in-road-camera"]
        run(*replay, videos[0], "--end", 1, "--out", folder / "warm")  # It fills the caches.
        alone = [
            run(*replay, path, "--out", path.with_suffix("")) for path in videos[: options.alone]
        ]
        alone_s = fmean(each.wall_s for each in alone) * len(videos)
        study = [*GAZE_FUSION, "study", folder / "STUDY.csv", "--out", folder / "out"]
        first_s, second_s = run(*study).wall_s, run(*study).wall_s
    size = f"{options.videos} videos of {options.seconds} s"
    print(f"{size}: {alone_s:.1f} s alone, {first_s:.1f} s as a study, {second_s:.1f} s again")
    figure(f"A study of {size}, in times their replays alone", first_s / alone_s, most=1)
    figure("The same study again, s", second_s, most=10)


if __name__ == "__main__":
    main()
