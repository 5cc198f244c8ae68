import json

import av
import pytest

from benchmarks.fixtures.networks import write_small_model, write_sparse_model
from benchmarks.fixtures.reference_data import DATA, MODELS, needs_reference_data
from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.adapters.replay import replay
from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.formats.frames_jsonl import frame_line
from tests.formats.video.test_road_camera import write_clip
from tests.in_process import in_process


def test_a_video_replays_with_a_line_a_frame_a_report_and_an_overlay(tmp_path):
    clip, out = write_clip(tmp_path / "clip.mp4", range(0, 500, 33)), tmp_path / "out"
    options = "--model", write_sparse_model(tmp_path), "--report", "--video"
    said = in_process("replay", clip, "--out", out, *options)
    assert "90 degrees across" in said
    assert len((out / "frames.jsonl").read_text().splitlines()) == 16
    summary = json.loads((out / "summary.json").read_text())
    assert (len(summary["assumptions"]), summary["losses"]) == (2, [])
    assert "90 degrees across" in (out / "report.html").read_text()
    with av.open(str(out / "overlay.mp4")) as overlay:
        assert len(list(overlay.decode(video=0))) == 16


@pytest.mark.parametrize(
    ("size", "frames"), [((2, 2), 3), ((8, 2000), 2), ((2000, 8), 2), ((192, 320), 1)]
)
def test_a_video_of_any_shape_and_length_replays_with_an_overlay(tmp_path, size, frames):
    clip, out = write_clip(tmp_path / "a.mp4", range(0, 33 * frames, 33), size=size), tmp_path / "o"
    in_process("replay", clip, "--out", out, "--model", write_sparse_model(tmp_path), "--video")
    assert len((out / "frames.jsonl").read_text().splitlines()) == frames


def test_looking_ahead_loses_no_frame_and_depends_on_neither_workers_nor_images(tmp_path):
    clip = write_clip(tmp_path / "clip.mp4", range(0, 6000, 250))
    settings = settings_from({"detector.model": str(write_small_model(tmp_path, emptiness=3))})
    runs = {}
    for workers, images in (1, "none"), (2, "shown"):
        with Drive(clip, settings, images) as drive:
            runs[images] = list(Run(settings, workers).frames(drive))
    bare, shown = ([frame_line(result) for _, result in run] for run in runs.values())
    assert bare == shown
    assert any(result.objects for _, result in runs["none"])
    greys = [frame.image[-1, -1, 1] for frame, _ in runs["shown"]]
    assert greys == pytest.approx(range(20, 212, 8), abs=3)
    assert len({id(frame.camera) for frame, _ in runs["none"]}) == 1


@needs_reference_data
def test_a_sound_real_clip_gets_no_advice_where_the_camera_loses_the_ego_motion(tmp_path):
    clip = DATA / "clips/pedestrians/jaad-0055.mp4"
    settings = settings_from({"detector.model": str(MODELS / "yolov4-tiny.weights")})
    summary = replay(clip, tmp_path, settings)
    assert (summary.frames, summary.advice, summary.losses) == (210, [], [])


def test_a_folder_of_videos_is_a_fleet_that_another_lens_replays_again(tmp_path):
    (tmp_path / "card").mkdir()
    write_clip(tmp_path / "card/a.mp4")
    command = "replay", tmp_path / "card", "--out", tmp_path / "out"
    command += "--model", write_sparse_model(tmp_path), "--jobs", 1
    assert "replayed" in in_process(*command)
    assert "up to date" in in_process(*command)
    assert "replayed" in in_process(*command, "--fov", 70)


def test_inspect_counts_a_videos_frames_and_says_what_would_be_assumed(tmp_path):
    clip = write_clip(tmp_path / "clip.mp4")
    report = json.loads(in_process("inspect", clip, "--json", "--fov", 70))
    assert report["topics"] == [
        {"name": "clip.mp4", "type": "video, 320x192, 0.9 s", "messages": 10, "role": "camera"}
    ]
    assert len(report["limits"]) == 1
    assert in_process("inspect", clip).endswith("Ready to replay.\n")
