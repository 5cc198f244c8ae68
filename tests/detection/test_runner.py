import itertools
import subprocess
import sys
import threading
from functools import partial

import pytest

from gaze_fusion_ros.detection.workers import run_ahead
from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.samples import CameraImage, Frame, GazePoint, Skipped


def drive(stamps):
    return (
        CameraImage(stamp, None, None) if stamp % 3 == 0 else GazePoint(stamp, None)
        for stamp in stamps
    )


def detect(image):
    return Frame(image.stamp_ns, None, None)


def jobs(work):
    return lambda image: partial(work, image)


def test_order_is_kept_when_a_later_image_finishes_first():
    second_is_done = threading.Event()

    def slow_on_the_first(image):
        if image.stamp_ns == 0:
            assert second_is_done.wait(10)
        second_is_done.set()
        return detect(image)

    delivered = list(run_ahead(drive(range(50)), jobs(slow_on_the_first), workers=2))
    assert [(item.stamp_ns, isinstance(item, Frame)) for item in delivered] == [
        (n, n % 3 == 0) for n in range(50)
    ]


@pytest.mark.parametrize(("workers", "most_read"), [(1, 30), (2, 45)])
def test_it_reads_only_a_little_ahead(workers, most_read):
    stamps = itertools.count()
    list(itertools.islice(run_ahead(drive(stamps), jobs(detect), workers), 30))
    assert next(stamps) <= most_read


@pytest.mark.parametrize("workers", [1, 2])
def test_a_bad_image_is_skipped_in_its_place(workers):
    def fail_on_the_second(image):
        if image.stamp_ns == 3:
            raise BadMessageError("undecodable image", "no JPEG")
        return detect(image)

    delivered = list(run_ahead(drive(range(7)), jobs(fail_on_the_second), workers))
    assert delivered[3] == Skipped("undecodable image", "no JPEG")
    assert isinstance(delivered[6], Frame)


def test_an_interrupt_at_any_instant_ends_the_run():
    script = """
import contextlib, random, signal
from gaze_fusion_ros.detection.workers import run_ahead
from gaze_fusion_ros.samples import CameraImage
signal.signal(signal.SIGALRM, signal.default_int_handler)
random.seed(0)
for _ in range(1500):
    with contextlib.suppress(KeyboardInterrupt, RuntimeError):
        signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 8e-4))
        list(run_ahead([CameraImage(0, None, None)] * 1000, lambda _: str, 2))
        signal.setitimer(signal.ITIMER_REAL, 0)
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60, capture_output=True)
