"""The whole chain from pixels, held against the truth that it never saw."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from gaze_fusion_ros.cli.commands import app
from gaze_fusion_ros.simulation.demo import (
    MEETING_S,
    PEDESTRIAN,
    WAITING_CAR,
    demo_glances,
    demo_scene,
    read_story,
)
from gaze_fusion_ros.simulation.drive import drive_through
from gaze_fusion_ros.simulation.vehicle import stamps_ns
from gaze_fusion_ros.support.staging import staged_files
from tests.cli.command import COMMAND, fails, json_lines

DRIVE = drive_through(demo_scene, 0, demo_glances)
# With -y, a file that is opened is shown by its full path, however it was named.
STRACE = ("strace", "-fy", "--seccomp-bpf", "-z", "-o", "calls", "-e", "trace=%network,%file")


def can_trace():
    trial = ["strace", "-o", os.devnull, "true"]
    return shutil.which("strace") and not subprocess.run(trial, check=False).returncode


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    (folder / "demo.onnx").touch()  # Not the demo's model.
    (folder / "home").mkdir()
    homely = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
    result = subprocess.run(
        [*(STRACE if can_trace() else ()), COMMAND, "demo", "--out", "out"],
        cwd=folder,
        env=homely | {"HOME": str(folder / "home"), "PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    return folder / "out", result.stdout


@pytest.fixture(scope="module")
def frames(demo):
    return json_lines((demo[0] / "frames.jsonl").read_text())


def test_the_seen_car_is_spared_and_the_missed_pedestrian_gets_an_advisory_then_an_alert(
    demo, frames
):
    story = read_story(demo[0] / "frames.jsonl")

    rows = [stamps_ns(DRIVE.truth.times_s).index(event.stamp_ns) for event in story]
    told = []
    for event, row in zip(story, rows, strict=True):
        (track,) = (each for each in frames[row]["objects"] if each["id"] == event.track_id)
        nearest = np.linalg.norm(DRIVE.truth.positions_m[row] - track["position"], axis=1).argmin()
        told.append((event.kind, event.label, nearest))
    assert told == [
        ("held back", "car", WAITING_CAR),
        ("advisory", "person", PEDESTRIAN),
        ("alert", "person", PEDESTRIAN),
    ]
    _, advisory_s, alert_s = MEETING_S - DRIVE.truth.times_s[rows]
    assert 2.4 < advisory_s < 4.6
    assert 1.1 < alert_s < min(2.2, advisory_s - 0.5)
    assert story[1].reason == "crossing from the right, not looked at"
    assert not frames[-1]["warnings"]


def test_the_gaze_is_recovered_from_the_eye_and_the_scene_images(frames):
    # Later the pedestrian is so near that the driver and the road camera see two directions.
    early = [(row, f["gaze"]) for row, f in enumerate(frames) if DRIVE.truth.times_s[row] < 11]
    known = [(row, gaze["direction_deg"]) for row, gaze in early if gaze and gaze["direction_deg"]]
    rows, measured_deg = zip(*known, strict=True)
    samples = DRIVE.glances.times_s.searchsorted(DRIVE.truth.times_s[list(rows)] - 1e-6)
    errors_deg = np.linalg.norm(measured_deg - np.degrees(DRIVE.glances.angles[samples]), axis=1)

    assert 0.85 * len(early) < len(known) < len(early)  # It blinks.
    assert np.median(errors_deg) < 1


def test_only_images_and_the_vehicles_own_sensors_are_read(demo):
    summary = json.loads((demo[0] / "summary.json").read_text())
    images = {summary["topics"].pop(role) for role in ("camera", "scene", "eye0")}

    assert all(topic.endswith("/image/compressed") for topic in images)
    assert summary["topics"]["fix"] == "/gnss/fix"
    assert not summary["topics"].keys() & {"gaze", "pupils"}
    assert (summary["model"], summary["skipped"]) == ("demo", {})


def test_it_ends_with_what_happened_and_what_to_open(demo):
    out, printed = demo
    *_, held_back, advisory, alert, files = printed.splitlines()

    assert "No advisory about car" in held_back
    assert "Advisory about person" in advisory
    assert "Alert about person" in alert
    for name in ("report.html", "overlay.mp4"):
        assert f"out/{name}" in files
        assert (out / name).stat().st_size > 50_000


def test_an_earlier_demo_is_not_replaced_unasked(demo):
    assert "--force" in fails("demo", "--out", demo[0])


def test_it_opens_no_socket_and_writes_only_to_its_folder_and_the_cache(demo):
    out, calls_file = demo[0], demo[0].with_name("calls")
    if not calls_file.exists():
        pytest.skip("needs strace, which sees native code too")
    calls = calls_file.read_text()
    opened = re.findall(r"O_(?:WRONLY|RDWR|CREAT).* = \d+<(.*)>", calls)
    made = re.findall(r' (?:mkdir|rename|link|symlink|mknod)\w*\(.*"(.*)"', calls)
    written = {(out.parent / path).resolve() for path in opened + made}
    cache = out.with_name("home") / ".cache/gaze_fusion_ros"
    allowed = (out, cache, Path(os.environ["NUMBA_CACHE_DIR"], "compiled"), Path(os.devnull))

    assert not re.findall(r".*AF_(?:INET|PACKET).*", calls)
    assert {"frames.jsonl", "overlay.mp4"} <= {path.name for path in written}
    elsewhere = {path for path in written if not any(map(path.is_relative_to, allowed))}
    assert elsewhere <= {cache.parent}


def test_the_outputs_name_the_drive_where_it_is_now(demo):
    summary = json.loads((demo[0] / "summary.json").read_text())
    assert summary["bag"] == str(demo[0] / "drive/bag")
    assert Path(summary["settings"]["gaze"]["calibration_file"]).is_file()
    assert ".unfinished" not in (demo[0] / "report.html").read_text()


def test_a_demo_that_is_stopped_in_its_replay_leaves_the_earlier_one(tmp_path, monkeypatch):
    def draw(_film, drive, **_):
        drive.mkdir()
        (drive / "truth.csv").write_text("new")

    def ctrl_c(*_, **__):
        raise KeyboardInterrupt

    earlier = [tmp_path / "drive/truth.csv", tmp_path / "summary.json"]
    for path in earlier:
        with staged_files(path.parent, [path.name]) as scratch:
            (scratch / path.name).write_text("old")
    monkeypatch.setattr("gaze_fusion_ros.simulation.bag.write_picture_folder", draw)
    monkeypatch.setattr("gaze_fusion_ros.adapters.replay.replay", ctrl_c)
    assert app(["demo", "--out", str(tmp_path), "--force"], standalone_mode=False) == 130
    assert [path.read_text() for path in earlier] == ["old", "old"]
