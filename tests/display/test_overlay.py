from dataclasses import replace
from functools import cache
from itertools import combinations

import cv2
import numpy as np
import pytest

from benchmarks.fixtures.scene import (
    BASE_FROM_OPTICAL,
    CAMERA,
    INTRINSICS,
    Body,
    Scene,
    detections,
    distracted,
    person,
    yawed,
)
from gaze_fusion_ros import samples
from gaze_fusion_ros.display.canvas import COLOURS, GAZE, WHITE, Canvas, TextLabel
from gaze_fusion_ros.display.gaze import fuse_gaze_patch
from gaze_fusion_ros.display.overlay import draw_overlay
from gaze_fusion_ros.display.video import OVERLAY_VIDEO
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.results import DriverWarning, Gaze, Status
from gaze_fusion_ros.samples import Frame, SceneView

WIDE = replace(INTRINSICS, distortion=np.array([-0.3, 0.08, 0, 0, 0]))


@cache
def crossing():
    """Return a result with one pedestrian, who walks in from the right."""
    walker = person(20, -5, speed=1.5, heading=np.pi / 2)
    result = Scene(Body(speed=5), (walker,), duration=1.5, gaze=distracted).run()[-1]
    return replace(result, warnings=(), gaze=Gaze(None, 1.0, "lost"))


def with_user(**changes):
    return replace(crossing(), objects=(replace(crossing().objects[0], **changes),))


def looking(pixel, sigma_deg=1.0, **fields):
    return replace(crossing(), objects=(), gaze=Gaze(pixel, sigma_deg, "fixation", **fields))


def grey(width=1280, height=720):
    image = np.full((height, width, 3), 90, np.uint8)
    image.flags.writeable = False
    return image


def drawn(result, image=None, camera=CAMERA):
    return draw_overlay(Frame(result.stamp_ns, camera, detections(), image), result)


def pixels_of(picture, colour):
    return np.argwhere(cv2.inRange(picture, colour, colour))[:, ::-1]


@pytest.fixture
def texts(monkeypatch):
    written, put_text = [], cv2.putText
    monkeypatch.setattr(cv2, "putText", lambda *a: written.append(a[1]) or put_text(*a))
    return written


@pytest.mark.parametrize(
    ("intrinsics_size", "image_size", "size"),
    [
        ((1242, 375), (1242, 375), (1242, 375)),
        ((1920, 1080), (480, 270), (1280, 720)),
        ((3840, 2160), (3840, 2160), (1920, 1080)),
        ((2448, 2048), (2448, 2048), (2448, 2048)),
        ((320, 240), (320, 240), (640, 480)),
        ((1920, 1080), None, (1280, 720)),
    ],
)
def test_the_gaze_is_in_its_place_at_any_size(intrinsics_size, image_size, size):
    camera = Camera(INTRINSICS.resized(*intrinsics_size), CAMERA.base_from_camera)
    image = image_size and grey(*image_size)
    picture = drawn(looking((0.6 * intrinsics_size[0], 0.4 * intrinsics_size[1])), image, camera)
    assert picture.shape[1::-1] == size
    assert pixels_of(picture, GAZE).mean(axis=0) == pytest.approx(
        np.multiply(size, (0.6, 0.4)), abs=3
    )


def test_the_ring_spans_two_sigmas():
    ring = pixels_of(drawn(looking((640, 360), sigma_deg=3)), GAZE)
    assert ring[:, 0].max() - 640 == pytest.approx(800 * np.tan(np.radians(6)), abs=2)


@pytest.mark.parametrize(
    ("pixel", "direction_deg", "place"),
    [
        ((-1e12, 360), None, (0, 360)),
        ((640, 2000), None, (640, 680)),
        (None, (100, 0), (0, 360)),
        (None, (-150, 0), (1280, 360)),
    ],
)
def test_a_look_outside_the_view_is_marked_at_the_border(texts, pixel, direction_deg, place):
    mark = pixels_of(drawn(looking(pixel, direction_deg=direction_deg)), GAZE)
    assert mark.mean(axis=0) == pytest.approx(place, abs=120)
    assert "looking away" in texts


@pytest.mark.parametrize("pixel", [None, (900, 100)])
def test_a_region_is_named(texts, pixel):
    drawn(looking(pixel, direction_deg=(70, -5), region="left mirror"))
    assert "left mirror" in texts


def test_a_blink_draws_no_gaze(texts):
    assert not len(pixels_of(drawn(crossing()), GAZE))
    assert "gaze ok: blink" in texts


def test_with_a_list_a_road_user_outside_the_picture_is_shown_from_above(texts):
    behind_left = with_user(box=None, position_m=np.array([-15.0, 15.0]), is_classified=False)
    (user,) = behind_left.objects
    warning = DriverWarning(user.id, "alert", 1.0, "closing", user.label, 2.4, "left", 20.0)
    status = Status("ok", "ok", "absent", (("objects", "ok"), ("radar", "lost")))
    result = replace(behind_left, warnings=(warning,), status=status)
    dot = pixels_of(drawn(result)[360:, 960:], COLOURS["alert"]).mean(axis=0)
    vehicle = pixels_of(drawn(result)[360:660, 1080:], WHITE).mean(axis=0) + np.array([120, 0])
    assert np.sign(dot - vehicle).tolist() == [-1, 1]
    assert {"camera absent", "radar lost", "objects ok"} < set(texts)
    assert f"ALERT   TTC 1.0 s   object {user.id}: closing" in texts


def test_labels_warnings_and_failed_inputs_are_spelt_out(texts):
    result = with_user(id=7, position_m=np.array([12.0, -5.0]), awareness=None)
    warning = DriverWarning(
        7, "advisory", 3.42, "crossing from the right", samples.Label.PERSON, -0.3, "right", 12.0
    )
    status = Status("lost", "absent")
    drawn(replace(result, warnings=(warning,), status=status, gaze=None, ego=None))
    assert set(texts) == {
        "ADVISORY   TTC 3.4 s   person 7: crossing from the right",
        "person 7, 13 m",
        "gaze lost",
        "ego absent: paths are relative",
        "awareness unknown",
        "no speed",
    }


def test_awareness_shows_in_the_outline_without_colour():
    def top_edge(awareness):
        result = with_user(awareness=awareness, box=np.array([400.0, 200, 600, 300]))
        is_drawn = drawn(result, grey())[200, 390:610].max(axis=1) > 180
        return np.count_nonzero(np.diff(is_drawn)) // 2

    assert (top_edge(1.0), top_edge(0.0)) == (1, 2)
    assert top_edge(None) > 5


def test_a_path_lies_on_the_ground_as_the_lens_bends_it():
    path = np.array([[0.0, 8, -4], [4, 8, 4]])
    camera = Camera(WIDE, CAMERA.base_from_camera)
    picture = drawn(with_user(path=path, box=None, awareness=1.0), grey(), camera)
    for left_m in (-3.5, 0.5, 3.5):
        point = np.array([[-left_m, 1.4, 6.5]])
        pixel, _ = cv2.projectPoints(point, np.zeros(3), np.zeros(3), WIDE.matrix, WIDE.distortion)
        x, y = pixel.ravel().round().astype(int)
        assert picture[y, x] == pytest.approx(COLOURS["noticed"], abs=20)


def test_a_path_that_passes_the_camera_leaves_the_sky_alone():
    result = with_user(path=np.array([[0.0, 21.5 + 1e-9, 2], [4, -18.5, 2]]), box=None)
    picture = drawn(result, grey())
    assert (picture[:360] == 90).all()
    assert (picture[400:680] != 90).any()


def test_without_an_image_the_horizon_parts_sky_from_ground_and_no_frame_leaves_a_trace():
    before = drawn(looking(None))
    drawn(crossing())
    assert (before[:355] == before[0, 0]).all()
    assert (before[365] != before[0, 0]).all()
    assert np.array_equal(drawn(looking(None)), before)


def test_labels_in_a_crowd_stay_apart_and_inside_the_picture():
    canvas, rng = Canvas(grey(640, 360).copy()), np.random.default_rng(0)
    tried = (
        canvas.place(TextLabel("car 12", GAZE), rng.uniform(-50, 700, (2, 2))) for _ in range(99)
    )
    plates = list(filter(None, tried))
    assert not any(one.overlaps(other) for one, other in combinations(plates, 2))
    assert all(min(p) >= 0 and p.right <= 640 and p.bottom <= 360 for p in plates)


def test_without_glasses_the_road_is_lit_where_the_driver_looks():
    picture = drawn(looking((640, 360)), grey())
    assert picture[360, 650, 0] > 130
    assert picture[360, 800, 0] == 90


def test_the_patch_shows_the_scene_image_where_the_road_camera_would_see_it():
    target = np.array([[900.0, 300.0]])
    base_from_scene = yawed(np.radians(-35)) @ BASE_FROM_OPTICAL
    in_scene = WIDE.pixels(CAMERA.directions(target) @ base_from_scene)[0]
    rows, columns = np.ogrid[:360, :640]
    x, y = (in_scene + 0.5) / 2 - 0.5
    spot = 90 + 160 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 18)
    scene = SceneView(np.dstack([spot.round().astype(np.uint8)] * 3), WIDE, base_from_scene)
    picture = grey().copy()
    fuse_gaze_patch(picture, CAMERA, target[0] + 12, scene)
    moments = cv2.moments(picture[..., 0] - 90.0)
    assert np.array([moments["m10"], moments["m01"]]) / moments["m00"] == pytest.approx(
        target[0], abs=0.3
    )


def test_glasses_that_face_elsewhere_leave_the_lit_spot():
    scene = SceneView(
        np.zeros((360, 640, 3), np.uint8), INTRINSICS, yawed(np.pi / 2) @ BASE_FROM_OPTICAL
    )
    pictures = grey().copy(), grey().copy()
    for picture, view in zip(pictures, (scene, None), strict=True):
        fuse_gaze_patch(picture, CAMERA, np.array([640.0, 360.0]), view)
    assert np.array_equal(*pictures)


def test_a_road_user_behind_another_shows_only_its_id_unless_it_is_warned_of(texts):
    near = replace(crossing().objects[0], id=1, box=np.array([400.0, 200, 700, 500]))
    far = replace(near, id=2, box=np.array([450.0, 300, 500, 350]), position_m=np.array([40.0, 0]))
    result = replace(crossing(), objects=(far, near))
    drawn(result)
    assert "2" in texts
    assert "person 2, 40 m" not in texts
    drawn(
        replace(
            result,
            warnings=(
                DriverWarning(
                    2, "alert", 1.0, "oncoming", samples.Label.PERSON, -0.3, "right", 12.0
                ),
            ),
        )
    )
    assert "person 2, 40 m" in texts


def test_the_video_gives_each_frames_time_in_the_uncut_drive_its_line_and_the_speed(
    texts, tmp_path
):
    with OVERLAY_VIDEO.open(tmp_path / "overlay.mp4") as film:
        for stamp_ns in 7 * 10**9, 7_040_000_000:
            frame = Frame(stamp_ns, CAMERA, detections(), drive_start_s=60)
            film(frame, replace(crossing(), stamp_ns=stamp_ns))
    assert [" ".join(text.split()) for text in texts if "frame" in text] == [
        "60.00 s frame 1 18 km/h",
        "60.04 s frame 2 18 km/h",
    ]
