import tracemalloc
from dataclasses import astuple

import numpy as np
import pytest

from benchmarks.fixtures import bag_builder as build
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.evaluation.evaluate import against_table, against_target
from gaze_fusion_ros.evaluation.reference import TargetRtk, resample
from gaze_fusion_ros.simulation.bag import TARGET_TOPIC, write_folder
from gaze_fusion_ros.simulation.drive import simulate
from tests.formats.test_ego_reader import gps_fix


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("drive")
    write_folder(simulate("left-turn", 0, missed_s=(4, 5)), out, force=False)
    return out


def with_table(folder, change=str, encoding="utf-8", **settings):
    table = folder / "saved.csv"
    table.write_bytes(change((folder / "truth.csv").read_text()).encode(encoding))
    return against_table(folder / "bag", table, Settings(**settings), lambda *_: None)


def test_road_users_of_other_times_take_no_memory_in_each_frame(folder):
    def crowded(text):
        header = text.partition("\n")[0].split(",")
        cells = ({"stamp_ns": n, "id": 1000 + n, "x": 9, "y": 0} for n in range(3000))
        return text + "".join(",".join(str(c.get(k, "")) for k in header) + "\n" for c in cells)

    expected = with_table(folder)
    tracemalloc.start()
    with_table(folder)
    _, usual_bytes = tracemalloc.get_traced_memory()
    peaks_bytes = []
    for _ in range(2):  # One of the interpreter's own tables may happen to grow in a run.
        tracemalloc.clear_traces()
        found = with_table(folder, crowded)
        peaks_bytes.append(tracemalloc.get_traced_memory()[1])
    tracemalloc.stop()
    assert found == expected
    # A position and a box take 48 bytes.
    assert min(peaks_bytes) - usual_bytes < 3000 * found.frames * 12


def test_a_table_from_a_spreadsheet_gives_the_same_result(folder):
    def saved(text):
        header, *rows = text.replace(",", ";").replace(".", ",").splitlines()
        return "\r\n".join([header.upper(), *reversed(rows), ";;;"])

    assert with_table(folder, saved, "utf-16") == with_table(folder)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("stamp_ns,x,y\n1.7E+18,9,0\n1.7E+18,8,0\n", "line 2 .* rounded by a spreadsheet"),
        ("stamp_ns,id,x,y\n5,1,9,0\n5,1.0,8,0\n", "line 3 .* twice for one road user"),
        ("stamp_ns,x,y\n5,9,0\n", "on the camera's clock"),
        ("stamp_ns,x,y\n1700000005000000000,-30,40\n", "No track lies near"),
        ("stamp_ns,x,y\n", "no row"),
        ("time,x,y\n1,2,3\n", "no columns called stamp_ns"),
    ],
)
def test_a_bad_table_is_explained(folder, text, message):
    with pytest.raises(GazeFusionError, match=message):
        with_table(folder, lambda _: text)


def test_without_gaze_fused_equals_detector_alone(folder):
    errors = with_table(folder, topics={"gaze": "none"}).errors
    assert errors["all"].fused == errors["all"].detector
    assert errors["missed_by_detector"].samples >= 10
    assert errors["looked_at"].gaze is None


@pytest.mark.parametrize("imu", ["", "none"])
def test_the_targets_rtk_agrees_with_the_table(folder, imu):
    def positions_only(text):
        return text.replace("scored", "unused").replace("x1", "left")

    table = with_table(folder, positions_only, topics={"imu": imu})
    settings = Settings(topics={"imu": imu})
    rtk = against_target(folder / "bag", TARGET_TOPIC, (-0.8, 0), settings, lambda *_: None)
    assert astuple(rtk.errors["all"].fused)[0] == pytest.approx(
        table.errors["all"].fused.m, rel=0.1
    )


@pytest.mark.parametrize("ours", ["/ours/fix", "/ours/extended_fix"])
def test_a_gps_fix_counts_as_our_own_only_without_a_nav_sat_fix(tmp_path, ours):
    entries = {"/target": build.fix(1), "/ours/extended_fix": gps_fix(1, 0.0, 0.0)}
    entries.setdefault(ours, build.fix(1))
    bag = build.write_bag(tmp_path / "bag", entries.items())
    assert TargetRtk(bag, "/target", (0, 0)).other_topics == [ours]


def test_truth_is_interpolated_but_not_across_a_long_gap():
    known, wanted = np.array([0, 100, 1000]) * 10**6, np.array([-50, 50, 500, 1001, 1100]) * 10**6
    values = resample(known, np.array([[0.0], [2], [4]]), wanted)
    np.testing.assert_array_equal(values[:, 0], [np.nan, 1, np.nan, 4, np.nan])
