from datetime import timedelta

import numpy as np
import pytest

from benchmarks.fixtures.reference_data import DATA, needs_reference_data
from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.adapters.joining.seen_motion import MotionMatch
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.drive_files import DriveFiles
from gaze_fusion_ros.formats.tracks.track import Track
from gaze_fusion_ros.samples import GnssFix
from tests.formats.eye_trackers.files import write_video
from tests.formats.tracks.test_formats import NORTH_DEG, START, gpx
from tests.importing import ride

PLAIN = [np.zeros((32, 32, 3), np.uint8)] * 20


def offset_s(road, track, **options):
    with Drive(DriveFiles((road,), track=track, **options), Settings()) as drive:
        return drive.joined.track.offset_s


def northwards(path, seconds):
    path.write_text(gpx([(START + timedelta(seconds=n), 48 + n * NORTH_DEG) for n in seconds]))
    return path


def dated(path, after_s, frames=PLAIN):
    created = f"{START + timedelta(seconds=after_s):%FT%T}.000000Z"
    return write_video(path, frames, 4, created=created)


def speeds_mps(times_s, seed):
    return 12 + ride.shaking(times_s, seed, 3, 3)[:, 0]


def match(speeds, logged_s, seed):
    nowhere = np.full(len(logged_s), np.nan)
    track = Track(logged_s * 10**9, nowhere, nowhere, speeds_mps(logged_s, seed), is_dated=False)
    noise = np.random.default_rng(0).normal(size=len(speeds))
    return MotionMatch(np.array([1.4 * speeds + noise, speeds * np.nan]), track)


def test_speed_alone_aligns_a_track_though_the_cameras_scale_is_off():
    seen = speeds_mps(np.arange(30.4, 70, 0.1), seed=0)
    assert match(seen, np.arange(100), seed=0).sure_offset_s() == pytest.approx(-30.4, abs=0.15)


def test_neither_another_drive_nor_a_steady_speed_gives_a_sure_offset():
    seen = speeds_mps(np.arange(30.4, 70, 0.1), seed=0)
    assert {match(seen, np.arange(100), seed).sure_offset_s() for seed in range(1, 12)} == {None}
    assert match(np.full(400, 12.0), np.arange(100), seed=0).sure_offset_s() is None


@pytest.mark.parametrize("zone_h", [0, 2, -5, 5.5])
def test_the_date_aligns_a_track_though_the_camera_calls_its_local_time_utc(tmp_path, zone_h):
    road = dated(tmp_path / "a.mp4", 3600 * zone_h + 7)
    assert offset_s(road, northwards(tmp_path / "a.gpx", range(20))) == -7


@pytest.mark.parametrize(
    ("after_s", "seconds", "cause"),
    [
        (600, range(20), "different times"),
        (7, [*range(20), *range(7200, 7220)], "several time zones"),
        (None, range(20), "has no date"),
    ],
)
def test_a_track_that_cannot_be_aligned_is_refused_until_its_offset_is_given(
    tmp_path, after_s, seconds, cause
):
    path, track = tmp_path / "a.mp4", northwards(tmp_path / "a.gpx", seconds)
    road = dated(path, after_s) if after_s else write_video(path, PLAIN, 4)
    with pytest.raises(GazeFusionError, match=f"{cause}.*--track-offset"):
        offset_s(road, track)
    assert offset_s(road, track, track_offset_s=-3) == -3
    with pytest.raises(GazeFusionError, match="do not overlap"):
        offset_s(road, track, track_offset_s=9)


def test_a_date_is_not_believed_where_the_camera_stands_and_the_track_moves(tmp_path):
    random = np.random.default_rng(0)
    still = [
        ride.texture(0, ride.SIZE) // 2 + random.integers(0, 3, (180, 320, 1), np.uint8)
        for _ in PLAIN
    ]
    with pytest.raises(GazeFusionError, match="camera sees another motion"):
        offset_s(dated(tmp_path / "a.mp4", 7, still), northwards(tmp_path / "a.gpx", range(20)))


@needs_reference_data
def test_a_real_drives_turns_align_a_log_at_1_hz_whose_clock_is_a_minute_off(tmp_path):
    bag = DATA / "drives/town/bag"
    with Drive(bag, Settings()) as drive:
        fixes = [each for each in drive if isinstance(each, GnssFix)]
    rows = (f"{f.stamp_ns + 60 * 10**9},{f.latitude_deg},{f.longitude_deg}" for f in fixes[12::10])
    (tmp_path / "log.csv").write_text("\n".join(["time_ns,lat,lon", *rows]))
    true_s = (fixes[12].stamp_ns - fixes[0].stamp_ns) / 1e9
    assert offset_s(bag, tmp_path / "log.csv") == pytest.approx(true_s, abs=0.2)


def test_the_gazes_offset_is_not_passed_over_where_the_tracks_was_meant(tmp_path):
    with pytest.raises(GazeFusionError, match=r"--offset is for an eye tracker.*--track-offset"):
        offset_s(
            dated(tmp_path / "a.mp4", 7), northwards(tmp_path / "a.gpx", range(20)), offset_s=2
        )


def test_a_log_whose_points_are_too_far_apart_is_not_said_to_give_the_speed(tmp_path):
    road, track = dated(tmp_path / "a.mp4", 7), northwards(tmp_path / "a.gpx", (0, 10, 20))
    with Drive(DriveFiles((road,), track=track), Settings()) as drive:
        assert "gives the speed for 0.0 s" in drive.assumptions[-1]


def test_a_log_of_several_days_is_aligned_by_its_dates_alone(tmp_path):
    track = northwards(tmp_path / "a.gpx", [*range(-300_000, 20 - 300_000), *range(20)])
    with pytest.raises(GazeFusionError, match="over 48 hours is not searched"):
        offset_s(write_video(tmp_path / "undated.mp4", PLAIN), track)
    assert offset_s(dated(tmp_path / "a.mp4", 7), track, wall_clock=True) == -300_000 - 7
