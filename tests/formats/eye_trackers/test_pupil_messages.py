from contextlib import suppress
from math import inf, nan

import cv2
import msgpack
import numpy as np
import pytest

from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.formats.eye_trackers.pupil_messages import read_frame, read_gaze
from tests.live.pupil_core.capture import HEIGHT, JPEG, WIDTH, frame, gaze

AREA = WIDTH * HEIGHT


@pytest.mark.parametrize(
    ("norm_pos", "confidence", "position"),
    [
        ((0.25, 0.75), 0.6, (0.25, 0.25)),
        ((0, 0), 1, (0, 1)),
        ((-0.5, 1.5), 0.9, (-0.5, -0.5)),
        ((0.5, 0.5), 0.59, None),
        ((0.5, 0.5), nan, None),
        ((nan, 0.5), 0.9, None),
        ((0.5, 4e3), 0.9, None),
    ],
)
def test_gaze_is_flipped_to_the_top_left_or_lost(norm_pos, confidence, position):
    assert read_gaze(gaze(-5, norm_pos, confidence), 0.6).position == position


@pytest.mark.parametrize(
    "parts",
    [
        [b"gaze"],
        [b"gaze", b""],
        [b"gaze", b"\xc1"],
        [b"gaze", msgpack.packb([1, 2])],
        [b"gaze", msgpack.packb({(1, 2): 3})],
        gaze(nan),
        gaze(inf),
        gaze("now"),
        gaze(1, norm_pos=[0.5]),
        gaze(1, norm_pos="ab"),
        gaze(1, confidence=None),
    ],
)
def test_malformed_gaze_is_a_bad_message(parts):
    with pytest.raises(BadMessageError, match="malformed"):
        read_gaze(parts, 0.6)


def test_a_jpeg_is_passed_on_untouched():
    assert read_frame(frame(1)).jpeg() == JPEG


@pytest.mark.parametrize(
    ("name", "data", "colour"),
    [
        ("bgr", b"\0\0\xff" * AREA, (0, 0, 255)),
        ("gray", b"\x50" * AREA, (80, 80, 80)),
        ("yuv", b"\x50" * AREA + b"\x80" * AREA, (80, 80, 80)),
    ],
    ids=["bgr", "gray", "yuv"],
)
def test_a_raw_image_becomes_a_jpeg(name, data, colour):
    jpeg = read_frame(frame(1, data=data, format=name)).jpeg()
    image = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
    assert image.shape == (HEIGHT, WIDTH, 3)
    assert image[5, 5] == pytest.approx(colour, abs=2)


@pytest.mark.parametrize(
    "parts",
    [
        frame(1)[:2],
        frame(1, data=b""),
        frame(1, width=0),
        frame(1, height="240"),
        frame(1, format="h264"),
        *(frame(1, data=b"abc", format=name) for name in ("bgr", "gray", "yuv")),
    ],
)
def test_a_malformed_image_is_a_bad_message(parts):
    with pytest.raises(BadMessageError, match="malformed"):
        read_frame(parts).jpeg()


@pytest.mark.parametrize(
    ("parts", "read"),
    [
        (gaze(1.5), lambda parts: read_gaze(parts, 0.6)),
        (frame(1.5, data=bytes(AREA), format="gray"), lambda parts: read_frame(parts).jpeg()),
    ],
)
def test_no_damaged_byte_raises_anything_else(parts, read):
    topic, fields, *rest = parts
    for at in range(len(fields)):
        for byte in range(at % 5, 256, 5):
            with suppress(BadMessageError):
                read([topic, fields[:at] + bytes([byte]) + fields[at + 1 :], *rest])
