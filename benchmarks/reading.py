"""The processor time from bytes to samples: of a bag of boxes, and of one list of 100 objects."""

import time
from collections.abc import Callable

import numpy as np

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.reference_data import DATA
from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.formats.bags.codec import Decoder
from gaze_fusion_ros.formats.bags.storage import Topic
from gaze_fusion_ros.formats.ros.inputs import InputConverter
from gaze_fusion_ros.formats.ros.rig import Rig

LISTS = {
    build.tracked_objects: "objects",
    build.detected_objects: "objects",
    build.detections_3d: "objects",
    build.radar_tracks: "radar",
}


def median_ms(work: Callable[[], object], rounds: int) -> float:
    """Return the median time of this thread."""
    times_s = []
    for _ in range(rounds):
        since_s = time.thread_time()
        work()
        times_s.append(time.thread_time() - since_s)
    return 1e3 * float(np.median(times_s))


def list_ms(message: object, role: str) -> float:
    """Return the time to decode and convert a message."""
    data, converter = build.serialized(message), InputConverter(Rig(Settings(), rectified=False))
    decode = Decoder(Topic("/list", message.__msgtype__, 1, "cdr", ""))
    return median_ms(lambda: converter.convert(role, decode(data)), 500)


def main() -> None:
    """Print a row an input."""
    print("| Input | ms |\n|---|---|")
    things = [build.Thing(5 + n, n % 7, velocity=(3, 1), id=n + 1) for n in range(100)]
    for kind, role in LISTS.items():
        print(f"| {kind.__name__}, 100 objects | {list_ms(kind(1, things), role):.2f} |")
    with Drive(DATA / "drives/boxes-0020/bag", Settings()) as drive:
        frame_ms = median_ms(lambda: sum(1 for _ in drive), 7) / drive.frames
    print(f"| boxes-0020, a frame with its gaze and odometry | {frame_ms:.2f} |")


if __name__ == "__main__":
    main()
