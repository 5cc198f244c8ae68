import json
import os
import shutil

import numpy as np
import pytest

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.networks import write_sparse_model
from gaze_fusion_ros.adapters.fleet import recipe, schedule, task
from gaze_fusion_ros.adapters.fleet import replay as fleet
from gaze_fusion_ros.adapters.fleet.recipe import folder_of
from gaze_fusion_ros.adapters.fleet.replay import find_bags, is_one_bag
from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.awareness.estimator import DEFAULT_MODEL
from gaze_fusion_ros.display.report.output import report_page
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.drive_files import DriveFiles
from gaze_fusion_ros.formats.ros.recorded_frames import RECORDED_IMAGE
from tests.cli.test_replay import camera_bag
from tests.formats.eye_trackers.files import write_video
from tests.importing import ride
from tests.live.test_recording import record


def touch(top, *names):
    for name in names:
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text("content")


def test_each_recording_is_found_once_and_our_own_outputs_never(tmp_path):
    top = tmp_path / "drives"
    bags = ["day/split", "loose/a.mcap", "loose/b.db3", "loose/deeper/c.bag", "runs/run_1.bag"]
    touch(top, *bags[1:], "runs/run_2.bag", "day/split/x_0.mcap", "day/split/x_1.mcap")
    touch(top, "old/results_bag/r_0.mcap", "out/any.mcap", ".trash/d.mcap", "../beside/e.mcap")
    build.write_bag(top / "whole", build.rig())
    (build.write_bag(top / "wiped", build.rig()) / "wiped.mcap").unlink()
    links = {"day/up": tmp_path, "day/top": top, "twin": top / "whole", "loop": top / "loop"}
    for name, target in links.items():
        (top / name).symlink_to(target)
    found = find_bags([top, top / "loose/a.mcap", top / "old/results_bag"], top / "out")
    assert found == [top / name for name in (*bags, "runs/run_2.bag", "whole", "wiped")]


@pytest.mark.parametrize(
    ("path", "is_one"),
    [
        ("split", True),
        ("lone", True),
        ("two", False),
        ("lone/a.mcap", True),
        ("absent", True),
        ("nest", False),
    ],
)
def test_only_a_path_that_is_itself_a_bag_is_a_plain_replay(tmp_path, path, is_one):
    touch(tmp_path, "split/x_0.db3", "split/x_1.db3", "lone/a.mcap", "nest/bag/x_0.db3")
    touch(tmp_path, "two/a.mcap", "two/b.mcap")
    assert is_one_bag([tmp_path / path], tmp_path / "out") == is_one


def test_videos_are_drives_unless_a_replay_a_bag_or_an_eye_tracker_owns_them(tmp_path):
    drives = ["a.MP4", "b.mcap", "card/c.ts"]
    touch(tmp_path, *drives, "card/._c.ts", "old/overlay.mp4", "old/frames.jsonl", "split/x_0.db3")
    touch(tmp_path, "split/view.mp4", "eyes/gaze.pldata", "eyes/eye0.mp4", "eyes/export/world.mp4")
    found = find_bags([tmp_path], tmp_path / "out")
    assert found == [tmp_path / name for name in (*drives, "split")]
    assert is_one_bag([tmp_path / "a.MP4"], tmp_path / "out")
    assert not is_one_bag([tmp_path / "card"], tmp_path / "out")


def test_a_stray_part_hides_no_folder_and_dated_recordings_are_not_merged(tmp_path):
    dated = [f"ros1/2027-01-0{day}-10-00-00_0.bag" for day in (1, 2)]
    touch(tmp_path, "trial_0.mcap", *dated)
    assert find_bags([tmp_path], tmp_path / "out") == [tmp_path, *(tmp_path / n for n in dated)]


def test_a_folder_without_bags_fails_even_inside_out(tmp_path):
    (tmp_path / "empty").mkdir()
    assert find_bags([tmp_path / "empty", tmp_path], tmp_path) == [tmp_path / "empty"]


def test_bags_whose_paths_end_alike_get_their_own_folders(tmp_path):
    assert folder_of(tmp_path / "a/x/bag", tmp_path) != folder_of(tmp_path / "b/x/bag", tmp_path)


def with_report(_bag, _settings):
    return [report_page()]


def in_this_process(tasks, _jobs):
    return ((each, task.carry_out(each, watch)) for each, watch in tasks)


@pytest.fixture
def states(tmp_path, monkeypatch):
    """Run the fleet in `drives`, with this process as a fresh worker, and return each state."""

    def run(values=(), **options):
        monkeypatch.setattr(task, "_files", recipe.NamedFiles())
        settings = settings_from(dict(values))
        done = fleet.replay_fleet(tmp_path / "drives", tmp_path / "out", settings, **options)
        return [row.state for row in done.rows.values()]

    monkeypatch.setattr(schedule, "in_processes", in_this_process)
    return run


def short_bag(folder, frames=3):
    boxes = [("/camera/detections", build.detections(n / 10)) for n in range(frames)]
    return build.write_bag(folder, [*build.rig(), *boxes])


def test_only_new_and_grown_bags_are_replayed_again(tmp_path, states):
    kept, grown = short_bag(tmp_path / "drives/b/bag"), short_bag(tmp_path / "drives/c/bag")
    assert states() == ["replayed"] * 2
    short_bag(tmp_path / "drives/a/bag")
    (kept / "notes.txt").write_text("rain")
    shutil.rmtree(grown)
    short_bag(grown, frames=5)
    assert states() == ["replayed", "up to date", "replayed"]
    assert not (tmp_path / "out/earlier").exists()
    assert states(force=True) == ["replayed"] * 3


def test_a_cameras_split_files_are_one_drive_that_grows_with_the_next_file(tmp_path, states):
    street = [frame[::2, ::2].copy() for frame in ride.street(np.arange(18) / 10)]
    values = {"detector.model": str(write_sparse_model(tmp_path))}
    (tmp_path / "drives").mkdir()
    for number in range(3):
        write_video(tmp_path / f"drives/REC{number}.mp4", street[6 * number : 6 * number + 6], 10)
        if number:
            assert states(values) == ["replayed"]
    (summary,) = tmp_path.glob("out/*/summary.json")
    assert json.loads(summary.read_text())["frames"] == 18


def test_results_of_other_settings_are_kept_and_come_back_unless_forced(tmp_path, states):
    frames = folder_of(short_bag(tmp_path / "drives/a"), tmp_path / "out") / "frames.jsonl"
    states()
    first = frames.stat().st_ino
    assert states({"warnings.mode": "gaze-aware"}) == ["up to date"]
    assert states({"vehicle.width_m": 2.0}) == ["replayed"]
    assert frames.stat().st_ino != first
    assert states() == ["up to date"]
    assert frames.stat().st_ino == first
    states({"vehicle.width_m": 2.2}, force=True)
    assert len(list(tmp_path.glob("out/earlier/*/*/summary.json"))) == 1


def test_a_further_output_or_another_release_needs_a_replay(tmp_path, states, monkeypatch):
    folder = folder_of(short_bag(tmp_path / "drives/a"), tmp_path / "out")
    report = {"outputs": {"report.html": ""}, "outputs_for": with_report}
    assert [*states(), *states(**report), *states()] == ["replayed", "replayed", "up to date"]
    (folder / "report.html").unlink()
    assert [*states(), *states(**report)] == ["up to date", "replayed"]
    for module in (recipe, task):
        monkeypatch.setattr(module, "software", lambda: "9.9")
    assert states() == ["replayed"]


def test_a_cut_or_missing_output_is_made_again_and_an_edited_one_is_kept(tmp_path, states):
    folder = folder_of(short_bag(tmp_path / "drives/a"), tmp_path / "out")
    states()
    os.truncate(folder / "frames.jsonl", 100)
    assert states() == ["replayed"]
    shutil.rmtree(folder / "results_bag")
    assert states() == ["replayed"]
    (folder / "glances.csv").write_text("my notes")
    assert [*states(), *states()] == ["replayed", "up to date"]
    assert "my notes" in [p.read_text() for p in tmp_path.glob("out/earlier/*/*/glances.csv")]


def test_a_bundled_model_behind_a_link_is_part_of_the_software(tmp_path, monkeypatch):
    touch(tmp_path, "package/__init__.py", "models/awareness.json")
    (tmp_path / "package/bundled").symlink_to("../models")
    monkeypatch.setattr(recipe.gaze_fusion_ros, "__file__", str(tmp_path / "package/__init__.py"))
    before = recipe.software.__wrapped__()
    (tmp_path / "models/awareness.json").write_text("retrained")
    assert recipe.software.__wrapped__() != before


def test_cut_bags_whose_names_are_no_utf_8_are_replayed_and_told_apart(tmp_path, states):
    content = next(short_bag(tmp_path / "whole", frames=100).glob("*.mcap")).read_bytes()
    (tmp_path / "drives").mkdir()
    for name in (b"caf\xe8.mcap", b"caf\xe9.mcap"):
        (tmp_path / "drives" / os.fsdecode(name)).write_bytes(content[: len(content) // 2])
    assert states() == ["replayed"] * 2
    assert (tmp_path / "out/fleet.csv").read_text().count("caf\\xe8.mcap") == 2


def test_images_that_the_node_recorded_beside_their_boxes_are_not_decoded(tmp_path, states):
    values = {"detector.model": str(write_sparse_model(tmp_path))}
    record(tmp_path / "drives", camera_bag(None, frames=1), **values)
    assert states() == ["replayed"]
    (summary,) = tmp_path.glob("out/*/summary.json")
    assert RECORDED_IMAGE not in json.loads(summary.read_text())["topics"]


def test_the_table_tells_of_a_sensor_whose_place_was_assumed(tmp_path, states):
    readings = [("/imu", build.imu(0, frame="roof"))]
    boxes = [("/camera/detections", build.detections(0.1))]
    build.write_bag(tmp_path / "drives/a", [*build.rig(), *readings, *boxes])
    states()
    assert "does not place roof" in (tmp_path / "out/fleet.csv").read_text()


def test_a_changed_file_redoes_the_bags_that_use_it(tmp_path, states):
    short_bag(tmp_path / "drives/boxes")
    camera_bag(tmp_path / "drives/images", frames=1)
    model, awareness = write_sparse_model(tmp_path), tmp_path / "awareness.json"
    awareness.write_bytes(DEFAULT_MODEL.read_bytes())
    values = {"detector.model": str(model), "awareness.model": str(awareness)}
    states(values)
    awareness.touch()
    assert states(values) == ["up to date"] * 2
    model.with_suffix(".cfg").write_text(model.with_suffix(".cfg").read_text() + "\n")
    assert states(values) == ["up to date", "replayed"]
    awareness.write_bytes(DEFAULT_MODEL.read_bytes() + b"\n")
    assert states(values) == ["replayed"] * 2


def test_a_worker_loads_the_model_once(tmp_path, states):
    for name in "ab":
        camera_bag(tmp_path / "drives" / name, frames=1)
    misses = task._load_detector.cache_info().misses  # noqa: SLF001
    assert states({"detector.model": str(write_sparse_model(tmp_path))}) == ["replayed"] * 2
    assert task._load_detector.cache_info().misses == misses + 1  # noqa: SLF001


def test_a_missing_default_model_is_told_once_and_stops_no_bag_of_boxes(tmp_path, states):
    short_bag(tmp_path / "drives/a")
    for name in "bcd":
        camera_bag(tmp_path / "drives" / name, frames=1)
    notes = []
    assert states(report=notes.append) == ["replayed", *["failed"] * 3]
    assert sum("no model" in note for note in notes) == 1


@pytest.mark.parametrize("key", ["detector.model", "gaze.scene_calibration_file"])
def test_a_fault_of_the_settings_is_told_once_before_any_bag(tmp_path, states, key):
    short_bag(tmp_path / "drives/a")
    with pytest.raises(GazeFusionError, match="absent"):
        states({key: "absent"})
    assert not (tmp_path / "out").exists()


def test_a_mended_event_beside_the_gaze_file_is_a_change_and_a_task_table_is_none(tmp_path):
    touch(tmp_path, "a.mp4", "gaze.csv", "events.csv")
    files = DriveFiles((tmp_path / "a.mp4",), tmp_path / "gaze.csv")
    before = recipe.state_of(files)
    touch(tmp_path, "tasks.csv")
    assert recipe.state_of(files) == before
    (tmp_path / "events.csv").write_text("call.end, which was forgotten")
    assert recipe.state_of(files) != before
