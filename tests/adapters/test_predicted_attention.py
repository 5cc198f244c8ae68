"""Predicted attention in a replay."""

import numpy as np
import pytest

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.networks import write_small_model
from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.adapters.replay import replay
from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.bags.bag import Bag
from gaze_fusion_ros.formats.ros.outputs import PREDICTED_ATTENTION, ROAD_USERS
from tests.attention_drives import DEMO, filmed, write_generator
from tests.cli.command import json_lines, succeeds


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("attention")
    build.write_bag(folder / "bag", filmed("pedestrian", 0, "distracted"))
    replay(folder / "bag", folder / "off", settings_from(DEMO))
    write_generator(folder / "random.onnx")
    replay(folder / "bag", folder / "on", predicting(folder))
    return folder


def predicting(folder, more=None):
    on = {"predicted_attention.model": str(folder / "random.onnx")}
    return settings_from(DEMO | on | (more or {}))


def frames(out):
    return json_lines((out / "frames.jsonl").read_text())


def test_awareness_warnings_and_tracks_are_the_same_with_it_on_and_off(folder):
    on, off = frames(folder / "on"), frames(folder / "off")
    assert any(frame["warnings"] for frame in off)
    assert any(user["awareness"] is not None for frame in off for user in frame["objects"])
    assert any(user["predicted_attention"] for frame in on for user in frame["objects"])
    for frame in on:
        assert frame["predicted_attention"]["phase"] == "examining"
        for each in (frame, *frame["objects"]):
            each["predicted_attention"] = None
    assert on == off


def test_the_bag_of_results_has_the_map_and_the_shares_only_when_it_is_on(folder):
    with Bag(folder / "on/results_bag") as bag:
        images, arrays = list(bag.messages(PREDICTED_ATTENTION)), list(bag.messages(ROAD_USERS))
    for frame, image, array in zip(frames(folder / "on"), images, arrays, strict=True):
        assert (image.encoding, image.header.frame_id) == ("32FC1", build.CAMERA_FRAME)
        values = np.frombuffer(image.data, "<f4").reshape(image.height, image.width)
        np.testing.assert_allclose(values, frame["predicted_attention"]["map"], atol=1e-6)
        shares = [u.predicted_attention for u in array.road_users if u.has_predicted_attention]
        expected = [user["predicted_attention"] for user in frame["objects"] if user["box"]]
        assert shares == pytest.approx(expected, abs=1e-3)
    with Bag(folder / "off/results_bag") as bag:
        assert PREDICTED_ATTENTION not in bag.topics
        users = [user for array in bag.messages(ROAD_USERS) for user in array.road_users]
    assert not any(user.has_predicted_attention for user in users)


def test_another_detector_or_view_is_refused(folder, tmp_path):
    for change, words in (
        ({"detector.model": str(write_small_model(tmp_path))}, "of demo .* gives .* of small"),
        ({"detector.focus": False}, "focus true, and .* focus false"),
        ({"predicted_attention.model": str(tmp_path / "gone.onnx")}, "cannot read .*gone.onnx"),
    ):
        with pytest.raises(GazeFusionError, match=words):
            replay(folder / "bag", tmp_path / "out", predicting(folder, change))


def test_a_bag_of_boxes_is_refused(folder, tmp_path):
    bag = build.write_bag(tmp_path / "bag", build.approach())
    with pytest.raises(GazeFusionError, match="from images, and the camera's topic holds boxes"):
        replay(bag, tmp_path / "out", predicting(folder))


def test_a_run_for_another_purpose_ignores_the_generator(tmp_path):
    with Drive(build.write_bag(tmp_path / "bag", build.approach()), predicting(tmp_path)) as drive:
        assert any(result.warnings for result in Run(drive.settings).results(drive))


def test_a_fleet_takes_the_bundled_generator_for_bags_of_boxes(tmp_path):
    bags = [build.write_bag(tmp_path / name, build.approach()) for name in "ab"]
    succeeds("replay", *bags, "--out", tmp_path / "out", "--set=predicted_attention.model=bundled")
    last = frames(min(tmp_path.glob("out/*/frames.jsonl")).parent)[-1]
    assert last["predicted_attention"]["phase"] is None
    assert last["objects"][0]["predicted_attention"] > 0
