import resource

import av
import numpy as np
import pytest

from benchmarks.fixtures import bag_builder as build
from gaze_fusion_ros.adapters.replay import replay
from gaze_fusion_ros.display.canvas import COLOURS
from gaze_fusion_ros.display.video import OVERLAY_VIDEO
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.replay_folder import staged
from tests.cli.command import fails, succeeds


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    return build.write_bag(tmp_path_factory.mktemp("drive") / "bag", build.approach())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def shows_an_alert(frame):
    top = frame.to_ndarray(format="bgr24")[:40].astype(int)
    return (np.abs(top - COLOURS["alert"]).max(axis=2) < 30).sum() > 1000


def test_the_video_is_one_for_browsers_and_shows_every_frame_at_its_time(bag, tmp_path):
    succeeds("replay", bag, "--out", tmp_path, "--video")
    with av.open(str(tmp_path / "overlay.mp4")) as file:
        codec = file.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, codec.width) == ("h264", "yuv420p", build.WIDTH)
        frames = list(file.decode(video=0))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(44) / 10)
    assert not shows_an_alert(frames[0])
    assert shows_an_alert(frames[-1])
    data = (tmp_path / "overlay.mp4").read_bytes()
    assert data.index(b"moov") < data.index(b"mdat"), "the index comes first, for streaming"


@pytest.mark.parametrize("outputs", [[], [OVERLAY_VIDEO]])
def test_an_earlier_video_goes_only_by_force(bag, tmp_path, outputs):
    video = tmp_path / "overlay.mp4"
    with staged(tmp_path, (), force=False) as scratch:
        (scratch / video.name).write_bytes(b"old")
    with pytest.raises(GazeFusionError, match=r"already holds overlay\.mp4.*--force"):
        replay(bag, tmp_path, outputs=outputs)
    assert video.read_bytes() == b"old"
    replay(bag, tmp_path, outputs=outputs, force=True)
    assert b"ftyp" in video.read_bytes() if outputs else not video.exists()


def test_an_interrupted_replay_keeps_the_earlier_outputs(bag, tmp_path):
    def interrupt(done, _total):
        if done == 20:
            raise KeyboardInterrupt

    replay(bag, tmp_path, outputs=[OVERLAY_VIDEO])
    before = contents(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        replay(bag, tmp_path, outputs=[OVERLAY_VIDEO], force=True, progress=interrupt)
    assert contents(tmp_path) == before


def test_a_video_that_does_not_fit_is_one_error(bag, tmp_path):
    replay(bag, tmp_path / "first", outputs=[OVERLAY_VIDEO])
    room = (tmp_path / "first/overlay.mp4").stat().st_size // 2

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    assert "Make room" in fails(
        "replay", bag, "--out", tmp_path / "out", "--video", preexec_fn=limit
    )
    assert not contents(tmp_path / "out")
