"""Real drivers' gaze, laid over crashes that they never saw. Whatever it mutes, it mutes by chance.

Each driver's usual direction is put straight ahead. The recordings have no direction in the road
camera during most saccades and blinks, and the eye counts as lost there.
"""

import argparse
import csv
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.clips import CLIPS, frames_of
from benchmarks.events import DRIVE_PX_PER_DEG
from benchmarks.figures import figure
from benchmarks.fixtures.awareness_stories import muted_advisories
from benchmarks.fixtures.scene import play
from benchmarks.reference import DATA, MODELS
from gaze_fusion_ros.formats.video.reader import Video
from gaze_fusion_ros.geometry.angles import unit_vector
from gaze_fusion_ros.samples import Frame, GazeRay


@dataclass(frozen=True)
class DriverGaze:
    """One drive of DR(eye)VE, in its roof camera."""

    times_ns: np.ndarray
    directions_rad: np.ndarray

    @classmethod
    def read(cls, path: Path) -> "DriverGaze":
        """Read a file of `driver-gaze`."""
        rows = list(csv.DictReader(path.read_text().splitlines(), delimiter=" "))
        times_us, kept = np.unique([int(row["code"]) for row in rows], return_index=True)
        pixels = np.array([[row["X_gar"], row["Y_gar"]] for row in rows], float)
        pixels[[row["event_type"] == "Blink" for row in rows]] = np.nan
        directions_deg = (np.nanmedian(pixels, axis=0) - pixels[kept]) / DRIVE_PX_PER_DEG
        return cls((times_us - times_us[0]) * 1000, np.radians(directions_deg))

    def stretch(self, first_ns: int, last_ns: int, rng: np.random.Generator) -> Iterator[GazeRay]:
        """Yield a random stretch, stamped from `first_ns` to `last_ns`."""
        start_ns = rng.integers(self.times_ns[-1] - (last_ns - first_ns))
        stamps_ns = self.times_ns - start_ns + first_ns
        for row in np.flatnonzero((first_ns <= stamps_ns) & (stamps_ns <= last_ns)):
            angles = self.directions_rad[row]
            direction = None if np.isnan(angles).any() else unit_vector(*angles)
            yield GazeRay(int(stamps_ns[row]), direction)


def muted_under(gaze: DriverGaze, frames: list[Frame], rng: np.random.Generator) -> list[bool]:
    """Tell for each advisory of a clip whether a random stretch of this gaze mutes it."""
    rays = gaze.stretch(frames[0].stamp_ns, frames[-1].stamp_ns, rng)
    return muted_advisories(play(sorted([*rays, *frames], key=lambda item: item.stamp_ns)))


def main() -> None:
    """Print each clip's count, and the share over all."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stretches", type=int, default=3, help="of each driver, for each clip")
    parser.add_argument("--clips", default="*", metavar="PATTERN", help="such as 'dada-5-*'")
    options = parser.parse_args()
    os.environ.setdefault("GAZE_FUSION_MODELS", str(MODELS))
    drivers = list(map(DriverGaze.read, sorted((DATA / "driver-gaze").glob("*.txt"))))
    rng, muted = np.random.default_rng(0), []
    for path in sorted((CLIPS / "crashes").glob(f"{options.clips}.mp4")):
        frames = frames_of(Video(path))
        own = [m for gaze in drivers * options.stretches for m in muted_under(gaze, frames, rng)]
        print(f"{path.stem}: {sum(own)} of {len(own)} advisories muted", flush=True)
        muted += own
    print(f"all: {sum(muted)} of {len(muted)}")
    share = np.mean(muted) if muted else np.nan
    figure("`crashes`: share of advisories that unrelated real gaze mutes", share, most=0.1)


if __name__ == "__main__":
    main()
