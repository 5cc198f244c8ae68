"""No command removes or overwrites what it did not write, with or without --force."""

import os
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.networks import write_small_model
from gaze_fusion_ros.cli.commands import app
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.support.provenance import RECORD
from tests.labelled_images import write_blocks

IMPORT = "import road gaze.csv --gaze-in-road-camera --offset 0 --out out"
TRAIN = "train detector blocks --model {model} --steps 1 --batch 2 --out out/mine"
REPLAY, FLEET = "replay drive --out out", "replay drive --jobs 1 --out out"
SIMULATE, MARKER = "simulate left-turn --out out", "calibrate --marker out/marker.png"
EXPLAIN = "explain street.png --model demo --method grad-cam --out out"
NAMES = {
    REPLAY: "summary.json frames.jsonl results_bag report.html overlay.mp4 glances.csv",
    FLEET: "fleet.csv fleet_conflicts.csv",
    IMPORT: "metadata.yaml out.mcap",
    SIMULATE: "bag marker_bag calibration.json truth.csv",
    "demo --out out": "report.html drive/bag drive/calibration.json",
    MARKER: "marker.png",
    "calibrate drive --out out/p01.json": "p01.json",
    "calibrate drive --camera --out out/car.yaml": "car.yaml",
    EXPLAIN: "street.grad-cam.png street.grad-cam.npy",
    "explain drive --model demo --method grad-cam --out out": "0001.000s.grad-cam.png",
    TRAIN: "mine.weights mine.cfg mine.names mine.training.json mine.checkpoint.npz",
    "train awareness drive --answers gaze.csv --out out": "model.json roc.png",
    "train awareness --simulated --out out/model.json": "model.json",
    "train attention drive --out out/model.onnx": "model.onnx",
    "train explanation drive --out out/hag.json": "hag.json",
    "models export someone/detr": "someone/detr/model.onnx someone/detr/config.json",
    "models calibrate street.png --model {model}": "../{model.stem}.int8.json",
}
REFUSAL = "not even --force replaces it"


@pytest.fixture
def model(tmp_path):
    return Path(write_small_model(tmp_path))


@pytest.fixture
def run(tmp_path, monkeypatch, model):
    """Run a command in this process, in a folder that has its inputs."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GAZE_FUSION_MODELS", str(tmp_path / "out"))
    entries = list(build.approach())
    build.write_bag(tmp_path / "drive", entries)
    build.write_bag(tmp_path / "road", [entry for entry in entries if entry[0] != "/gaze"])
    Path("gaze.csv").write_text("time_s,x,y\n0,100,50\n3,200,50\n")
    cv2.imwrite("street.png", np.zeros((90, 160, 3), np.uint8))
    write_blocks(tmp_path / "blocks", 4, 0)

    def run(command):
        words = [word.format(model=model) for word in command.split()]
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        assert result.exit_code == 0, result.output

    return run


def everything():
    files = [path for path in Path().rglob("*") if path.is_file()]
    return {path: (path.is_symlink(), path.read_bytes()) for path in files}


def assert_refused(run, command):
    before = everything()
    for flag in ("", " --force"):
        with pytest.raises(GazeFusionError, match=REFUSAL):
            run(command + flag)
    assert everything() == before


@pytest.mark.parametrize(("command", "names"), NAMES.items())
def test_a_users_file_or_link_with_one_of_our_names_stays(run, model, command, names):
    for name in names.format(model=model).split():
        path = Path("out", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
        assert_refused(run, command)
        path.unlink()
        path.symlink_to(Path("gaze.csv").absolute())
        assert_refused(run, command)
        path.unlink()


@pytest.mark.parametrize(
    ("command", "place"),
    [
        (IMPORT, "out"),
        (SIMULATE, "out/bag"),
        (SIMULATE, "out/marker_bag"),
        (REPLAY, "out/results_bag"),
        ("demo --out out", "out/drive/bag"),
    ],
)
def test_a_recording_stays(run, command, place):
    build.write_bag(Path(place), build.approach())
    assert_refused(run, command)


@pytest.mark.parametrize(
    ("command", "changed"),
    [
        (REPLAY, "conflicts.csv"),
        (REPLAY, "results_bag/notes.txt"),
        (FLEET, "fleet.csv"),
        (IMPORT, "metadata.yaml"),
        (SIMULATE, "bag/notes.txt"),
        (MARKER, "marker.png"),
        (EXPLAIN, "street.grad-cam.png"),
        (TRAIN, "mine.cfg"),
    ],
)
def test_force_replaces_our_output_until_the_user_changes_it(run, command, changed):
    run(command)
    run(f"{command} --force")
    with Path("out", changed).open("a") as file:
        file.write("# mine\n")
    assert_refused(run, command)


@pytest.mark.parametrize(
    "command", [f"{REPLAY} --report --video --heat-maps", FLEET, SIMULATE, EXPLAIN, TRAIN]
)
def test_an_output_from_before_the_record_is_known_by_its_content(run, command):
    run(command)
    for record in list(Path("out").rglob(RECORD)):
        record.unlink()
    run(f"{command} --force")
    assert Path("out", RECORD).exists()


@pytest.mark.parametrize("later_s", [60, -60])
def test_a_picture_of_another_time_is_no_part_of_an_unrecorded_replay(run, later_s):
    run(REPLAY)
    Path("out", RECORD).unlink()
    time_s = Path("out/summary.json").stat().st_mtime + later_s
    os.utime(shutil.copy("street.png", "out/attention.png"), (time_s, time_s))
    assert_refused(run, REPLAY)


def test_a_picture_that_the_record_does_not_list_is_no_part_of_the_replay(run):
    run(REPLAY)
    shutil.copy("street.png", "out/attention.png")
    shutil.copystat("out/summary.json", "out/attention.png")
    assert_refused(run, REPLAY)


@pytest.mark.parametrize(
    "other", [f"{IMPORT}/bag", "calibrate --marker out/calibration.json"], ids=["bag", "file"]
)
def test_what_another_command_wrote_is_no_part_of_a_simulated_drive(run, other):
    run(other)
    assert_refused(run, SIMULATE)
