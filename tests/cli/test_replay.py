import json
import os
import resource
import signal
import subprocess
import time

import pytest

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.networks import write_small_model, write_sparse_model
from benchmarks.fixtures.reference_data import DATA, MODELS, needs_reference_data
from gaze_fusion_ros.adapters.replay import replay
from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.detection.agreement import drawn_street
from gaze_fusion_ros.detection.plan import Size
from gaze_fusion_ros.errors import GazeFusionError
from tests.cli.command import COMMAND, fails, json_lines, succeeds

OUTPUTS = {
    ".gaze-fusion-outputs",
    "attention.json",
    "conflicts.csv",
    "glances.csv",
    "road_users.csv",
    "frames.jsonl",
    "results_bag",
    "summary.json",
}


def approach(folder, looks_at_it):
    return build.write_bag(folder, build.approach(looks_at_it))


def camera_bag(folder, frames=6):
    picture = drawn_street(Size(build.WIDTH, build.HEIGHT))
    images = [
        ("/camera/image/compressed", build.compressed_image(n / 10, picture)) for n in range(frames)
    ]
    return (
        [*build.rig(), *images]
        if folder is None
        else build.write_bag(folder, [*build.rig(), *images])
    )


def frames_of(out):
    return json_lines((out / "frames.jsonl").read_text())


@pytest.mark.parametrize(
    ("looks_at_it", "levels"), [(False, ["advisory", "alert"]), (True, ["alert"])]
)
def test_a_driver_who_has_seen_the_car_gets_only_the_alert(tmp_path, looks_at_it, levels):
    said = succeeds("replay", approach(tmp_path / "bag", looks_at_it), "--out", tmp_path / "out")
    frames = frames_of(tmp_path / "out")
    assert len(frames) == 44
    assert list(dict.fromkeys(w["level"] for frame in frames for w in frame["warnings"])) == levels
    assert f"advisories: {levels.count('advisory')}, alerts: 1" in said
    assert "Gaze by frame: 44 ok" in said
    assert {path.name for path in (tmp_path / "out").iterdir()} == OUTPUTS


def test_images_give_the_same_bytes_twice_and_a_summary_of_what_ran(tmp_path):
    settings = settings_from(
        {"detector.model": str(write_small_model(tmp_path)), "detector.device": "cpu"}
    )
    bag = camera_bag(tmp_path / "bag")
    for name in ("first", "second"):
        replay(bag, tmp_path / name, settings)
    assert (tmp_path / "first/frames.jsonl").read_bytes() == (
        tmp_path / "second/frames.jsonl"
    ).read_bytes()
    assert frames_of(tmp_path / "first")[-1]["objects"]
    summary = json.loads((tmp_path / "first/summary.json").read_text())
    assert [summary[key] for key in ("format_version", "frames", "backend", "precision")] == [
        1,
        6,
        "openvino",
        "fp32",
    ]
    assert list(summary["stages"]) == [
        "decoding",
        "detection",
        "image quality",
        "corners",
        "lane marks",
        "optical flow",
        "tracking",
        "output",
    ]
    assert all(0 < stage["p50_ms"] <= stage["p99_ms"] for stage in summary["stages"].values())


def test_a_bad_image_is_counted_and_the_rest_goes_on(tmp_path):
    entries = camera_bag(None)
    entries[4][1].data[:200] = 0
    bag, model = build.write_bag(tmp_path / "bag", entries), write_sparse_model(tmp_path)
    said = succeeds("replay", bag, "--out", tmp_path / "out", "--model", model)
    assert "5 frames" in said
    assert "Skipped 1: undecodable image" in said


def test_a_bag_with_no_usable_frame_is_an_error_and_leaves_no_output(tmp_path):
    entries = [*build.rig(width=800), *camera_bag(None)[2:]]
    settings = settings_from({"detector.model": str(write_sparse_model(tmp_path))})
    with pytest.raises(GazeFusionError, match=r"640x360.*800x360"):
        replay(build.write_bag(tmp_path / "bag", entries), tmp_path / "out", settings)
    assert not list(tmp_path.glob("out/*"))


def test_earlier_outputs_are_replaced_only_by_force_and_other_files_never(tmp_path):
    out = tmp_path / "out"
    replay(approach(tmp_path / "seen", looks_at_it=True), out)
    (out / "notes.txt").write_text("mine")
    before, other = frames_of(out), approach(tmp_path / "missed", looks_at_it=False)
    assert "--force" in fails("replay", other, "--out", out)
    fails("replay", tmp_path / "nothing", "--out", out, "--force")
    assert frames_of(out) == before
    succeeds("replay", other, "--out", out, "--force")
    assert frames_of(out) != before
    assert {path.name for path in out.iterdir()} == OUTPUTS | {"notes.txt"}


@pytest.mark.parametrize(("bag", "out"), [("bag", "bag"), ("results_bag", ".")])
def test_the_input_is_never_written_to(tmp_path, bag, out):
    with pytest.raises(GazeFusionError, match="would change the input itself"):
        replay(camera_bag(tmp_path / bag), tmp_path / out, force=True)


def test_ctrl_c_leaves_no_output(tmp_path):
    bag, out = camera_bag(tmp_path / "bag", frames=600), tmp_path / "out"
    arguments = ["replay", bag, "--out", out, "--model", write_sparse_model(tmp_path)]
    with subprocess.Popen([COMMAND, *arguments], stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not list(out.glob("**/results_bag/*")):
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode != 0
    assert not out.exists()


def test_each_common_mistake_gets_one_clear_message(tmp_path):
    def message(bag, *more):
        return fails("replay", bag, "--out", tmp_path / "out", *more)

    (tmp_path / "notes.txt").write_text("no bag")
    blind = build.write_bag(tmp_path / "blind", [("/gnss/fix", build.fix(0))])
    bag, weights = camera_bag(tmp_path / "bag"), write_sparse_model(tmp_path)
    weights.write_bytes(weights.read_bytes()[:1000])
    assert "No such file" in message(tmp_path / "missing")
    assert "no MCAP, SQLite or ROS 1 bag" in message(tmp_path / "notes.txt")
    assert "no road camera" in message(blind)
    assert "cut short" in message(bag, "--model", weights)
    assert "gaze-fusion models fetch" in message(bag)
    assert "Did you mean vehicle.width_m" in message(bag, "--set", "vehicle.width=2")
    assert not (tmp_path / "out").exists()


def test_a_name_that_is_not_utf8_is_no_obstacle(tmp_path):
    bag = approach(tmp_path / "bag", looks_at_it=True).rename(tmp_path / os.fsdecode(b"stra\xdfe"))
    assert "Written to" in succeeds("replay", bag, "--out", tmp_path / os.fsdecode(b"\xf6ut"))


def test_a_write_that_fails_names_the_folder_and_leaves_no_output(tmp_path):
    def small_files_only():
        resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))

    bag, out = approach(tmp_path / "bag", looks_at_it=True), tmp_path / "out"
    assert f"cannot write to {out}" in fails(
        "replay", bag, "--out", out, preexec_fn=small_files_only
    )
    assert not out.exists()


@needs_reference_data
def test_a_real_conflict_with_no_gaze_and_no_ego_motion_is_alerted_and_then_cleared(tmp_path):
    succeeds(
        "replay", DATA / "drives/closing/bag", "--out", tmp_path, "--model", MODELS / "yolov4-tiny"
    )
    frames = frames_of(tmp_path)
    assert len(frames) == 78
    status = {"gaze": "absent", "ego": "absent", "camera": "ok", "sources": {}}
    assert all(frame["status"] == status for frame in frames[:60])  # Then it may see a standstill.
    assert any(w["level"] == "alert" for frame in frames[:30] for w in frame["warnings"])
    assert not frames[-1]["warnings"]
