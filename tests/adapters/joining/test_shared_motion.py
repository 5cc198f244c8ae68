import cv2
import numpy as np
import pytest

from benchmarks.fixtures.reference_data import DATA, needs_reference_data
from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.adapters.joining.shared_motion import Footage, align
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.formats.video.reader import Video
from gaze_fusion_ros.samples import CameraImage
from tests.importing import ride

SHIFT_NS = 7_003_000_000


def footage(times_s, frames, focal_px, shift_ns=0):
    stamps_ns = np.rint(times_s * 1e9).astype(np.int64) - shift_ns
    intrinsics = ride.pinhole(frames[0].shape[1::-1], focal_px)
    return Footage(intrinsics, stamps_ns, lambda: zip(stamps_ns.tolist(), frames, strict=True))


def from_glasses(times_s, frames, focal_px, size=ride.SIZE):
    """The scene lens is taken for 5% longer than it is, as a nominal one may be."""
    seen = list(ride.through_glasses(frames, times_s, focal_px, seed=1, size=size))
    return footage(times_s, seen, 1.05 * ride.SCENE_FOCAL_SHARE * size[0], SHIFT_NS)


def aligned(road_s, scene_s, scene_seed=0, speed_mps=6.0):
    road_s, scene_s = np.arange(*road_s, 1 / 10), np.arange(*scene_s, 1 / 12)
    road = footage(road_s, ride.street(road_s, 0, speed_mps), ride.FOCAL_PX)
    passing = ride.street(scene_s, scene_seed, speed_mps)
    return align(road, from_glasses(scene_s, passing, ride.FOCAL_PX))


@pytest.mark.parametrize(("road_s", "scene_s"), [((0, 5), (1.53, 6)), ((2, 5), (0.03, 6))])
def test_the_offset_is_found_between_frames_while_the_head_turns(road_s, scene_s):
    found = aligned(road_s, scene_s)
    assert found.is_sure
    assert found.shift_ns == pytest.approx(SHIFT_NS, abs=50e6)


@pytest.mark.parametrize(
    "case",
    [
        {"scene_s": (3.2, 6)},
        {"scene_s": (0, 3), "scene_seed": 5},
        {"scene_s": (0, 3), "speed_mps": 0},
    ],
    ids=["just after the road", "another street", "at a standstill"],
)
def test_no_offset_is_sure_without_shared_motion(case):
    found = aligned((0, 3), **case)
    assert not (found and found.is_sure)


def highway():
    video = Video(DATA / "dashcam/highway.mp4")
    return video.times_ns / 1e9, [image for _, image in video.frames((480, 270))], 440


def town():
    with Drive(DATA / "drives/town/bag", Settings()) as drive:
        images, lens = [each for each in drive if isinstance(each, CameraImage)], drive.camera.lens
        size = 600, round(lens.height * 600 / lens.width)
        frames = [cv2.resize(i.decode(2), size, interpolation=cv2.INTER_AREA) for i in images]
    times_s = np.array([image.stamp_ns - images[0].stamp_ns for image in images]) / 1e9
    return times_s, frames, lens.matrix[0, 0] * 600 / lens.width


@needs_reference_data
@pytest.mark.parametrize("drive", [highway, town])
def test_real_roads_align_though_the_cameras_share_no_exposure(drive):
    times_s, frames, focal_px = drive()
    road = footage(times_s[:100:2], frames[:100:2], focal_px)
    found = align(road, from_glasses(times_s[21:90:2], frames[21:90:2], focal_px, (640, 360)))
    assert found.is_sure
    assert found.shift_ns == pytest.approx(SHIFT_NS, abs=40e6)


@needs_reference_data
def test_lane_markings_do_not_align_one_stretch_of_motorway_with_the_next():
    times_s, frames, focal_px = highway()
    road = footage(times_s[:110:2], frames[:110:2], focal_px)
    found = align(road, from_glasses(times_s[113::2], frames[113::2], focal_px, (640, 360)))
    assert not (found and found.is_sure)
