from pathlib import Path

import av
import numpy as np
import pytest

from gaze_fusion_ros.display.video import VideoFile
from gaze_fusion_ros.errors import GazeFusionError

RED = (30, 30, 220)


def filmed(path, stamps_s, sizes=((64, 48),)):
    video = VideoFile(path)
    for number, stamp_s in enumerate(stamps_s):
        width, height = sizes[number % len(sizes)]
        video.add(round(stamp_s * 1e9), np.full((height, width, 3), RED, np.uint8))
    video.close()
    with path.open("rb") as data, av.open(data) as file:
        return list(file.decode(video=0)), file.duration / av.time_base


@pytest.mark.parametrize(
    ("stamps_s", "times_s", "duration_s"),
    [
        ([7], [0], 0.1),
        ([7, 7.04, 7.2, 7.25], [0, 0.04, 0.2, 0.25], 0.3),
        ([7, 7.05, 2, 2.05, 2.05, 1e6], [0, 0.05, 0.1, 0.15, 0.2, 0.25], 0.3),
    ],
    ids=["one frame", "uneven", "loop, repeat and jump"],
)
def test_frames_are_timed_by_their_stamps(tmp_path, stamps_s, times_s, duration_s):
    frames, length_s = filmed(tmp_path / "a.mp4", stamps_s)
    assert [frame.time for frame in frames] == pytest.approx(times_s)
    assert length_s == pytest.approx(duration_s, abs=0.002)


def test_odd_and_changing_sizes_keep_their_colour(tmp_path):
    frames, _ = filmed(tmp_path / "a.mp4", [0, 1, 2], sizes=[(621, 375), (1280, 720)])
    assert [(frame.width, frame.height) for frame in frames] == [(622, 376)] * 3
    for frame in frames:
        assert frame.to_ndarray(format="bgr24")[-1, -1] == pytest.approx(RED, abs=5)


def test_a_folder_with_a_colon_is_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("run:1").mkdir()
    assert filmed(Path("run:1/a.mp4"), [0])[0]


def test_a_build_without_the_encoder_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(av, "codecs_available", set())
    with pytest.raises(GazeFusionError, match=r"no libx264 .* pip install"):
        VideoFile(tmp_path / "a.mp4")
