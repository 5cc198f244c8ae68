import json
import shutil

import cv2
import numpy as np
import pytest
import torch
import transformers

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.research.axanet.encoder import ImageEncoder, feature_folder
from tests.cli.command import json_lines
from tests.in_process import in_process

HEADER = "image,group,hazard,hazard_x1,hazard_y1,hazard_x2,hazard_y2,affordance,attention\n"


def write_detr(folder, seed):
    torch.manual_seed(seed)
    backbone = transformers.ResNetConfig(
        embedding_size=4, hidden_sizes=[4] * 4, depths=[1] * 4, out_features=["stage4"]
    )
    sizes = {"layers": 1, "ffn_dim": 16, "attention_heads": 2}
    config = transformers.DetrConfig(
        backbone_config=backbone,
        d_model=16,
        num_queries=4,
        id2label={0: "car", 1: "sofa"},
        **{f"{part}_{name}": n for part in ("encoder", "decoder") for name, n in sizes.items()},
    )
    transformers.DetrForObjectDetection(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def detr(tmp_path_factory):
    return write_detr(tmp_path_factory.mktemp("detr"), 0)


@pytest.fixture
def train(tmp_path, detr):
    """Train on a table of these rows, with the pictures a.png to c.png and two maps."""
    for number, name in enumerate("abc"):
        pixels = np.random.default_rng(number).integers(256, size=(90, 160, 3), dtype=np.uint8)
        cv2.imwrite(str(tmp_path / f"{name}.png"), pixels)
    (tmp_path / "maps").mkdir()
    for name, level in ("a", 0), ("b", 255):
        cv2.imwrite(str(tmp_path / f"maps/{name}.png"), np.full((9, 16), level, np.uint8))

    def train(rows, *options):
        (tmp_path / "labels.csv").write_text(HEADER + rows)
        common = "--encoder", detr, "--epochs", 2, "--out", tmp_path / "model"
        return in_process("train", "axanet", tmp_path, *common, *options)

    return train


def answers(folder, *options):
    (line,) = json_lines(
        in_process("axanet", folder / "a.png", "--model", folder / "model", *options)
    )
    return line


def test_a_model_answers_only_what_it_had_labels_for(train, tmp_path):
    printed = train("a.png,one,Bus,10,20,50,60\nb.png,two,bus,10,20,50,60\nc.png,two,,,,,,yes")

    line = answers(tmp_path)

    assert "hazard: 1.000 of 1 " in printed
    assert "affordance: untested" in printed
    x1, y1, x2, y2 = line["hazard_box"]
    assert 0 <= x1 < x2 <= 160
    assert 0 <= y1 < y2 <= 90
    assert line["hazard"] == "bus"
    assert 0.5 < line["affordance"] <= 1
    assert line["anomaly"] is line["anomaly_box"] is None


def test_training_again_takes_the_cache_and_gives_the_same_weights(train, tmp_path, monkeypatch):
    train("a.png,,,,,,,yes\nb.png,,,,,,,no")
    weights = (tmp_path / "model/axanet.safetensors").read_bytes()
    monkeypatch.delattr(ImageEncoder, "encode")

    with pytest.raises(GazeFusionError, match="--force"):
        train("a.png,,,,,,,no")
    train("a.png,,,,,,,yes\nb.png,,,,,,,no", "--force")

    assert (tmp_path / "model/axanet.safetensors").read_bytes() == weights


def test_a_model_of_the_users_own_maps_asks_for_such_maps(train, tmp_path):
    train("a.png,,,,,,,yes,maps/a.png")
    maps, image = tmp_path / "maps", tmp_path / "a.png"
    shutil.copy(maps / "b.png", maps / "a-2.png")

    with pytest.raises(GazeFusionError, match="--attention"):
        answers(tmp_path)
    one, namesake = json_lines(
        in_process("axanet", image, image, "--model", tmp_path / "model", "--attention", maps)
    )
    assert one != namesake


def test_a_held_out_clips_labels_are_not_learnt_until_the_last_training(train, tmp_path):
    rows = "a.png,one,none,,,,,,maps/a.png\nb.png,two,bus,10,20,50,60,,maps/b.png"

    printed = train(rows, "--epochs", 25)

    assert "hazard: 0.000 of 1 " in printed
    images = tmp_path / "a.png", tmp_path / "b.png"
    options = "--model", tmp_path / "model", "--attention", tmp_path / "maps"
    empty, bus = json_lines(in_process("axanet", *images, *options))
    assert (empty["hazard"], empty["hazard_box"], bus["hazard"]) == ("none", None, "bus")


def test_images_without_a_group_are_pointed_out(train, monkeypatch):
    notes = []
    monkeypatch.setattr("gaze_fusion_ros.cli.axanet.note", notes.append)

    train("a.png,,car\nb.png,one,car")

    assert "1 of the images have no group" in notes[0]


def test_the_cache_follows_the_pixels_the_weights_and_the_class_names(detr, tmp_path):
    renamed = shutil.copytree(detr, tmp_path / "renamed")
    config = renamed / "config.json"
    config.write_text(config.read_text().replace('"sofa"', '"person"'))

    for source in detr, renamed, write_detr(tmp_path / "other", 1):
        encoder = ImageEncoder(str(source))
        for level in 0, 255:
            image = np.full((9, 16, 3), level, np.uint8)
            assert torch.equal(encoder.cached(image).scores, encoder.encode(image).scores)


def test_the_images_and_their_cache_have_a_limit(train, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for module in "support.limits", "research.axanet.examples":
        monkeypatch.setattr(f"gaze_fusion_ros.{module}.LABELLED_PICTURES", 1)

    with pytest.raises(GazeFusionError, match="over 1 images"):
        train("a.png,,car\nb.png,,car")
    train("a.png,,car")
    (first,) = feature_folder().iterdir()
    train("b.png,,car", "--force")

    (kept,) = feature_folder().iterdir()
    assert kept != first


def test_another_detr_or_a_later_format_is_refused(train, tmp_path):
    train("a.png,,,,,,,yes")

    with pytest.raises(GazeFusionError, match="other weights"):
        answers(tmp_path, "--encoder", write_detr(tmp_path / "other", 1))
    path = tmp_path / "model/axanet.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 2}))
    with pytest.raises(GazeFusionError, match="later release"):
        answers(tmp_path)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ("a.png", (), "has no labels"),
        ("a.png,,,0.1,0.2,0.5,0.6", (), "160x90.* in pixels"),
        ("a.png,,,200,20,250,60", (), "160x90.* in pixels"),
        ("a.png,,car,,,,,,b.png", (), "in colour"),
        ("labels.csv,,car", (), "not an image"),
        ("a.png,,car", ("--aggregation", "sum"), "Choose one of none, mean"),
    ],
)
def test_bad_input_is_refused_and_writes_nothing(train, tmp_path, rows, options, message):
    with pytest.raises(GazeFusionError, match=message):
        train(rows, *options)
    assert not (tmp_path / "model").exists()
