import numpy as np
import pytest

from benchmarks.fixtures import bag_builder as build
from gaze_fusion_ros.adapters.replay import replay
from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.detection.agreement import drawn_street
from gaze_fusion_ros.detection.plan import Size
from gaze_fusion_ros.formats.ros.outputs import PREDICTED_ATTENTION, ROAD_USERS, WARNINGS
from tests.attention_drives import DEMO, IMAGES, write_generator
from tests.cli.command import json_lines
from tests.nodes.driving import connect, describe_rig, running


def replayed(drive, out, settings):
    replay(drive, out, settings_from(settings))
    return json_lines((out / "frames.jsonl").read_text())


@pytest.fixture
def predicting(tmp_path):
    return DEMO | {"predicted_attention.model": str(write_generator(tmp_path / "random.onnx"))}


def test_a_planner_gets_the_map_and_the_shares_that_a_replay_gives(probe, predicting, tmp_path):
    picture = drawn_street(Size(build.WIDTH, build.HEIGHT))
    entries = [(IMAGES, build.compressed_image(tick / 10, picture)) for tick in range(1, 9)]
    probe.listen(WARNINGS, ROAD_USERS, PREDICTED_ATTENTION)
    settings = predicting | {"recording.folder": tmp_path / "drives"}
    with running(*(f"{key}={value}" for key, value in settings.items())) as node:
        connect(probe, entries)
        describe_rig(probe)
        for count, entry in enumerate(entries, 1):
            probe.send(*entry)
            probe.until(lambda count=count: len(probe.heard[PREDICTED_ATTENTION]) == count)
        probe.until(lambda: len(probe.heard[ROAD_USERS]) == len(entries))
        assert node.stop() == 0
        assert "Traceback" not in node.output

    assert probe.stamps(PREDICTED_ATTENTION) == probe.stamps(ROAD_USERS)
    last = replayed(tmp_path / "drives", tmp_path / "asked", predicting)[-1]
    image, users = probe.heard[PREDICTED_ATTENTION][-1], probe.heard[ROAD_USERS][-1].road_users
    values = np.frombuffer(image.data, "<f4").reshape(image.height, image.width)
    np.testing.assert_allclose(values, last["predicted_attention"]["map"], atol=1e-5)
    assert users
    assert all(user.has_predicted_attention for user in users)
    expected = [user["predicted_attention"] for user in last["objects"]]
    assert [user.predicted_attention for user in users] == pytest.approx(expected, abs=1e-3)
    # Unasked, a recording is replayed from its boxes as ever.
    assert replayed(tmp_path / "drives", tmp_path / "plain", {})[-1]["predicted_attention"] is None
