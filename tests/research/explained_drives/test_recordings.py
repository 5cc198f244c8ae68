"""The node's own recording holds boxes and images. Pictures of it must show both."""

import av
import cv2
import numpy as np
import pytest

from benchmarks.fixtures import bag_builder as build
from gaze_fusion_ros.live import recorder
from tests.cli.command import json_lines
from tests.live.bench import drive, working
from tests.research.explained_drives.test_commands import explained, run

DEMO = {"detector.model": "demo", "detector.input_side_px": 640, "detector.focus": False}


def record(folder, images):
    """Record with every second frame dropped."""
    entries = [
        ("/camera/image/compressed", build.compressed_image(n / 10, image))
        for n, image in enumerate(images)
    ]
    with working({"recording.folder": str(folder), **DEMO}) as (worker, wire):
        drive(worker, wire, build.rig() + entries, frames_per_result=2)
    return folder


def test_a_video_of_a_recording_shows_each_frames_own_image_and_changes_no_result(tmp_path):
    greys = [np.full((360, 640, 3), 20 * n, np.uint8) for n in range(10)]
    bag = record(tmp_path / "drives", greys)
    run("replay", bag, "--out", tmp_path / "plain")
    run("replay", bag, "--out", tmp_path / "shown", "--video")
    lines = (tmp_path / "shown/frames.jsonl").read_text()
    assert lines == (tmp_path / "plain/frames.jsonl").read_text()
    with av.open(str(tmp_path / "shown/overlay.mp4")) as video:
        shown = [np.median(frame.to_ndarray(format="bgr24")) for frame in video.decode(video=0)]
    assert len(json_lines(lines)) == 5
    assert shown == pytest.approx([20, 60, 100, 140, 180], abs=5)


def test_a_recording_is_explained_on_its_images_and_says_which_are_missing(
    images, tmp_path, monkeypatch
):
    add_image, seen = recorder.Recorder.add_image, []

    def add_the_first_ten(self, *arguments):
        seen.append(len(seen) < 10 and add_image(self, *arguments))

    monkeypatch.setattr(recorder.Recorder, "add_image", add_the_first_ten)
    bag = record(tmp_path / "drives", images[-20:])
    early, late = explained(bag, tmp_path / "out", "--at", 0.4, "--at", 1.6)
    assert early["objects"] >= 1
    assert cv2.absdiff(cv2.imread(early["picture"]), cv2.imread(late["picture"])).mean() > 10
    assert (late["objects"], np.load(late["map"]).max()) == (0, 0)
