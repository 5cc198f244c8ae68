import csv
import math
import os
from collections import defaultdict
from threading import Thread

import av
import cv2
import numpy as np
import pytest

from benchmarks.fixtures.drawn_eye import draw_eye
from benchmarks.fixtures.reference_data import DATA, needs_reference_data
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.eye.pupil.tracker import find_pupil
from gaze_fusion_ros.formats.images import read_image
from gaze_fusion_ros.formats.video.reader import Video
from tests.cli.command import fails, json_lines, succeeds


def write_video(path, frames, codec, pixel_format):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=60)
        stream.codec_context.height, stream.codec_context.width = frames[0].shape
        stream.codec_context.pix_fmt, stream.codec_context.bit_rate = pixel_format, 4_000_000
        for grey in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(grey, format="gray")))
        container.mux(stream.encode())


def test_each_image_gets_a_line(tmp_path):
    opened, closed = tmp_path / "open.PNG", tmp_path / "closed.jpg"
    cv2.imwrite(str(opened), draw_eye((80.5, 100), axes_px=(32, 22), angle_deg=60))
    cv2.imwrite(str(closed), draw_eye((80.5, 100), closed=True))
    assert json_lines(succeeds("pupil", opened, closed)) == [
        {
            "file": str(opened),
            "frame": 0,
            "center": pytest.approx([80.5, 100], abs=0.5),
            "axes": pytest.approx([32, 22], abs=1),
            "angle_deg": pytest.approx(60, abs=3),
            "confidence": pytest.approx(1, abs=0.05),
        },
        {
            "file": str(closed),
            "frame": 0,
            "center": None,
            "axes": None,
            "angle_deg": None,
            "confidence": 0,
        },
    ]


@pytest.mark.parametrize(
    ("name", "codec", "pixel_format"),
    [
        ("12:30.mp4", "mpeg4", "yuv420p"),
        ("a.mjpeg", "mjpeg", "yuvj422p"),
        ("a.avi", "png", "rgb24"),
    ],
)
def test_a_video_is_tracked_through_a_blink(tmp_path, name, codec, pixel_format):
    frames = [draw_eye((60 + 4 * i, 80), (202, 150), closed=i == 3) for i in range(6)]
    write_video(tmp_path / name, frames, codec, pixel_format)
    lines = json_lines(succeeds("pupil", name, cwd=tmp_path))
    assert [line["frame"] for line in lines] == list(range(6))
    assert [line["center"] for line in lines] == [
        None if i == 3 else pytest.approx([60 + 4 * i, 80], abs=0.7) for i in range(6)
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("eye.png", b"text", "is not an image, or is damaged"),
        ("eye.mp4", b"text", "Give a whole video file"),
        ("eye.avi", b"", "Give a whole video file"),
        ("eye.mp4", None, "No such file"),
    ],
)
def test_a_bad_file_is_named(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    error = fails("pupil", tmp_path / name)
    assert name in error
    assert message in error


def test_a_folder_is_refused_with_the_remedy(tmp_path):
    assert f"such as {tmp_path}/*.png" in fails("pupil", tmp_path)


def test_a_video_that_breaks_off_says_where(tmp_path):
    path = tmp_path / "eye.avi"
    write_video(path, [draw_eye((90, 90))] * 5, "png", "rgb24")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert "is damaged after 2 frames" in fails("pupil", path)


@pytest.mark.parametrize(
    ("name", "codec", "pixel_format"),
    [("a.avi", "mjpeg", "yuvj420p"), ("a.avi", "mpeg4", "yuv420p"), ("a.mkv", "mjpeg", "yuvj420p")],
)
def test_a_video_cut_in_or_between_frames_never_ends_in_silence(
    tmp_path, name, codec, pixel_format
):
    path = tmp_path / name
    write_video(path, [draw_eye((60 + 4 * i, 90)) for i in range(8)], codec, pixel_format)
    whole = path.read_bytes()
    video = Video(path)
    assert (len(list(video.grey_frames())), video.losses) == (8, [])
    with av.open(str(path)) as container:
        packets = [bytes(packet) for packet in container.demux() if packet.size]
    for count in range(1, 8):
        for into in (-8, len(packets[count]) // 2):
            path.write_bytes(whole[: whole.index(packets[count]) + into])
            video = Video(path)
            assert len(list(video.frames(video.size))) == count
            assert f"damaged after {count} frames" in video.losses[0]


def test_a_raw_stream_gives_pupils_but_no_times_for_a_road_camera(tmp_path):
    path = tmp_path / "eye.h264"
    write_video(path, [draw_eye((90, 90))] * 5, "libx264", "yuv420p")
    assert [n for n, _ in Video(path, needs_times=False).grey_frames()] == [0, 1, 2, 3, 4]
    with pytest.raises(GazeFusionError, match="no frames with times"):
        Video(path)


def test_a_video_may_come_through_a_pipe(tmp_path):
    write_video(tmp_path / "eye.avi", [draw_eye((90, 90))] * 5, "mjpeg", "yuvj420p")
    os.mkfifo(pipe := tmp_path / "pipe")
    content = (tmp_path / "eye.avi").read_bytes()
    Thread(target=pipe.write_bytes, args=(content,), daemon=True).start()
    assert len(list(Video(pipe).grey_frames())) == 5


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_a_sensor_of_any_depth_in_a_16_bit_png_gives_its_pupil(tmp_path, bits):
    cv2.imwrite(str(tmp_path / "a.png"), draw_eye((80, 100)).astype(np.uint16) << (bits - 8))
    grey = read_image(tmp_path / "a.png")[..., 0]
    assert find_pupil(grey).center_px == pytest.approx((80, 100), abs=0.5)


def test_stacked_cameras_are_refused_with_the_remedy(tmp_path):
    path = tmp_path / "four.png"
    cv2.imwrite(str(path), np.vstack([draw_eye((90, 90))] * 4))
    assert f"{path} is not an image of one eye: it is 192x768 pixels. Crop" in fails("pupil", path)


@needs_reference_data
def test_real_pupils_are_found_for_every_subject():
    rows = list(csv.DictReader((DATA / "pupils/truth.csv").read_text().splitlines()))
    output = succeeds("pupil", *(row["filename"] for row in rows), cwd=DATA / "pupils/images")
    hits = defaultdict(list)
    for row, line in zip(rows, json_lines(output), strict=True):
        if row["cx"] and row["blink"] == "0":
            truth = float(row["cx"]), float(row["cy"])
            hits[row["sub"]].append(bool(line["center"]) and math.dist(line["center"], truth) <= 3)
    assert np.concatenate(list(hits.values())).mean() >= 0.985
    assert min(map(np.mean, hits.values())) >= 0.95


@needs_reference_data
def test_lpw_frames_are_within_five_pixels():
    folder = DATA / "eye-videos/lpw"
    found = [
        line["center"] for line in json_lines(succeeds("pupil", *sorted(folder.glob("*.png"))))
    ]
    assert np.linalg.norm(found - np.loadtxt(folder / "centres.txt"), axis=1).max() <= 5
