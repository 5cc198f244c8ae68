"""The time of everything after detection, by the number of road users in view.

The vehicle drives behind rows of cars, with RTK, IMU and twist at 20 Hz and gaze at 60 Hz. A
frame's time includes taking the samples since the last one.
"""

import time

import numpy as np

from benchmarks.figures import figure
from benchmarks.fixtures.scene import Body, Scene, watching
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.pipeline import Pipeline
from gaze_fusion_ros.samples import Frame

COUNTS = (1, 20, 50, 100, 200)
ROUNDS = 5
_SETTLING_FRAMES = 10


def traffic(count: int) -> Scene:
    """Return a drive among this many cars, of which the one ahead is watched and comes nearer."""
    rng = np.random.default_rng(count)
    ranges_m = rng.uniform(25, 70, count - 1)
    sides = np.linspace(-0.65, 0.65, count - 1)
    others = [Body(x, x * side, speed=10) for x, side in zip(ranges_m, sides, strict=True)]
    cars = (Body(30, 0, speed=7.5), *others)
    return Scene(Body(speed=10), cars, duration=8, inputs=("fix", "imu", "twist"), gaze=watching(0))


def frame_times_ms(stream: list) -> tuple[np.ndarray, int]:
    """Return each frame's time once the tracks have settled, and how many the last one has."""
    pipeline, stamps_s = Pipeline(Settings()), []
    for item in stream:
        if isinstance(item, Frame):
            result = pipeline.process(item)
            stamps_s.append(time.perf_counter())
        else:
            pipeline.add(item)
    return 1e3 * np.diff(stamps_s[_SETTLING_FRAMES:]), len(result.objects)


def main() -> None:
    """Print a row a count."""
    print("| Road users | Tracks | p50, ms | p95, ms |\n|---|---|---|---|")
    medians_ms = {}
    for count in COUNTS:
        stream = traffic(count).stream()
        times_ms, tracks = zip(*(frame_times_ms(stream) for _ in range(ROUNDS)), strict=True)
        p50, p95 = np.percentile(times_ms, [50, 95])
        print(f"| {count} | {tracks[0]} | {p50:.2f} | {p95:.2f} |")
        medians_ms[count] = p50
    figure("After detection: ms with 20 road users", medians_ms[20], most=2)
    figure("After detection: time with 200 over 20", medians_ms[200] / medians_ms[20], most=10)


if __name__ == "__main__":
    main()
