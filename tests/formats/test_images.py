import array
import struct
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.fixtures.bag_builder import camera_info, compressed_image, raw_image
from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.formats.images import decode_image
from gaze_fusion_ros.formats.intrinsics import Calibration

WIDTH, HEIGHT = 20, 12
INTRINSICS = Calibration.of(camera_info(0, WIDTH, HEIGHT)).intrinsics(rectified=False)
RED = (0, 0, 255)
Y, U, V = 81, 90, 240  # Red, by BT.601.
NOISE = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH, 3), dtype=np.uint8)


def tiled(cell, dtype=np.uint8):
    cell = np.array(cell, dtype)
    return np.tile(cell, (HEIGHT // cell.shape[0], WIDTH // cell.shape[1], 1)[: cell.ndim])


def assert_all(pixels, colour):
    assert pixels.dtype == np.uint8
    np.testing.assert_allclose(pixels, np.broadcast_to(colour, (HEIGHT, WIDTH, 3)), atol=3)


@pytest.mark.parametrize(
    ("encoding", "cell"),
    [
        ("bgr8", [[[0, 0, 255]]]),
        ("8UC3", [[[0, 0, 255]]]),
        ("rgb8", [[[255, 0, 0]]]),
        ("bgra8", [[[0, 0, 255, 9]]]),
        ("rgba8", [[[255, 0, 0, 9]]]),
        ("yuv422", [[[U, Y], [V, Y]]]),
        ("uyvy", [[[U, Y], [V, Y]]]),
        ("yuv422_yuy2", [[[Y, U], [Y, V]]]),
        ("yuyv", [[[Y, U], [Y, V]]]),
        ("bayer_rggb8", [[255, 0], [0, 0]]),
        ("bayer_grbg8", [[0, 255], [0, 0]]),
        ("bayer_gbrg8", [[0, 0], [255, 0]]),
        ("bayer_bggr8", [[0, 0], [0, 255]]),
        ("rgb16", [[[65535, 0, 0]]]),
        ("bgra16", [[[0, 0, 65535, 9]]]),
        ("bayer_rggb16", [[65535, 0], [0, 0]]),
    ],
)
def test_red_stays_red(encoding, cell):
    pixels = tiled(cell, np.uint16 if "16" in encoding else np.uint8)
    assert_all(decode_image(raw_image(0, pixels, encoding), INTRINSICS, 1), RED)


@pytest.mark.parametrize(("encoding", "chroma"), [("nv12", [U, V]), ("nv21", [V, U])])
def test_red_stays_red_in_planes(encoding, chroma):
    planes = np.vstack([tiled([[Y]]), tiled([chroma])[: HEIGHT // 2]])
    assert_all(decode_image(raw_image(0, planes, encoding, height=HEIGHT), INTRINSICS, 1), RED)


@pytest.mark.parametrize(
    ("value", "dtype"), [(0x6400, "<u2"), (0x6400, ">u2"), (0x640, "<u2"), (100, "u1")]
)
def test_grey_keeps_its_brightness_at_any_depth_and_byte_order(value, dtype):
    encoding = "mono8" if dtype == "u1" else "mono16"
    image = raw_image(0, tiled([[value]], dtype), encoding, is_bigendian=dtype == ">u2")
    assert_all(decode_image(image, INTRINSICS, 1), 100)


@pytest.mark.parametrize(("padding", "step"), [(4, 64), (4, 0), (0, 0), (0, WIDTH)])
def test_rows_are_laid_out_by_step_or_else_by_the_length(padding, step):
    rows = np.pad(NOISE.reshape(HEIGHT, -1), ((0, 0), (0, padding)))
    image = raw_image(0, rows, width=WIDTH, step=step)
    np.testing.assert_array_equal(decode_image(image, INTRINSICS, 1), NOISE)


def test_a_bgr_image_in_rclpys_array_type_is_not_copied():
    image = raw_image(0, NOISE, data=array.array("B", NOISE.tobytes()))
    assert np.shares_memory(decode_image(image, INTRINSICS, 1), np.frombuffer(image.data, np.uint8))


@pytest.mark.parametrize(("shrink", "shape"), [(1, (12, 20)), (2, (6, 10)), (8, (2, 3))])
def test_a_jpeg_is_shrunk_while_decoding(shrink, shape):
    assert decode_image(compressed_image(0, NOISE), INTRINSICS, shrink).shape == (*shape, 3)


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@pytest.mark.parametrize("text", ["", "png", "rgb8; jpeg compressed rgb8", "bayer_rggb8; jpeg"])
def test_the_bytes_are_trusted_over_the_format_text(suffix, text):
    image = compressed_image(0, tiled([[RED]]), suffix, format=text)
    assert_all(decode_image(image, INTRINSICS, 1), RED)


def test_a_compressed_bayer_mosaic_gets_its_colours():
    mosaic = tiled([[65535, 0], [0, 0]], np.uint16)
    image = compressed_image(0, mosaic, ".png", format="bayer_rggb16; png compressed")
    assert_all(decode_image(image, INTRINSICS, 2), RED)


def test_exif_does_not_turn_the_image():
    upside_down = b"Exif\0\0MM\0*" + struct.pack(">IHHHIHHI", 8, 1, 0x112, 3, 1, 3, 0, 0)
    plain = compressed_image(0, NOISE)
    jpeg = plain.data.tobytes()
    tagged = jpeg[:2] + b"\xff\xe1" + struct.pack(">H", len(upside_down) + 2) + upside_down
    np.testing.assert_array_equal(
        decode_image(replace(plain, data=tagged + jpeg[2:]), INTRINSICS, 1),
        decode_image(plain, INTRINSICS, 1),
    )


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (
            raw_image(0, NOISE[..., 0]),
            "needs 12 rows of 60 bytes, but step is 20 and there are 240",
        ),
        (raw_image(0, NOISE, data=NOISE.ravel()[:-1]), "there are 719 bytes"),
        (raw_image(0, NOISE, "32FC1"), "unknown image encoding: '32FC1'"),
        (raw_image(0, NOISE[:6, :10]), "image is 10x6 and the camera model is for 20x12"),
        (compressed_image(0, NOISE[:8]), "image is 20x8 and the camera model is for 20x12"),
        (compressed_image(0, data=compressed_image(0, NOISE).data[:-99]), "no whole JPEG"),
        (compressed_image(0, NOISE, data=b""), "undecodable image: 0 bytes"),
        (compressed_image(0, NOISE, data=b"\0\0\0\1gB", format="h264"), "format 'h264'"),
    ],
)
def test_an_unusable_image_names_its_numbers(image, message):
    with pytest.raises(BadMessageError, match=message):
        decode_image(image, INTRINSICS, 2)
