import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.fixtures import bag_builder as build
from gaze_fusion_ros.adapters.replay import replay
from gaze_fusion_ros.detection.workers import usable_cores


def written(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name[0] != ".")
    return {path.name: path.read_bytes() for path in files if path.name != "summary.json"}


@pytest.mark.skipif(usable_cores() < 2, reason="needs two cores")
def test_a_bag_of_boxes_gives_the_same_files_on_two_cores_as_on_one(tmp_path, monkeypatch):
    bag = build.write_bag(tmp_path / "bag", build.approach())
    with ThreadPoolExecutor() as pool:  # A caller with threads is never forked.
        one = pool.submit(replay, bag, tmp_path / "one").result()
    monkeypatch.setattr(threading, "enumerate", list)  # Those that other tests have left.
    two = replay(bag, tmp_path / "two")
    assert set(two.stages) - set(one.stages) == {"assessment"}
    assert two.alerts
    timed = {"stages", "processing_s"}
    assert two.model_dump(exclude=timed) == one.model_dump(exclude=timed)
    assert written(tmp_path / "two") == written(tmp_path / "one")
