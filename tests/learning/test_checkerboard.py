import cv2
import numpy as np
import pytest

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.intrinsics import read_intrinsics
from gaze_fusion_ros.geometry.camera import Intrinsics
from gaze_fusion_ros.geometry.rotations import unit
from gaze_fusion_ros.learning.checkerboard import calibrate_lens
from tests.cli.command import succeeds
from tests.formats.eye_trackers.files import write_video

SIZE = 480, 320
SQUARE_PX = 16


def lens_of(focal_px, model, distortion):
    matrix = np.array([[focal_px, 0, 245], [0, focal_px, 156], [0, 0, 1.0]])
    return Intrinsics(*SIZE, matrix, model, np.array(distortion))


PLUMB_BOB = lens_of(400, "plumb_bob", [-0.2, 0.08, 0.002, -0.001, 0])
FISHEYE = lens_of(190, "equidistant", [0.02, -0.01, 0, 0])
PIXELS = np.indices(SIZE[::-1])[::-1].reshape(2, -1).T.astype(float)


def film(path, lens, *, tilt_rad=0.45, reach=1.0, views=15):
    """A board of 8x6 squares visits a grid of places, and faces the camera give or take a tilt."""
    squares = np.pad(np.indices((6, 8)).sum(axis=0) % 2, 1, constant_values=1)
    texture = np.kron(30 + 200 * squares, np.ones((SQUARE_PX, SQUARE_PX))).astype(np.uint8)
    rays, rng, frames = lens.rays(PIXELS), np.random.default_rng(0), []
    for n in range(views):
        place = np.array([[240 + reach * 75 * (n % 5 - 2), 160 + reach * 85 * (n // 5 % 3 - 1)]])
        towards = unit(lens.rays(place))[0]
        facing = np.cross([0, 0, 1], towards) + rng.uniform(-1, 1, 3)
        turn = cv2.Rodrigues(facing * tilt_rad + bool(tilt_rad) * np.cross([0, 0, 1], towards) / 2)
        pose = np.column_stack([turn[0][:, :2], towards * lens.matrix[0, 0] / 21])
        x, y, w = np.linalg.inv(pose) @ rays.T
        maps = (np.where(w > 0, [x / w + 5, y / w + 4], -9) * SQUARE_PX - 0.5).astype(np.float32)
        grey = cv2.remap(texture, *maps.reshape(2, *SIZE[::-1]), cv2.INTER_LINEAR, borderValue=150)
        frames.append(cv2.cvtColor(cv2.GaussianBlur(grey, (0, 0), 0.8), cv2.COLOR_GRAY2BGR))
    return write_video(path, frames)


def worst_error_deg(found, true):
    """Over the picture but for its rim, where no corner of a board can be."""
    inner = PIXELS[(np.abs(PIXELS / SIZE - 0.5) < 0.42).all(axis=1)][::37]
    cosines = (unit(found.rays(inner)) * unit(true.rays(inner))).sum(axis=1)
    return np.degrees(np.arccos(cosines.min()))


def test_the_command_finds_the_board_and_writes_a_lens_that_the_settings_read(tmp_path):
    video, out = film(tmp_path / "board.mp4", PLUMB_BOB), tmp_path / "lens.yaml"
    said = succeeds("calibrate", video, "--out", out)
    found = read_intrinsics(out, rectified=False)
    assert "7x5 inner corners" in said
    assert "Reprojection error: 0." in said
    assert found.matrix[0, 0] == pytest.approx(400, rel=0.01)
    assert worst_error_deg(found, PLUMB_BOB) < 0.3


def test_a_fisheye_is_recognised(tmp_path):
    found = calibrate_lens(film(tmp_path / "board.mp4", FISHEYE), (7, 5)).intrinsics
    assert found.model == "equidistant"
    assert worst_error_deg(found, FISHEYE) < 0.3


@pytest.mark.parametrize(
    ("options", "board", "message"),
    [
        ({"views": 1}, (8, 6), "no checkerboard.*inner corners"),
        ({"views": 3}, None, "different views"),
        ({"reach": 0.3}, (7, 5), r"reaches \d\d% of the picture"),
        ({"tilt_rad": 0}, (7, 5), "tilted too little.*tilt it"),
    ],
)
def test_too_little_is_refused_with_the_remedy(tmp_path, options, board, message):
    with pytest.raises(GazeFusionError, match=message):
        calibrate_lens(film(tmp_path / "board.mp4", PLUMB_BOB, **options), board)
