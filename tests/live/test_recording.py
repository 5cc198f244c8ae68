import errno
import io
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from mcap.reader import make_reader

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.networks import write_small_model, write_sparse_model
from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.adapters.replay import replay
from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.detection.agreement import drawn_street
from gaze_fusion_ros.detection.plan import Size
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.bags.bag import Bag
from gaze_fusion_ros.formats.ros.outputs import ROAD_USERS, WARNINGS
from gaze_fusion_ros.learning.calibration import calibrate
from gaze_fusion_ros.live import recorder
from gaze_fusion_ros.live.health import Health
from gaze_fusion_ros.live.recorder import Recorder
from gaze_fusion_ros.live.subscriptions import TopicChoice
from tests.cli.command import json_lines
from tests.glasses_bags import at_the_marker, on_the_road
from tests.live.bench import STORE, drive, until, working

FULL = Path("/dev/full")
CALIBRATION = """
image_width: 640
image_height: 360
camera_matrix: {data: [520, 0, 320, 0, 520, 180, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {data: [-0.2, 0.03, 0, 0, 0]}
projection_matrix: {data: [500, 0, 320, 0, 0, 500, 180, 0, 0, 0, 1, 0]}
"""


def record(folder, entries, frames_per_result=1, **values):
    with working({"recording.folder": str(folder), **values}) as (worker, serialiser):
        drive(worker, serialiser, entries, frames_per_result)
    return worker, serialiser.sent


def recording_report(worker):
    return Health(Settings(), TopicChoice(Settings())).check(worker.status, 0)[-1]


def outcome(sent):
    """Return the warnings and the places, to the micrometre."""
    return [
        (
            warnings.header.stamp.sec * 10**9 + warnings.header.stamp.nanosec,
            warnings.mode,
            [(w.road_user_id, w.level, round(w.ttc_s, 6), w.reason) for w in warnings.warnings],
            [(user.id, user.position_m.round(6).tolist()) for user in users.road_users],
        )
        for warnings, users in zip(sent[WARNINGS], sent[ROAD_USERS], strict=True)
    ]


def replayed(bag, out):
    summary = replay(bag, out)
    with next(out.glob("results_bag/*.mcap")).open("rb") as file:
        sent = {WARNINGS: [], ROAD_USERS: []}
        for schema, channel, message in make_reader(file).iter_messages(list(sent)):
            sent[channel.topic].append(STORE.deserialize_cdr(message.data, schema.name))
    return summary, outcome(sent)


@pytest.mark.parametrize(
    ("mode", "levels"), [("gaze-aware", {2}), ("gaze-blind", {1, 2}), ("shadow", {2})]
)
def test_a_drive_with_dropped_frames_replays_as_it_was_driven(tmp_path, mode, levels):
    values = {"warnings.mode": mode, "vehicle.front_m": 5.0}
    worker, sent = record(tmp_path / "drives", build.approach(looks_at_it=True), 2, **values)
    assert {r: each.dropped for r, each in worker.status.losses.items() if each.dropped} == {
        "camera": 22
    }
    assert {w.level for message in sent[WARNINGS] for w in message.warnings} == levels
    assert replayed(tmp_path / "drives", tmp_path / "out")[1] == outcome(sent)


def test_a_recording_keeps_the_turn_signal_and_the_steering(tmp_path):
    signal, wheels = (
        STORE.types[f"autoware_vehicle_msgs/msg/{name}Report"]
        for name in ("TurnIndicators", "Steering")
    )
    entries = []
    for topic, message in build.approach()[:40]:
        entries.append((topic, message))
        if topic == "/odometry":
            stamp = message.header.stamp
            entries += [("/signal", signal(stamp, 3)), ("/wheels", wheels(stamp, 0.0))]
    record(tmp_path, entries)
    with Drive(tmp_path, Settings()) as recorded:
        assert (recorded.topics["turn_signal"], recorded.topics["steering"]) == (
            "/signal",
            "/wheels",
        )
        assert list(Run(recorded.settings).results(recorded))[-1].ego.turn_signal == -1


def test_a_transform_that_came_late_is_as_late_in_the_replay(tmp_path):
    entries = [
        (topic, replace(message, child_frame_id="ins") if topic == "/odometry" else message)
        for topic, message in build.approach()
    ]
    askew = build.transform("base_link", "ins", rpy_deg=(0, 0, 3))
    entries.insert(200, ("/tf_static", build.tf_static(askew)))
    _, sent = record(tmp_path / "drives", entries)
    assert replayed(tmp_path / "drives", tmp_path / "out")[1] == outcome(sent)


@pytest.mark.parametrize("camera", ["/camera/boxes", "/camera/boxes_rect"])
def test_a_replay_needs_neither_the_calibration_file_nor_topics_that_never_came(tmp_path, camera):
    (file := tmp_path / "camera.yaml").write_text(CALIBRATION)
    names = {"/camera/detections": camera}
    entries = [(names.get(topic, topic), message) for topic, message in build.approach()[2:]]
    values = {"camera.calibration_file": str(file), "camera.height_m": 1.5, "topics.fix": "/rtk"}
    _, sent = record(tmp_path / "drives", entries, **values, **{"recording.images": False})
    file.unlink()
    assert replayed(tmp_path / "drives", tmp_path / "out")[1] == outcome(sent)


def test_images_replay_without_the_model_unless_another_detector_is_asked_for(tmp_path):
    model, picture = write_small_model(tmp_path), drawn_street(Size(build.WIDTH, build.HEIGHT))
    images = [
        ("/camera/image/compressed", build.compressed_image(n / 10, picture)) for n in range(6)
    ]
    worker, sent = record(
        tmp_path / "drives", build.rig() + images, **{"detector.model": str(model)}
    )
    model.unlink()
    summary, results = replayed(tmp_path / "drives", tmp_path / "out")
    assert results == outcome(sent)
    assert summary.backend is None
    assert summary.recorded.detector["model_sha256"] == worker.status.detector.model_sha256
    for given, needs_detector in (str(model), False), ("yolov4", True):
        with Drive(tmp_path / "drives", settings_from({"detector.model": given})) as again:
            assert again.needs_detector == needs_detector


def with_glasses(folder, entries, **values):
    record(
        folder / "drives", entries, **{"detector.model": str(write_sparse_model(folder))}, **values
    )
    return folder / "drives"


def test_the_scene_cameras_lens_is_not_taken_for_the_roads_in_a_drive_without_images(tmp_path):
    entries = on_the_road("direction", 0.3)
    topic, info = entries[2]
    entries[2] = topic, replace(info, k=info.k * [2, 1, 1, 1, 2, 1, 1, 1, 1])
    with Drive(with_glasses(tmp_path, entries, **{"recording.images": False}), Settings()) as again:
        assert again.camera.lens.matrix[0, 0] == build.FOCAL_PX


def test_a_fixed_map_that_is_asked_for_replaces_the_recorded_looks(tmp_path):
    drives = with_glasses(tmp_path, on_the_road("pixels", 0.3))
    replay(drives, tmp_path / "out", settings_from({"gaze.fixed_map": "0, 0, 0.01"}))
    assert max(json_lines((tmp_path / "out/frames.jsonl").read_text())[-1]["gaze"]["pixel"]) < 7


def test_a_recording_calibrates_and_a_calibration_written_over_is_not_used_unasked(tmp_path):
    entries = build.rig()
    for topic, message in at_the_marker("direction"):
        entries += [(topic, message)]
        if topic.endswith("scene/image"):
            entries += [("/camera/detections", build.detections(len(entries) / 30, []))]
    record(tmp_path / "marker", entries)
    calibration = calibrate(tmp_path / "marker", Settings(), "P01").calibration
    (file := tmp_path / "a.json").write_text(calibration.model_dump_json())
    chosen, anew = {"gaze.calibration_file": str(file)}, {"detector.model": "yolov4"}
    drives = with_glasses(tmp_path, on_the_road("direction", 0.3), **chosen)
    file.write_text(calibration.model_copy(update={"driver": "P02"}).model_dump_json())
    with pytest.raises(GazeFusionError, match=r"calibrated for P01.*no longer holds"):
        Drive(drives, settings_from(anew))
    with Drive(drives, settings_from(anew | chosen)) as again:
        assert again.needs_detector


def test_the_calibrations_checksum_follows_the_mounting(tmp_path):
    checksums = []
    for n, height_m in enumerate((1.5, 1.5, 1.51)):
        record(tmp_path / str(n), build.approach()[:5], **{"camera.height_m": height_m})
        with Drive(tmp_path / str(n), settings_from({})) as again:
            checksums.append(again.record.calibration_sha256)
    assert checksums[0] == checksums[1] != checksums[2]


def test_a_power_cut_keeps_what_was_driven_before_it(tmp_path):
    with working({"recording.folder": str(tmp_path / "drives")}) as (worker, serialiser):
        drive(worker, serialiser, build.approach())

        def is_on_disk():
            if not worker.status.recording.path.stat().st_size:
                return False
            with Bag(shutil.copyfile(worker.status.recording.path, tmp_path / "cut.mcap")) as bag:
                return WARNINGS in bag.topics and bag.topics[WARNINGS].messages == 44

        until(is_on_disk)
    summary, results = replayed(tmp_path / "cut.mcap", tmp_path / "out")
    assert results == outcome(serialiser.sent)
    assert "cut short" in summary.losses[0]


def test_a_recording_never_replaces_an_earlier_one(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder.time, "strftime", lambda _: "drive-19700101-000000")
    recorders = [Recorder(tmp_path) for _ in range(3)]
    for each in recorders:
        each.close()
    assert len({each.path for each in recorders}) == len(list(tmp_path.iterdir())) == 3


def test_a_full_disk_ends_the_recording_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "_new_file", lambda folder: (folder, FULL.open("wb")))
    with working({"recording.folder": str(tmp_path)}) as (worker, serialiser):
        until(lambda: worker.status.recording.failure)
        drive(worker, serialiser, build.approach())
    assert worker.status.recording.failure == "No space left on device"
    assert len(serialiser.sent[WARNINGS]) == 44
    report = recording_report(worker)
    assert report.level == "ERROR"
    assert "restart the node" in report.message


@pytest.mark.parametrize("room_bytes", [60_001, 150_003])
def test_what_was_recorded_before_the_disk_filled_replays(tmp_path, monkeypatch, room_bytes):
    class Filling(io.FileIO):
        def write(self, data):
            if self.tell() == room_bytes:
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(data[: room_bytes - self.tell()])

    path = tmp_path / "drive.mcap"
    monkeypatch.setattr(
        recorder, "_new_file", lambda _: (path, io.BufferedWriter(Filling(path, "w")))
    )
    worker, sent = record(tmp_path, build.approach())
    assert recording_report(worker).level == "ERROR"
    assert len(sent[WARNINGS]) == 44
    summary, results = replayed(path, tmp_path / "out")
    assert 0 < len(results) < 44
    assert results == outcome(sent)[: len(results)]
    assert "cut short" in summary.losses[0]


def test_images_leave_the_last_of_the_disk_to_what_a_replay_needs(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=200 * 2**20)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    worker, sent = record(tmp_path / "drives", build.approach())
    with Bag(tmp_path / "drives") as bag:
        assert "/camera/detections" not in bag.topics
    report = recording_report(worker)
    assert report.level == "WARN"
    assert "nearly full" in report.message
    assert replayed(tmp_path / "drives", tmp_path / "out")[1] == outcome(sent)
