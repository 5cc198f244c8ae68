import csv
import gzip
import json

import msgpack
import numpy as np
import pytest

from benchmarks.fixtures.reference_data import DATA, needs_reference_data
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.eye_trackers.formats import read_recording
from gaze_fusion_ros.formats.eye_trackers.scene_camera import (
    find_scene_camera,
    gaze_angles,
    gaze_pixels,
    gaze_rays,
)
from gaze_fusion_ros.formats.video.reader import Video
from tests.formats.eye_trackers import files

WRITERS = [
    files.pupil_core,
    files.pupil_player,
    files.neon,
    files.neon_native,
    files.neon_player,
    files.tobii_glasses2,
    files.tobii_glasses3,
]
TRACKERS = DATA / "trackers"


def read(path, **options):
    return read_recording(path, min_confidence=0.6, **options)


def with_intrinsics(path):
    recording = read(path)
    return recording, find_scene_camera(recording).intrinsics


@pytest.mark.parametrize("write", WRITERS)
def test_every_format_gives_the_same_gaze_at_the_same_time(tmp_path, write):
    recording = read(write(tmp_path))
    camera = find_scene_camera(recording)

    rays = gaze_rays(recording, camera.intrinsics)
    expected = [[0.4, -0.225, 1], [np.nan] * 3, [0, 0, 1]]
    np.testing.assert_allclose(rays / rays[:, 2:], expected, atol=1e-6)
    assert "own calibration" in camera.source
    assert (recording.stamps_ns - recording.start_ns).tolist() == [0, 50_000_000, 100_000_000]
    assert recording.clips[0].stamps_ns.tolist() == recording.stamps_ns.tolist()
    assert (recording.start_ns + recording.to_unix_ns) // 1000 == files.UNIX_S * 10**6


def test_unix_nanoseconds_are_not_rounded(tmp_path):
    assert read(files.neon(tmp_path)).stamps_ns[0] == files.UNIX_S * 10**9 + 1


def test_a_download_is_found_inside_its_folders_unless_there_are_several(tmp_path):
    (tmp_path / "Timeseries Data/one").mkdir(parents=True)
    files.neon(tmp_path / "Timeseries Data/one")
    assert read(tmp_path).tracker == "Pupil Cloud"
    (tmp_path / "Timeseries Data/two").mkdir()
    files.neon(tmp_path / "Timeseries Data/two")
    with pytest.raises(GazeFusionError, match=r"several recordings .*one.*two"):
        read(tmp_path)


def test_segments_are_joined_by_time(tmp_path):
    for number in (2, 10):
        files.tobii_glasses2(tmp_path, number)
    recording = read(tmp_path)
    assert len(recording.stamps_ns) == 6
    assert [clip.stamps_ns[0] for clip in recording.clips] == [14 * 10**9, 70 * 10**9]


def test_one_badly_tracked_eye_does_not_break_up_the_others_gaze(tmp_path):
    samples = [(n / 240, 0.1 if n % 2 or 20 <= n < 40 else 0.9, 0.5, 0.5) for n in range(61)]
    recording = read(files.write_pldata(tmp_path / "gaze.pldata", samples))
    assert np.count_nonzero(np.diff(np.isnan(recording.gaze[:, 0]))) == 2


@pytest.mark.parametrize("x", [-3, 4000])
def test_a_diverged_eye_model_is_lost_gaze_and_no_look_aside(tmp_path, x):
    samples = [(0, 0.9, 1.2, 0.5), (1, 0.9, x, 0.5)]
    recording = read(files.write_pldata(tmp_path / "gaze.pldata", samples))
    np.testing.assert_array_equal(recording.gaze, [[1.2, 0.5], [np.nan, np.nan]])


def test_an_avi_with_reordered_frames_gives_them_all_at_their_own_times(tmp_path):
    frames = [np.full((48, 64, 3), 20 + 5 * n, np.uint8) for n in range(40)]
    video = Video(files.write_video(tmp_path / "road.avi", frames, codec="libx264"))
    greys = {number: image.mean() for number, image in video.frames((64, 48))}
    assert list(greys) == list(range(40))
    assert (np.diff(list(greys.values())) > 0).all()
    assert not video.losses


def test_a_scene_video_that_broke_off_says_how_to_get_the_gaze(tmp_path):
    video = files.tobii_glasses3(tmp_path) / "scenevideo.mp4"
    video.write_bytes(video.read_bytes()[:100])
    with pytest.raises(GazeFusionError, match=r"scenevideo\.mp4.*move the video away"):
        read(tmp_path)


def test_a_recording_cut_short_is_read_up_to_there(tmp_path):
    path = files.pupil_core(tmp_path) / "gaze.pldata"
    path.write_bytes(path.read_bytes()[:-5])
    recording = read(path)
    assert len(recording.stamps_ns) == 2
    assert "cut short" in recording.notes[0]

    path = files.tobii_glasses3(tmp_path) / "gazedata.gz"
    path.write_bytes(path.read_bytes()[:-8])
    assert "cut short" in read(path).notes[0]


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize("content", [b"", b"{}", bytes(range(256))])
def test_no_damaged_file_gives_a_traceback(tmp_path, write, content):
    folder = write(tmp_path)
    for path in [path for path in folder.rglob("*") if path.is_file()]:
        whole = path.read_bytes()
        path.write_bytes(content)
        try:
            read(folder)
        except GazeFusionError as error:
            assert str(tmp_path) in str(error)  # noqa: PT017
        path.write_bytes(whole)


def test_a_trimmed_video_is_refused_because_its_times_no_longer_fit(tmp_path):
    np.save(files.pupil_core(tmp_path) / "world_timestamps.npy", np.arange(30.0))
    with pytest.raises(
        GazeFusionError, match="has 3 frames, and the recording has the times of 30"
    ):
        read(tmp_path)


def test_a_missing_lens_is_the_users_or_else_the_nominal_one(tmp_path):
    (files.tobii_glasses3(tmp_path) / "recording.g3").unlink()
    recording = read(tmp_path)
    calibration = files.write_calibration(tmp_path / "scene.yaml", (640, 360), 500)

    assert find_scene_camera(recording, calibration).intrinsics.matrix[0, 0] == 250
    assert find_scene_camera(recording, fov_deg=90).intrinsics.matrix[0, 0] == pytest.approx(160)
    assert "nominal 95 degrees across of Tobii Glasses 3" in find_scene_camera(recording).source
    with pytest.raises(GazeFusionError, match="is 320x180, and its calibration is for 640x480"):
        find_scene_camera(recording, files.write_calibration(calibration, (640, 480)))


def vendor_rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


@needs_reference_data
def test_real_pupil_cloud_gaze_has_the_vendors_own_angles():
    recording, intrinsics = with_intrinsics(TRACKERS / "pupil-cloud")
    rows = vendor_rows(TRACKERS / "pupil-cloud/gaze.csv")
    vendor = np.array([[-float(r["azimuth [deg]"]), float(r["elevation [deg]"])] for r in rows])
    errors_deg = np.abs(np.degrees(gaze_angles(recording, intrinsics)) - vendor)

    assert np.isnan(errors_deg[:, 0]).tolist() == [bool(row["blink id"]) for row in rows]
    assert np.nanmax(errors_deg) < 0.01


@needs_reference_data
def test_real_pupil_player_gaze_lies_on_the_vendors_fixations():
    recording, intrinsics = with_intrinsics(TRACKERS / "pupil-player")
    pixels, times_s = gaze_pixels(recording, intrinsics), recording.stamps_ns / 1e9
    for row in vendor_rows(TRACKERS / "pupil-player/fixations.csv"):
        during = np.abs(times_s[:, None] - np.array(row["base_data"].split(), float)).min(1) < 1e-6
        vendor = float(row["norm_pos_x"]) * 1088, (1 - float(row["norm_pos_y"])) * 1080
        assert pixels[during].mean(axis=0) == pytest.approx(vendor, abs=1)


@needs_reference_data
def test_real_pupil_core_gaze_points_at_the_vendors_3d_point():
    with (TRACKERS / "pupil-core/binocular_only_gaze.pldata").open("rb") as file:
        data = [msgpack.unpackb(d, strict_map_key=False) for _, d in msgpack.Unpacker(file)]
    points = np.array([each["gaze_point_3d"] for each in data])
    # This gaze was mapped with Pupil's stand-in camera, not with the calibration beside it.
    vendor = 1000 * points[:, :2] / points[:, 2:] + [640, 360]
    np.testing.assert_allclose(gaze_pixels(*with_intrinsics(TRACKERS / "pupil-core")), vendor)


@needs_reference_data
def test_real_tobii_gaze_points_at_the_vendors_3d_point():
    recording, intrinsics = with_intrinsics(TRACKERS / "tobii-glasses2")
    with gzip.open(TRACKERS / "tobii-glasses2/segments/1/livedata.json.gz") as file:
        found = {each["ts"]: each["gp3"] for each in map(json.loads, file) if "gp3" in each}
    seen = ~np.isnan(recording.gaze[:, 0])
    points = np.array([found[ns // 1000] for ns in recording.stamps_ns[seen]]) * [-1, -1, 1]
    # The lens is the nominal one here, whose middle is 2 degrees from the true axis.
    cosines = (gaze_rays(recording, intrinsics)[seen] * points).sum(1) / np.linalg.norm(
        points, axis=1
    )
    assert np.degrees(np.arccos(np.median(cosines))) < 2


def _damaged(folder, write, name, change):
    file = write(folder) / name
    file.write_bytes(change(file.read_bytes()))
    return read_recording(folder, min_confidence=0.6)


@pytest.mark.parametrize("tail", [bytes(64), b"\xc1", b"\xdd\x7f\xff\xff\xff"])
def test_pldata_is_read_up_to_what_a_power_loss_left(tmp_path, tail):
    recording = _damaged(tmp_path, files.pupil_core, "gaze.pldata", lambda data: data + tail)
    assert len(recording.gaze) == len(files.TIMES_S)
    assert "read up to there" in recording.notes[0]


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("world_timestamps.npy", lambda data: data.replace(b"(3,)", b"(3, ")),
        (
            "world_timestamps.npy",
            lambda data: data.replace(b"(3,), }" + b" " * 11, b"(300000000000,), }"),
        ),
        ("info.player.json", lambda _: b"[" * 100_000),
    ],
)
def test_a_damaged_file_beside_the_gaze_is_an_error_message(tmp_path, name, change):
    with pytest.raises(GazeFusionError, match="is damaged"):
        _damaged(tmp_path, files.pupil_core, name, change)
