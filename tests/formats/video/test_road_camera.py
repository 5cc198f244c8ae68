import math
import struct
from fractions import Fraction

import av
import numpy as np
import pytest

from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.eye_trackers.scene_video import header_of
from gaze_fusion_ros.formats.video.reader import ColourConverter, Video
from tests.formats.eye_trackers.files import write_calibration, write_video

WIDTH, HEIGHT = 320, 192


def picture(number):
    """Grey by its number, with a white mark at the top left."""
    image = np.full((HEIGHT, WIDTH, 3), 20 + 8 * number, np.uint8)
    image[:32, :64] = 255
    return image


def write_clip(path, times_ms=range(0, 1000, 100), first=0, pixel_aspect=1, size=(WIDTH, HEIGHT)):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=10)
        stream.codec_context.width, stream.codec_context.height = size
        stream.codec_context.time_base = Fraction(1, 1000)
        stream.codec_context.sample_aspect_ratio = Fraction(pixel_aspect)
        for number, time_ms in enumerate(times_ms, first):
            frame = av.VideoFrame.from_ndarray(picture(number), format="bgr24")
            frame.pts = time_ms
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def opened(path, values=()):
    with Drive(path, settings_from(dict(values))) as drive:
        return drive, list(drive)


def times_ms(images):
    return [round((image.stamp_ns - images[0].stamp_ns) / 1e6) for image in images]


def degrees_across(lens):
    edges = np.array([[-0.5, (lens.height - 1) / 2], [lens.width - 0.5, (lens.height - 1) / 2]])
    return math.degrees(np.ptp(np.arctan(lens.rays(edges)[:, 0])))


def test_frames_keep_their_own_uneven_times(tmp_path):
    uneven = [0, 33, 67, 200, 233, 400]
    drive, images = opened(write_clip(tmp_path / "clip.mp4", uneven))
    assert times_ms(images) == uneven
    assert drive.losses == drive.outages == []


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((0, 1, -1, 0), lambda image: np.rot90(image, -1)),
        ((-1, 0, 0, -1), lambda image: np.rot90(image, 2)),
        ((0, -1, 1, 0), np.rot90),
        ((-1, 0, 0, 1), np.fliplr),
    ],
)
def test_frames_stand_as_the_header_says(tmp_path, matrix, shown):
    path = write_clip(tmp_path / "clip.mp4")
    data = bytearray(path.read_bytes())
    a, b, c, d = (each << 16 for each in matrix)
    struct.pack_into(">5i", data, data.rindex(b"tkhd") + 44, a, b, 0, c, d)
    path.write_bytes(data)
    drive, images = opened(path)
    expected = shown(picture(0)).astype(int)
    assert (drive.camera.lens.height, drive.camera.lens.width) == expected.shape[:2]
    assert np.abs(images[0].decode(1) - expected).mean() < 3
    assert np.abs(images[0].decode(2) - expected[::2, ::2]).mean() < 3
    assert np.abs(next(Video(path).grey_frames())[1] - expected[..., 0]).max() < 60


def test_files_joined_end_to_end_are_one_drive(tmp_path):
    parts = [write_clip(tmp_path / f"{first}.ts", first=first) for first in (0, 10)]
    (tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    drive, images = opened(tmp_path / "joined.ts")
    assert times_ms(images) == list(range(0, 2000, 100))
    greys = [image.decode(1)[-1, -1, 1] for image in images]
    assert greys == pytest.approx(range(20, 180, 8), abs=3)
    assert not drive.losses


def test_wide_pixels_are_made_square_and_a_calibration_of_them_follows(tmp_path):
    path = write_clip(tmp_path / "clip.mp4", pixel_aspect=Fraction(3, 2))
    assert opened(path)[1][0].decode(1).shape == (HEIGHT, 480, 3)
    file = write_calibration(tmp_path / "camera.json", (WIDTH, HEIGHT), focal_px=200)
    drive, _ = opened(path, {"camera.calibration_file": str(file)})
    assert drive.camera.lens.matrix.diagonal()[:2].tolist() == [300, 200]


def test_a_cut_file_gives_its_first_frames_and_says_so(tmp_path):
    path = write_clip(tmp_path / "clip.mkv", range(0, 2500, 100))
    path.write_bytes(path.read_bytes()[:-400])
    drive, images = opened(path)
    assert 0 < len(images) < 25
    assert "is damaged after" in drive.losses[0]


def test_what_is_not_given_is_assumed_and_stated(tmp_path):
    drive, _ = opened(write_clip(tmp_path / "clip.mp4"))
    assert degrees_across(drive.camera.lens) == pytest.approx(90)
    assert drive.camera.base_from_camera.translation.tolist() == [1.9, 0, 1.3]
    assert drive.camera.horizon_sigma_rad == 0.15
    assert ["--fov" in drive.assumptions[0], "camera.height_m" in drive.assumptions[1]] == [1, 1]


@pytest.mark.parametrize("fov_deg", [50, 140])
def test_what_is_given_is_used(tmp_path, fov_deg):
    values = {"camera.fov_deg": fov_deg, "camera.height_m": 2.0, "camera.pitch_deg": 0}
    drive, _ = opened(write_clip(tmp_path / "clip.mp4"), values)
    assert degrees_across(drive.camera.lens) == pytest.approx(fov_deg, abs=0.01)
    assert (drive.camera.base_from_camera.translation[2], drive.camera.horizon_sigma_rad) == (2, 0)
    (assumed,) = drive.assumptions
    assert assumed.startswith("The camera is taken to be 1.9 m ahead of the rear axle. ")


def test_a_height_alone_leaves_the_rest_guessed_and_the_angles_to_the_estimate(tmp_path):
    drive, _ = opened(write_clip(tmp_path / "clip.mp4"), {"camera.height_m": 2.0})
    assert drive.camera.base_from_camera.translation.tolist() == [1.9, 0, 2]
    assert drive.camera.horizon_sigma_rad == 0.15


def test_a_calibration_is_scaled_to_the_video_only_if_it_has_its_shape(tmp_path):
    path, file = write_clip(tmp_path / "clip.mp4"), tmp_path / "camera.json"
    values = {"camera.calibration_file": str(write_calibration(file, (640, 384), focal_px=400))}
    drive, _ = opened(path, values)
    assert drive.camera.lens.matrix[0, 0] == 200
    assert "another size" in drive.assumptions[0]
    with pytest.raises(GazeFusionError, match="both give the lens"):
        opened(path, values | {"camera.fov_deg": 80})
    write_calibration(file, (640, 480))
    with pytest.raises(GazeFusionError, match=r"320x192.*640x480.*--fov"):
        opened(path, values)


def test_a_tag_that_is_not_in_utf_8_does_no_harm(tmp_path):
    path = write_clip(tmp_path / "clip.mp4")
    content = path.read_bytes()
    assert b"VideoHandler" in content
    path.write_bytes(content.replace(b"VideoHandler", "Vidéo caméra".encode("latin-1")))
    assert len(opened(path)[1]) == header_of(path).frames == 10


def test_a_date_that_no_stamp_can_hold_is_no_date(tmp_path):
    drive, images = opened(write_video(tmp_path / "a.mkv", created="2250-01-01T00:00:00Z"))
    assert (drive.video.videos[0].created_ns, len(images)) == (None, 3)


def test_frames_that_span_over_a_week_are_refused(tmp_path):
    with pytest.raises(GazeFusionError, match="times span over 7 days"):
        Video(write_clip(tmp_path / "clip.mkv", [0, 100, 8 * 86_400_000]))


@pytest.mark.parametrize("matrix", [3, 8, 97])
def test_a_colour_matrix_that_ffmpeg_cannot_convert_still_gives_the_picture(matrix):
    frame = av.VideoFrame.from_ndarray(picture(0), format="bgr24").reformat(format="yuv420p")
    frame.colorspace = matrix
    np.testing.assert_allclose(ColourConverter().bgr(frame, (WIDTH, HEIGHT)), picture(0), atol=8)
