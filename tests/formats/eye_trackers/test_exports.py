"""Neon, Pro Lab and SMI, the trackers' own events, and what is found without being named."""

import gzip
import json
import tracemalloc
from collections import Counter

import msgpack
import numpy as np
import pytest

from benchmarks.fixtures.reference_data import DATA, needs_reference_data
from gaze_fusion_ros.cli.eye import events
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.eye_trackers.formats import read_in_parts, read_recording
from gaze_fusion_ros.formats.eye_trackers.scene_camera import find_scene_camera, gaze_rays
from tests.formats.eye_trackers import files

NAN = [np.nan, np.nan]
PRO_LAB = """\
Recording timestamp [μs]|Sensor|Event|Event value|Gaze point X [MCS px]|Gaze point Y [MCS px]|Gyro X
20000|Eye Tracker|||700|540|
21500|Gyroscope|||||0,25
30000||Task|merge, left|||
35000||SyncPortOutHigh|1|||
40000|Eye Tracker|||||
60000|Eye Tracker|||900|500|
"""
OLD_PRO_LAB = """\
Recording timestamp|Gaze point X|Gaze point Y|Gyro X|Event
20|700|540||
21|||0.25|
30||||Task merge, left
40||||
60|900|500||
"""
IDF = """\
## [iView]
## Format:|LEFT, RIGHT, RAW, DIAMETER, CR, POR, QUALITY, PLANE, MSG, FRAMECOUNTER, TRIGGER
## Calibration Area:|960|720
Time|Type|Trial|L POR X [px]|L POR Y [px]|R POR X [px]|R POR Y [px]|L Event Info
20000|SMP|1|690.00|540.00|710.00|540.00|Fixation
40000|SMP|1|11.00|12.00|13.00|14.00|Blink

60000|SMP|1|0.00|0.00|900.00|500.00|Saccade
30000|MSG|1|# Message: Task merge, left
"""
BEGAZE = """\
RecordingTime [ms]|Category Group|Category Binocular|Point of Regard Binocular X [px]|\
Point of Regard Binocular Y [px]|Annotation Name
19.0|Information|Separator|-|-|-
20.0|Eye|Visual Intake|700.0|540.0|-
30.0|Annotation|Annotation Instant|-|-|Task merge, left
40.0|Eye|Blink|11.0|12.0|-
60.0|Eye|Saccade|900.0|500.0|-
"""
DREYEVE = """\
frame_etg frame_gar X Y X_gar Y_gar event_type code loc
0 -0 700 540 NaN NaN Fixation 20000 Scene
1 1 11 12 NaN NaN Blink 40000 NA
1 1 900 500 NaN NaN Saccade 60000 NA
"""


def read(path, **options):
    return read_recording(path, min_confidence=0.6, **options)


def markers_of(recording):
    return [(each.name, (each.stamp_ns - recording.start_ns) / 1e9) for each in recording.markers]


@pytest.mark.parametrize("text", [PRO_LAB, OLD_PRO_LAB, IDF, BEGAZE, DREYEVE])
def test_a_vendors_table_needs_no_options_and_other_rows_are_no_loss(tmp_path, text):
    (tmp_path / "export.txt").write_text(text.replace("|", "\t"), "utf-8")
    recording = read(tmp_path)
    assert recording.stamps_ns.tolist() == [20_000_000, 40_000_000, 60_000_000]
    np.testing.assert_array_equal(recording.gaze, [[700, 540], NAN, [900, 500]])
    markers = [(each.name, each.stamp_ns) for each in recording.markers]
    assert markers == [("Task merge, left", 30_000_000)] * (text != DREYEVE)
    assert len(recording.notes) == 1


def test_microseconds_saved_in_a_windows_code_page_are_not_seconds(tmp_path):
    (tmp_path / "export.tsv").write_text(PRO_LAB.replace("μ", "\N{MICRO SIGN}"), "cp1252")
    assert read(tmp_path / "export.tsv").stamps_ns[0] == 20_000_000


def _two_fixations(rate_hz):
    times_s = np.arange(4 * rate_hz) / rate_hz
    return times_s, np.interp(times_s, [2, 2.04], [700, 1100]) + np.arange(len(times_s)) % 2


def made_up_pro_lab(folder):
    rows = ["Recording timestamp\tSensor\tGaze point X\tGaze point Y\tGyro X"]
    for time_s, x in zip(*_two_fixations(50), strict=True):
        rows.append(f"{time_s * 1e6:.0f}\tEye Tracker\t{x:.0f}\t540\t")
        rows.append(f"{time_s * 1e6 + 1500:.0f}\tGyroscope\t\t\t0.25")
    (folder / "export.tsv").write_text("\n".join(rows))
    return folder / "export.tsv"


def made_up_neon(folder):
    times_s, x = _two_fixations(200)
    gaze = np.column_stack([x, np.full(len(x), 600)]).astype("<f4")
    files.write_neon_stream(folder, "gaze ps1", 10**18 + (times_s * 1e9).astype(int), gaze)
    return folder


def real(name):
    return pytest.param(lambda _: DATA / "reports" / name, marks=needs_reference_data, id=name)


@pytest.mark.parametrize(
    "write",
    [made_up_pro_lab, made_up_neon, real("tobii-pro-lab/export.tsv"), real("neon-native")],
)
def test_two_fixations_and_a_saccade_come_out_with_no_options(tmp_path, capsys, write):
    events(write(tmp_path))
    kinds = [json.loads(line)["kind"] for line in capsys.readouterr().out.splitlines()]
    assert kinds == ["fixation", "saccade", "fixation"]


@needs_reference_data
def test_the_reported_neon_recordings_are_whole():
    assert len(read(DATA / "reports/neon-native/recording").stamps_ns) == 800
    exported = read(DATA / "reports/neon-player-export/export")
    assert len(exported.clips[0].stamps_ns) == 40
    assert find_scene_camera(exported).intrinsics.matrix[0].tolist() == [890, 0, 820]


@needs_reference_data
def test_a_real_smi_drive_is_lost_where_smi_says_blink():
    path = DATA / "driver-gaze/01.txt"
    kinds = Counter(line.split()[6] for line in path.read_text().splitlines()[1:])
    recording = read(path)
    assert np.ptp(recording.stamps_ns) / 1e9 == pytest.approx(300, abs=1)
    assert np.isnan(recording.gaze[:, 0]).sum() == kinds["Blink"]


def test_neons_files_read_as_the_vendors_library_reads_them(tmp_path):
    library = pytest.importorskip("pupil_labs.neon_recording")
    (files.neon_native(tmp_path) / "event.txt").write_text("überholen\n", "utf-8")
    np.array([files.UNIX_S * 10**9 + 7], "<i8").tofile(tmp_path / "event.time")
    np.uint8([255, 255]).tofile(tmp_path / "worn ps1.raw")
    np.uint8([0]).tofile(tmp_path / "worn ps2.raw")
    ours, theirs = read(tmp_path), library.open(tmp_path)

    times_ns, blinks = theirs.gaze.time, theirs.blinks
    is_lost = (theirs.worn.worn == 0) | (
        (blinks.start_time[0] <= times_ns) & (times_ns <= blinks.stop_time[0])
    )
    np.testing.assert_array_equal(ours.stamps_ns, times_ns)
    np.testing.assert_array_equal(ours.gaze, np.where(is_lost[:, None], np.nan, theirs.gaze.point))
    np.testing.assert_array_equal(ours.clips[0].stamps_ns, theirs.scene.time)
    np.testing.assert_array_equal(ours.intrinsics[0].matrix, theirs.calibration.scene_camera_matrix)
    assert [(m.name, m.stamp_ns) for m in ours.markers] == [
        (each.event, each.time) for each in theirs.events
    ]


def test_a_neon_part_that_was_cut_does_not_shift_the_next(tmp_path):
    path = files.neon_native(tmp_path) / "gaze ps1.raw"
    path.write_bytes(path.read_bytes()[:11])
    recording = read(tmp_path)
    assert (recording.stamps_ns - recording.start_ns).tolist() == [0, 100_000_000]
    assert recording.gaze[-1].tolist() == [800, 600]
    assert "cut short" in recording.notes[0]


def _packed(line):
    return gzip.compress(json.dumps(line).encode() + b"\n")


@pytest.mark.parametrize(
    ("write", "name", "content"),
    [
        (files.neon, "events.csv", b"timestamp [ns],name\n1700000000050000001,merge\n"),
        (files.pupil_player, "annotations.csv", b"index,timestamp,label\n1,-4.95,merge\n"),
        (
            files.pupil_core,
            "annotation.pldata",
            msgpack.packb(("annotation", msgpack.packb({"label": "merge", "timestamp": -4.95}))),
        ),
        (
            files.tobii_glasses2,
            "segments/1/livedata.json.gz",
            _packed({"ts": 7_050_000, "s": 0, "ets": 1, "type": "merge", "tag": ""}),
        ),
        (
            files.tobii_glasses3,
            "eventdata.gz",
            _packed({"type": "syncport", "timestamp": 0, "data": {"direction": "out"}})
            + _packed({"type": "event", "timestamp": 0.05, "data": {"tag": "merge"}}),
        ),
    ],
    ids=["cloud", "player", "core", "glasses2", "glasses3"],
)
def test_the_trackers_own_events_are_markers(tmp_path, write, name, content):
    folder = write(tmp_path)
    with (folder / name).open("ab") as file:
        file.write(content)
    assert markers_of(read(folder)) == [("merge", 0.05)]


@pytest.mark.parametrize(
    "write",
    [files.pupil_core, files.neon, files.neon_native, files.neon_player, files.tobii_glasses3],
)
def test_a_renamed_scene_video_is_found_and_the_road_video_beside_it_is_not(tmp_path, write):
    (video,) = write(tmp_path).glob("*.mp4")
    files.write_video(tmp_path / "0001.mp4", size=(256, 144))
    (tmp_path / "P01 road.mp4").write_bytes(video.read_bytes())
    renamed = video.rename(tmp_path / "P01 scene.mp4")
    assert [clip.video.path for clip in read(tmp_path).clips] == [renamed]

    (tmp_path / "copy.mp4").write_bytes(renamed.read_bytes())
    with pytest.raises(GazeFusionError, match=r"could each be the scene video.*--scene-video"):
        read(tmp_path)
    assert read(tmp_path, scene_video=renamed).clips[0].video.path == renamed


def test_the_video_that_a_table_names_starts_with_smis_first_sample(tmp_path):
    rows = "".join(f"{5000 + n}00000,SMP,100,50,1-2-recording.avi\n" for n in range(2))
    (tmp_path / "samples.txt").write_text(f"Time,Type,B POR X [px],B POR Y [px],Stimulus\n{rows}")
    files.write_video(tmp_path / "1-2-recording.avi")
    assert read(tmp_path).clips[0].stamps_ns[0] == 500 * 10**9


def test_a_file_with_angles_needs_no_nominal_lens(tmp_path, capsys):
    """The table is of a lens that is neither Neon's nor Pupil Invisible's."""
    plane = np.random.default_rng(0).uniform(-0.4, 0.4, (60, 2))
    pixels = plane * 500 * (1 - 0.1 * (plane**2).sum(axis=1, keepdims=True)) + [322, 236]
    angles = np.degrees(
        [np.arctan(plane[:, 0]), np.arctan2(-plane[:, 1], np.hypot(plane[:, 0], 1))]
    )
    rows = [f"{n}000000,{x},{y},{a},{e}" for n, (x, y, a, e) in enumerate(np.c_[pixels, angles.T])]
    header = "timestamp [ns],gaze x [px],gaze y [px],azimuth [deg],elevation [deg]"
    (tmp_path / "gaze.csv").write_text("\n".join([header, *rows]))

    recording = read(tmp_path)
    rays = gaze_rays(recording, find_scene_camera(recording).intrinsics)
    np.testing.assert_allclose(rays[:, :2] / rays[:, 2:], plane, atol=1e-4)
    events(tmp_path)
    assert not capsys.readouterr().err


def test_a_scene_video_under_gaze_in_degrees_needs_its_lens(tmp_path):
    (tmp_path / "gaze.csv").write_text("time_s,azimuth_deg,elevation_deg\n0,1,2\n0.1,1,2\n")
    recording = read(tmp_path, scene_video=files.write_video(tmp_path / "scene.mp4"))
    with pytest.raises(GazeFusionError, match="--scene-fov"):
        find_scene_camera(recording)
    assert find_scene_camera(recording, fov_deg=90).intrinsics.matrix[0, 0] == pytest.approx(160)


@needs_reference_data
def test_the_lens_that_real_angles_imply_is_the_vendors(tmp_path):
    (tmp_path / "gaze.csv").symlink_to(DATA / "trackers/pupil-cloud/gaze.csv")
    implied = find_scene_camera(read(tmp_path)).intrinsics
    (stated,) = read(DATA / "trackers/pupil-cloud").intrinsics
    np.testing.assert_allclose(implied.matrix, stated.matrix, rtol=0.01)


def test_a_table_of_many_parts_comes_out_in_order_however_it_is_sorted(tmp_path):
    """Only the first rows show that the commas are decimal marks."""
    order = np.random.default_rng(0).permutation(5000)
    rows = [f"{5 * n};{'0' if n % 9 == 1 else '100,125'};{n + 1}\n" for n in order]
    (tmp_path / "gaze.csv").write_text("time;x;y\n-5;1000,5;0\n" + "".join(rows))
    recording = read(tmp_path)
    assert recording.stamps_ns.tolist() == list(range(-5 * 10**6, 25 * 10**9, 5 * 10**6))
    assert recording.gaze[:, 1].tolist() == list(range(5001))
    assert set(recording.gaze[1:, 0]) == {0, 100.125}


def test_reading_in_parts_takes_no_more_memory_for_a_longer_recording(tmp_path):
    def peak_bytes(count):
        stamps_ns = 10**18 + 5 * 10**6 * np.arange(count)
        files.write_neon_stream(tmp_path, "gaze ps1", stamps_ns, np.ones((count, 2), "<f4"))
        tracemalloc.start()
        assert sum(len(part.gaze) for part in read_in_parts(tmp_path, min_confidence=0)) == count
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak

    assert peak_bytes(400_000) < 1.2 * peak_bytes(40_000)
