import cv2
import numpy as np

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.reference_data import ROOT
from gaze_fusion_ros.display.canvas import COLOURS
from gaze_fusion_ros.formats.ros.outputs import WARNINGS
from gaze_fusion_ros.live.publishers import OVERLAY
from tests.nodes.driving import drive, running


def test_a_subscriber_gets_the_alert_as_a_jpeg_with_the_cameras_stamp(probe):
    probe.listen(WARNINGS, OVERLAY)
    with running() as node:
        drive(probe, build.approach())
        probe.until(lambda: probe.stamps()[-1] in probe.stamps(OVERLAY))
        assert node.stop() == 0
        assert "Traceback" not in node.output
    assert set(probe.stamps(OVERLAY)) <= set(probe.stamps())
    message = probe.heard[OVERLAY][-1]
    assert message.header.frame_id == build.CAMERA_FRAME
    assert "jpeg" in message.format
    picture = cv2.imdecode(np.frombuffer(message.data, np.uint8), cv2.IMREAD_COLOR)
    assert picture.shape == (build.HEIGHT, build.WIDTH, 3)
    assert (np.abs(picture[:40] - np.array(COLOURS["alert"])).max(axis=2) < 30).sum() > 1000


def test_the_rviz_layout_shows_it():
    assert OVERLAY in (ROOT / "config/gaze_fusion.rviz").read_text()
