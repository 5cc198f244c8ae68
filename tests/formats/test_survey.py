import pytest

from benchmarks.fixtures import bag_builder as build
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.formats.bags.bag import Bag
from gaze_fusion_ros.formats.bags.files import is_bag
from gaze_fusion_ros.formats.bags.survey import Survey


@pytest.mark.parametrize(
    ("frames", "gaze"),
    [({"/a": "map"}, None), ({"/a": "map", "/b": build.CAMERA_FRAME}, "/b")],
)
def test_a_point_with_a_plain_name_is_gaze_only_in_a_cameras_frame(tmp_path, frames, gaze):
    points = [(topic, build.gaze(1, 5.0, 5.0, frame)) for topic, frame in frames.items()]
    entries = [*build.rig(), ("/boxes", build.detections(1)), *points]
    with Bag(build.write_bag(tmp_path / "bag", entries)) as bag:
        survey = Survey(bag, Settings())
    assert (survey.roles.topics.get("gaze"), survey.problems) == (gaze, [])


def test_a_bag_is_told_from_a_video_and_from_a_folder_of_images(tmp_path):
    bag = build.write_bag(tmp_path / "drive", build.rig())
    (tmp_path / "road.mp4").touch()
    assert all(map(is_bag, (bag, *bag.iterdir())))
    assert not any(map(is_bag, (tmp_path, tmp_path / "road.mp4")))
