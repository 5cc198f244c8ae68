import base64
import re

import av
import cv2
import numpy as np

from tests.in_process import in_process
from tests.research.explained_drives.conftest import car_box

DEMO = "--model", "demo", "--set", "detector.input_side_px=640", "--set", "detector.focus=false"
ALL = "--report", "--explain", "grad-cam", "--video", "--heat-maps"


def pictures(out):
    embedded = re.findall(r'data:image/webp;base64,([^"]+)', (out / "report.html").read_text())
    files = [*map(base64.b64decode, embedded), *(path.read_bytes() for path in out.glob("*.png"))]
    with av.open(str(out / "overlay.mp4")) as video:
        filmed = [frame.to_ndarray(format="bgr24") for frame in video.decode(video=0)]
    return [
        cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR) for data in files
    ] + filmed


def test_the_blur_holds_for_every_picture_and_changes_no_result(bags, tmp_path):
    bag, sharp, blurred = bags("distracted", 80), tmp_path / "sharp", tmp_path / "blurred"
    in_process("replay", bag, "--out", sharp, *DEMO, *ALL)
    in_process("replay", bag, "--out", blurred, *DEMO, *ALL, "--blur")
    assert (sharp / "frames.jsonl").read_text() == (blurred / "frames.jsonl").read_text()
    assert "except any that the detector missed" in (blurred / "report.html").read_text()
    left, top, right, bottom = car_box(0).astype(int)
    pairs = list(zip(pictures(sharp), pictures(blurred), strict=True))
    assert len(pairs) >= 16 + 7, "the frames, an entry with its explanation, and the heat maps"
    for before, after in pairs:
        assert cv2.absdiff(before, after)[top:bottom, left:right].mean() > 1
