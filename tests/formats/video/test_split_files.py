import shutil

import numpy as np
import pytest

from benchmarks.fixtures.reference_data import DATA, needs_reference_data
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.drive_files import DriveFiles, drives_of
from gaze_fusion_ros.formats.video.reader import Video
from tests.formats.eye_trackers.files import write_video
from tests.formats.video.test_road_camera import opened, times_ms, write_clip
from tests.importing import ride

REPORTS = DATA / "reports"


@pytest.fixture(scope="module")
def street():
    return [frame[::2, ::2].copy() for frame in ride.street(np.arange(50) / 10)]


def numbers(images, street):
    shown = np.array(street, np.int16)[:, ::4, ::4]
    return [abs(shown - i.decode(1)[::4, ::4]).sum(axis=(1, 2, 3)).argmin() for i in images]


@pytest.mark.parametrize("overlap", [0, 1, 7])
def test_consecutive_files_are_one_drive_without_the_frames_that_repeat(tmp_path, street, overlap):
    first = write_video(tmp_path / "REC9.mp4", street[:20], 10)
    second = write_video(tmp_path / "REC10.mp4", street[20 - overlap : 40], 10)
    assert drives_of([second, first]) == [DriveFiles((first, second))]
    drive, images = opened(DriveFiles((first, second)))
    assert times_ms(images) == list(range(0, 4000, 100))
    assert numbers(images, street) == list(range(40))
    assert (drive.frames, drive.losses) == (40, [])


def test_a_second_that_the_camera_lost_between_files_stays_a_gap(tmp_path):
    slow = [frame[::2, ::2].copy() for frame in ride.street(np.arange(50) / 10, speed_mps=0.2)]
    first = write_video(tmp_path / "2024_0501_101500_F.mp4", slow[:20], 10)
    second = write_video(tmp_path / "2024_0501_101503_F.mp4", slow[30:], 10)
    (files,) = drives_of([first, second])
    assert times_ms(opened(files)[1])[19:21] == [1900, 3000]


def test_other_stretches_copies_other_days_and_broken_files_stay_drives_of_their_own(
    tmp_path, street
):
    write_video(tmp_path / "clip1.mp4", street[:20], 10)
    shutil.copy(write_video(tmp_path / "clip2.mp4", street[30:], 10), tmp_path / "clip3.mp4")
    (tmp_path / "clip4.mp4").write_bytes(b"no video")
    write_video(tmp_path / "20240501_101500.mp4", street[:20], 10)
    write_video(tmp_path / "20240502_101502.mp4", street[20:], 10)
    assert len(drives_of(tmp_path.iterdir())) == 6
    with pytest.raises(GazeFusionError, match=r"begins \+86[34]\d\d s from the end"):
        opened(DriveFiles(tuple(sorted(tmp_path.glob("2024*")))))
    drive, _ = opened(DriveFiles((tmp_path / "clip1.mp4", tmp_path / "clip2.mp4")))
    assert "do not show that clip2.mp4 goes on" in drive.assumptions[-1]


@pytest.mark.parametrize(
    ("name", "codec"), [("ts", "libx264"), ("avi", "libx264"), ("mp4", "mpeg4")]
)
def test_a_cut_across_files_has_the_frames_and_stamps_of_the_whole(tmp_path, street, name, codec):
    road = tuple(
        write_video(tmp_path / f"{n}.{name}", street[n : n + 25], 10, codec=codec) for n in (0, 25)
    )
    whole = opened(DriveFiles(road))[1]
    drive, images = opened(DriveFiles(road, start_s=2.1, end_s=3))
    assert numbers(images, street) == list(range(21, 30))
    assert [i.stamp_ns for i in images] == [i.stamp_ns for i in whole[21:30]]
    assert (drive.start_s, drive.frames, drive.losses) == (2.1, 9, [])


def test_what_lies_before_the_cut_is_not_decoded(tmp_path, street):
    path = write_video(tmp_path / "a.mp4", street, 10)
    data = bytearray(path.read_bytes())
    data[len(data) // 10 : len(data) // 4] = bytes(len(data) // 4 - len(data) // 10)
    path.write_bytes(data)
    assert opened(path)[0].losses
    drive, images = opened(DriveFiles((path,), start_s=4))
    assert (numbers(images, street), drive.losses) == (list(range(40, 50)), [])


def test_a_cut_beyond_the_end_says_how_long_the_drive_is(tmp_path):
    with pytest.raises(GazeFusionError, match=r"from 0 to 0\.90 s"):
        opened(DriveFiles((write_clip(tmp_path / "a.mp4"),), start_s=60))


@needs_reference_data
@pytest.mark.parametrize("pattern", ["part?.ts", "joined.ts"])
def test_the_reported_split_files_give_40_frames_either_way(pattern):
    (files,) = drives_of((REPORTS / "dashcam-split-files").glob(pattern))
    drive, images = opened(files)
    assert (times_ms(images), drive.losses) == (list(range(0, 4000, 100)), [])


@needs_reference_data
def test_the_reported_upside_down_video_gives_the_upright_pictures():
    videos = (Video(REPORTS / "video-rotation" / name) for name in ("road.mp4", "turned-180.mp4"))
    upright, turned = (np.array([i for _, i in each.frames((160, 90))], int) for each in videos)
    assert abs(upright - turned).mean() < 3 < abs(upright - turned[:, ::-1, ::-1]).mean()


@needs_reference_data
def test_real_clips_with_consecutive_numbers_stay_apart():
    assert len(drives_of((DATA / "clips/ordinary").glob("dad-[123].mp4"))) == 3
