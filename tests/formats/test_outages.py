import json
import math

import pytest

from benchmarks.fixtures import bag_builder as build
from gaze_fusion_ros.adapters.fleet.table import figures
from gaze_fusion_ros.adapters.replay import replay
from gaze_fusion_ros.formats.outages import Silences, total_s
from gaze_fusion_ros.formats.summary import Summary
from gaze_fusion_ros.samples import GazePoint
from tests.live.bench import drive, working


def replayed(tmp_path, *, blind=(0, 0), **out):
    """Replay 10 s of a drive, in which each named topic is out from one time to another."""
    entries = build.rig()
    for tick in range(200):
        time_s = tick / 20
        x = math.nan if blind[0] < time_s < blind[1] else 100.0
        messages = {"gaze": build.gaze(time_s, x, 100), "twist": build.twist(time_s, (5, 0, 0))}
        if tick % 20 == 0:
            messages["fix"] = build.fix(time_s, 49 + 5 * time_s / 111_200, variance=4.0)
        if tick % 2 == 0:
            messages["camera"] = build.detections(time_s)
        for name, message in messages.items():
            since_s, until_s = out.get(name, (0, 0))
            if not since_s < time_s < until_s:
                entries.append((f"/{name}", message))
    return replay(build.write_bag(tmp_path / "bag", entries), tmp_path / "out")


def spans(outages):
    return [(o.input, o.cause, round(o.start_s, 1), round(o.length_s, 1)) for o in outages]


def test_a_blink_and_a_slow_receiver_are_no_outage(tmp_path):
    summary = replayed(tmp_path, blind=(2, 2.4))
    assert (summary.outages, summary.losses, summary.advice) == ([], [], [])
    assert (figures([summary]).camera_coverage, figures([summary]).outages) == (1, 0)


@pytest.mark.parametrize(
    ("role", "out", "start_s", "length_s", "words"),
    [
        ("camera", (3.5, 6), 3.5, 2.5, "for 2.5 s from 3.5 s"),
        ("camera", (-1, 3), -3, 3, "for 3.0 s before the first frame"),
        ("camera", (7, 99), 7, 2.95, "from 7.0 s"),
        ("gaze", (2, 4), 2, 2, "for 2.0 s from 2.0 s"),
        ("twist", (-1, 4), 0, 4, "for 4.0 s from 0.0 s"),
        ("fix", (2, 6), 2, 4, "for 4.0 s from 2.0 s"),
    ],
)
def test_a_silent_topic_is_stated_once(tmp_path, role, out, start_s, length_s, words):
    summary = replayed(tmp_path, **{role: out})
    ((outage,), (sentence,)) = summary.outages, summary.losses
    assert (outage.input, outage.cause) == (role, "silent")
    assert (outage.start_s, outage.length_s) == pytest.approx((start_s, length_s), abs=0.06)
    assert f"/{role}" in sentence
    assert words in sentence
    row = figures([summary])
    assert (row.outages, row.outage_s) == (1, pytest.approx(outage.length_s))
    coverage = 1 - length_s / 10 if role == "camera" else 1
    assert row.camera_coverage == pytest.approx(coverage, abs=0.01)


@pytest.mark.parametrize(("camera_hz", "silent_s"), [(0.5, 10), (1, 10), (2.5, 0)])
def test_a_camera_too_slow_to_warn_with_is_out_between_its_frames(camera_hz, silent_s):
    silences = Silences()
    for tick in range(round(10 * camera_hz) + 1):
        now_ns = build.stamp_ns(tick / camera_hz)
        silences.add(GazePoint(now_ns, None), "camera", now_ns)
    assert total_s(silences.outages(["camera"])) == pytest.approx(silent_s)


def test_a_tracker_that_has_lost_the_eye_for_long_is_stated(tmp_path):
    summary = replayed(tmp_path, blind=(2, 6))
    ((name, cause, start_s, length_s),) = spans(summary.outages)
    assert (name, cause) == ("gaze", "lost")
    assert (start_s, length_s) == pytest.approx((2.5, 3.5), abs=0.15)
    assert summary.advice[0].startswith("Gaze was lost for 3.")


@pytest.mark.parametrize("step_s", [5, -5, 1e5])
def test_a_clock_that_steps_is_no_outage(step_s):
    silences = Silences()
    for tick in range(100):
        now_ns = build.stamp_ns(tick / 10)
        silences.add(GazePoint(now_ns, None), "camera", now_ns)
        silences.add(GazePoint(now_ns + round(step_s * 1e9) * (tick > 50), None), "gaze", now_ns)
    assert silences.outages(["camera", "gaze"]) == []


def test_the_node_s_start_up_is_no_outage_in_its_recording(tmp_path):
    early = [("/gaze", build.gaze(tick / 50 - 3, 100, 100)) for tick in range(150)]
    with working({"recording.folder": str(tmp_path / "drives")}) as (worker, wire):
        drive(worker, wire, early + build.approach())
    assert replay(next((tmp_path / "drives").iterdir()), tmp_path / "out").outages == []


def test_the_ego_motion_is_in_each_line_and_in_the_summary(tmp_path):
    summary = replayed(tmp_path)
    last = json.loads((tmp_path / "out/frames.jsonl").read_text().splitlines()[-1])
    assert last["status"] == {"gaze": "ok", "ego": "ok", "camera": "ok", "sources": {}}
    expected = {"speed_mps": 5, "yaw_rate_rps": 0, "source": "twist"}
    assert last["ego"] == pytest.approx(expected, abs=0.1)
    assert summary.ego.mean_speed_mps == pytest.approx(5, abs=0.2)


def test_a_summary_from_before_the_camera_check_opens_and_is_not_called_clean(tmp_path):
    stored = replayed(tmp_path).model_dump(exclude={"ego", "outages"})
    del stored["status"]["camera"]
    row = figures([Summary.model_validate(stored)])
    assert (row.frames, row.camera_coverage, row.outages) == (100, None, None)
