"""A video with the files of an eye tracker and a logger, as a study has them."""

import csv
import json

import numpy as np
import pytest

from benchmarks.fixtures import bag_builder as ros
from benchmarks.fixtures.networks import write_sparse_model
from gaze_fusion_ros.errors import GazeFusionError
from tests.cli.command import json_lines
from tests.formats.eye_trackers import files
from tests.importing import ride
from tests.in_process import in_process


@pytest.fixture
def replayed(tmp_path):
    model, out = write_sparse_model(tmp_path), tmp_path / "out"

    def replayed(*arguments):
        in_process("replay", *arguments, "--out", out, "--model", model, "--force")
        summary = json.loads((out / "summary.json").read_text())
        return json_lines((out / "frames.jsonl").read_text()), summary

    return replayed


def sweeping_gaze(path):
    path.write_text("time_s,x,y\n" + "".join(f"{n / 50},{100 + n / 2},90\n" for n in range(250)))
    return path


def test_split_files_gaze_and_a_track_replay_as_one_cut_drive(tmp_path, replayed):
    street = ride.street(np.arange(30) / 10)
    (tmp_path / "card").mkdir()
    for number in (0, 1):
        files.write_video(tmp_path / f"card/{number}.mp4", street[15 * number :][:15], 10)
    (tmp_path / "obd.csv").write_text("time_s,speed_kmh\n0,36\n4,36\n")
    frames, summary = replayed(
        *(tmp_path / "card", "--start", 1, "--end", 2.5),
        *("--gaze", sweeping_gaze(tmp_path / "gaze.csv"), "--gaze-in-road-camera", "--offset", -1),
        *("--track", tmp_path / "obd.csv", "--track-offset", 0),
    )
    assert (len(frames), summary["start_s"], summary["offset_s"]) == (15, 1, -1)
    assert frames[-1]["gaze"]["pixel"][0] == pytest.approx(100 + 25 * 3.4, abs=2)
    assert frames[-1]["ego"]["speed_mps"] == pytest.approx(10, abs=0.1)
    assert summary["losses"] == []
    assert len(replayed(tmp_path / "card")[0]) == 30


def test_glasses_give_the_same_gaze_directly_and_through_an_imported_bag(tmp_path, replayed):
    times_s = np.arange(15) / 10
    road = files.write_video(tmp_path / "road.mp4", street := ride.street(times_s), 10)
    seen = [ride.turned(i, ride.FOCAL_PX, (0, 8, 0), ride.SIZE, ride.FOCAL_PX) for i in street]
    lens = files.write_calibration(tmp_path / "lens.yaml", ride.SIZE, ride.FOCAL_PX)
    options = (
        *("--scene-video", files.write_video(tmp_path / "scene.mp4", seen, 10), "--offset", 0),
        *("--scene-calibration", lens, "--set", f"camera.calibration_file={lens}"),
        *("--set", "camera.height_m=1.4", "--set", "camera.pitch_deg=0"),
    )
    gaze = sweeping_gaze(tmp_path / "gaze.csv")
    in_process("import", road, gaze, "--out", tmp_path / "bag", *options)

    turned_px = 160 + ride.FOCAL_PX * np.tan(np.arctan(-25 / ride.FOCAL_PX) - np.radians(8))
    for arguments in (road, "--gaze", gaze, *options), (tmp_path / "bag",):
        assert replayed(*arguments)[0][-1]["gaze"]["pixel"] == pytest.approx([turned_px, 90], abs=3)
    videos = sum(path.stat().st_size for path in tmp_path.glob("*.mp4"))
    assert (tmp_path / "bag/bag.mcap").stat().st_size < 2.2 * videos


def test_a_scene_video_alone_is_the_road_camera_and_the_summary_says_what_it_lacks(
    tmp_path, replayed
):
    (tmp_path / "glasses").mkdir()
    frames, summary = replayed(files.pupil_core(tmp_path / "glasses"))
    assert len(frames) == 3
    assert frames[0]["gaze"]["pixel"] == pytest.approx([240, 45], abs=0.5)
    assert "on the driver's head" in summary["assumptions"][0]


def test_a_trackers_events_are_on_the_uncut_drives_clock(tmp_path, replayed):
    (tmp_path / "glasses").mkdir()
    (files.neon(tmp_path / "glasses") / "events.csv").write_text(
        f"timestamp [ns],name\n{files.UNIX_S * 10**9 + 10**8},radio\n"
    )
    road = files.write_video(tmp_path / "road.mp4", rate=2)
    _, summary = replayed(road, "--gaze", tmp_path / "glasses", "--offset", 0.7, "--start", 0.5)
    assert summary["markers"] == [{"name": "radio", "time_s": 0.8}]


def test_a_cut_bag_keeps_its_stamps_and_its_tables_the_times_of_the_whole(tmp_path, replayed):
    bag = ros.write_bag(tmp_path / "bag", ros.approach())
    whole = [frame["stamp_ns"] for frame in replayed(bag)[0]]
    frames, summary = replayed(bag, "--start", 1, "--end", 3)
    assert [f["stamp_ns"] for f in frames] == [s for s in whole if 1e9 <= s - whole[0] < 3e9]
    assert (summary["start_s"], summary["losses"]) == (1, [])
    with (tmp_path / "out/road_users.csv").open() as file:
        assert 1 <= float(next(csv.DictReader(file))["start_s"]) < 2


def test_gaze_in_a_scene_camera_without_video_is_never_taken_for_road_pixels(tmp_path, replayed):
    road = files.write_video(tmp_path / "road.mp4")
    command = road, "--gaze", sweeping_gaze(tmp_path / "gaze.csv"), "--offset", 0
    with pytest.raises(GazeFusionError, match="--gaze-in-road-camera"):
        replayed(*command)
    frames, _ = replayed(*command, "--set", "gaze.fixed_map=50,0,2")
    assert frames[0]["gaze"]["pixel"] == pytest.approx([100, 180], abs=0.5)


def test_options_of_one_drive_are_not_dropped_in_a_fleet(tmp_path, replayed):
    clips = [files.write_video(tmp_path / name) for name in ("a.mp4", "b.mp4")]
    with pytest.raises(GazeFusionError, match="for one drive"):
        replayed(*clips, "--start", 0.05)


def test_a_shells_order_of_files_is_mended_and_a_rear_camera_among_them_refused(tmp_path, replayed):
    street = [frame[::2, ::2].copy() for frame in ride.street(np.arange(30) / 10)]
    for number, frames in (9, street[:15]), (10, street[15:]):
        files.write_video(tmp_path / f"{number}F.mp4", frames, 10)
    (tmp_path / "obd.csv").write_text("time_s,speed_kmh\n0,36\n4,36\n")
    track = "--track", tmp_path / "obd.csv", "--track-offset", 0, "--end", 0.2
    assert replayed(*sorted(tmp_path.glob("*.mp4")), *track)[1]["bag"].endswith("9F.mp4")
    files.write_video(tmp_path / "9R.mp4", street[::-1], 10)
    with pytest.raises(GazeFusionError, match="Name the files of one camera"):
        replayed(*(tmp_path / f"{name}.mp4" for name in ("9F", "9R", "10F")), *track)
    with pytest.raises(GazeFusionError, match="2 drives or cameras"):
        replayed(tmp_path, *track)
