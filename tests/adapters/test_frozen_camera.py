import numpy as np
import pytest

from gaze_fusion_ros.adapters.live.feeds import Feeds
from gaze_fusion_ros.adapters.outputs import WARNINGS
from gaze_fusion_ros.adapters.replay import replay
from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.config import Settings
from tests import bag_builder as build
from tests.adapters.live.bench import drive, working
from tests.adapters.live.test_worker import CAMERA, IMAGES, reports, settled
from tests.detection.networks import write_small_model


def pictures(levels):
    """Return a camera at 2 Hz, whose pictures differ in one corner at most."""
    entries = build.rig()
    for number, level in enumerate(levels):
        pixels = np.zeros((build.HEIGHT, build.WIDTH, 3), np.uint8)
        pixels[:16, :16] = level
        entries.append((IMAGES, build.compressed_image(number / 2, pixels)))
    return entries


@pytest.fixture(scope="module")
def values(tmp_path_factory):
    return {"detector.model": str(write_small_model(tmp_path_factory.mktemp("model")))}


@pytest.mark.parametrize(
    ("levels", "advice"),
    [
        ([0, 0, 50, 50, 0, 0], []),
        ([0, 50, 50, 50, 50, 0], ["The road camera repeated one picture for up to 1.5 s"]),
    ],
)
def test_a_replay_names_a_frozen_camera_and_uses_its_frames(tmp_path, values, levels, advice):
    bag = build.write_bag(tmp_path / "bag", pictures(levels))
    summary = replay(bag, tmp_path / "out", settings_from(values))
    assert summary.frames == 6
    assert [text.split(". ")[0] for text in summary.advice] == advice


@pytest.mark.parametrize(("levels", "level"), [([0, 0, 0], "WARN"), ([0, 0, 0, 50], "OK")])
def test_the_node_names_a_frozen_camera_while_that_lasts(values, levels, level):
    with working(values) as (worker, wire):
        drive(worker, wire, pictures(levels))
    feeds = Feeds(Settings())
    settled(feeds, CAMERA)
    report = reports(feeds, worker, 0)["camera"]
    assert len(wire.sent[WARNINGS]) == len(levels)
    assert (report.level, "repeats one picture" in report.message) == (level, level == "WARN")
