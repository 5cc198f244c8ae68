"""`gaze-fusion attention`, and training on stills, as a user runs them."""

import json
import os

import cv2
import numpy as np
import pytest

from gaze_fusion_ros.detection.agreement import drawn_street
from gaze_fusion_ros.detection.plan import Size
from tests.attention_drives import write_generator
from tests.attention_stills import HEIGHT, WIDTH, peak, road, write_stills
from tests.cli.command import fails, succeeds
from tests.research.test_attention import without_torch


def test_without_torch_or_a_detector_each_image_gets_a_grey_map(tmp_path, monkeypatch):
    for name in ("GAZE_FUSION_MODELS", "XDG_CACHE_HOME"):
        monkeypatch.setitem(os.environ, name, str(tmp_path / "empty"))
    places = {"a.jpg": (0.4, 0.4), "a.png": (0.6, 0.55)}
    for name, place in places.items():
        cv2.imwrite(str(tmp_path / name), road(place))
    result = without_torch("attention", *(tmp_path / n for n in places), "--out", tmp_path / "out")
    assert result.returncode == 0, result.stderr
    assert "pixels alone" in result.stderr
    for name, place in zip(("a.png", "a-2.png"), places.values(), strict=True):
        grey = cv2.imread(str(tmp_path / "out" / name), cv2.IMREAD_UNCHANGED)
        assert (grey.shape, grey.max()) == ((HEIGHT, WIDTH), 255)
        assert peak(grey) == pytest.approx(place, abs=0.05)


def test_no_input_is_replaced_and_a_damaged_one_leaves_nothing(tmp_path):
    cv2.imwrite(str(good := tmp_path / "a.png"), road((0.5, 0.5)))
    (bad := tmp_path / "b.jpg").write_text("no picture")
    assert "the input itself" in fails("attention", good, "--out", tmp_path, "--force")
    assert "b.jpg is not" in fails("attention", good, bad, "--no-boxes", "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_generator_from_drives_maps_each_image_on_its_own(tmp_path):
    generator, images = write_generator(tmp_path / "mine.onnx"), []
    for name in "ab":
        images.append(tmp_path / f"{name}.jpg")
        cv2.imwrite(str(images[-1]), drawn_street(Size(WIDTH, HEIGHT)))
    succeeds("attention", *images, "--generator", generator, "--model", "demo", "--out", tmp_path)
    assert (tmp_path / "a.png").read_bytes() == (tmp_path / "b.png").read_bytes()


def test_a_generator_learns_from_stills_where_one_group_looks(tmp_path):
    stills, out = write_stills(tmp_path / "stills"), tmp_path / "mine.json"
    options = "--model", "demo", "--credit", "Us", "--held-out", tmp_path / "held"
    succeeds("train", "attention", stills, "--group=Drivers", "--out", out, *options)
    file = json.loads(out.read_text())
    assert file["credit"] == "Us"
    assert file["held_out"]["pixels"] > 0.8 > 0.4 > file["held_out"]["mean map"]
    assert len(list(tmp_path.glob("held/*.png"))) == 10
    succeeds(
        "attention", stills / "images/0.jpg", "--no-boxes", "--generator", out, "--out", tmp_path
    )
    fitted, held_out = (cv2.imread(str(tmp_path / name), 0) for name in ("0.png", "held/0.png"))
    assert peak(fitted) == pytest.approx(peak(held_out), abs=0.03)


def test_hag_xai_is_trained_on_stills(tmp_path):
    pytest.importorskip("torch")
    street = drawn_street(Size(WIDTH, HEIGHT))
    stills = write_stills(tmp_path / "stills", 5, lambda _: np.array(street))
    options = "--model", "demo", "--set", "detector.input_side_px=160", "--group", "drivers"
    said = succeeds("train", "explanation", stills, "--out", tmp_path / "hag.json", *options)
    assert "5 stills, held out by image" in said
    assert json.loads((tmp_path / "hag.json").read_text())["folds_by"] == "image"
