import json

import numpy as np
import pytest

from benchmarks.fixtures.networks import SMALL_CFG, write_small_model
from benchmarks.fixtures.reference_data import needs_reference_data
from gaze_fusion_ros.detection.calibration_table import find_table, table_path
from gaze_fusion_ros.detection.classes import Kind
from gaze_fusion_ros.detection.darknet.model import load_model
from gaze_fusion_ros.detection.lookup import load_any_model
from gaze_fusion_ros.detection.plan import Size, input_size_for
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.support.cache import cache_folder


def test_a_name_is_looked_up_in_the_chosen_folder_and_then_in_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("GAZE_FUSION_MODELS", str(tmp_path))
    (cache_folder() / "models").mkdir(parents=True)
    cached = write_small_model(cache_folder() / "models")
    assert load_model("small").weights == cached
    chosen = write_small_model(tmp_path)
    assert load_model("small").weights == chosen


@pytest.mark.parametrize("name", ["small.weights", "small.cfg", "./small"])
def test_a_path_may_name_either_file_or_neither(small, monkeypatch, name):
    monkeypatch.chdir(small.weights.parent)
    assert load_model(name).sha256 == small.sha256


def test_a_missing_model_names_the_command_that_fetches_it():
    with pytest.raises(GazeFusionError, match=r"yolov4-tiny\.weights.*`gaze-fusion models fetch`"):
        load_model("yolov4-tiny")


def test_a_bare_name_of_a_model_in_the_current_folder_is_answered_with_its_path(small, monkeypatch):
    monkeypatch.chdir(small.weights.parent)
    with pytest.raises(GazeFusionError, match=r"current folder, give \./small\.weights"):
        load_model("small")


@pytest.mark.parametrize("length", [0, 3, 1000, -4])
def test_a_short_weights_file_is_refused(small, length):
    small.weights.write_bytes(small.weights.read_bytes()[:length])
    with pytest.raises(GazeFusionError, match=r"small\.weights has [\d,]+ bytes.*cut short"):
        load_model(str(small.weights))


def test_weights_that_are_not_finite_are_refused(small):
    small.weights.write_bytes(small.weights.read_bytes()[:-4] + np.float32("nan").tobytes())
    with pytest.raises(GazeFusionError, match="not finite"):
        small.filters()


def test_a_negative_variance_is_refused(small):
    numbers = np.fromfile(small.weights, "<f4")
    numbers[5 + 3 * 16] = -1
    numbers.tofile(small.weights)
    with pytest.raises(GazeFusionError, match="layer 0 has a negative variance"):
        small.filters()


def test_the_old_short_header_is_read(small):
    expected, content = small.filters(), small.weights.read_bytes()
    small.weights.write_bytes(np.array([0, 1, 0, 0], "<i4").tobytes() + content[20:])
    np.testing.assert_array_equal(small.filters()[1].kernels, expected[1].kernels)


def test_a_description_saved_on_windows_is_the_same_network(small):
    small.weights.with_suffix(".cfg").write_text(SMALL_CFG, encoding="utf-8-sig", newline="\r\n")
    assert load_model(str(small.weights)).network == small.network


def test_names_saved_on_windows_are_read_unless_they_are_utf16(small):
    file, names = small.weights.with_suffix(".names"), "car\n" + "Kegel für Bau\n" * 78 + "bus\n"
    for encoding in ("utf-8-sig", "cp1252"):
        file.write_text(names, encoding, newline="\r\n")
        assert load_model(str(small.weights)).kinds == {0: Kind.CAR, 79: Kind.BUS}
    file.write_text(names, "utf-16")
    with pytest.raises(GazeFusionError, match=r"small\.names is not UTF-8 text"):
        load_model(str(small.weights))


@pytest.mark.parametrize("ranges", [{99: (0, 1)}, {-1: (0, 1)}, {0: (2, 1)}, {0: (0, 1e300)}])
def test_a_calibration_table_with_an_impossible_range_is_refused(small, ranges):
    table_path(small).write_text(json.dumps({"weights_sha256": small.sha256, "ranges": ranges}))
    with pytest.raises(GazeFusionError, match=r"small\.int8\.json.*models calibrate"):
        find_table(small)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[net]", "<html>", "does not begin with"),
        ("[dropout]", "[sam]", r"\[sam\] at line \d+: this kind of layer is not supported"),
        ("mish", "swish", "the activation swish"),
        ("num=6", "new_coords=1", "the option new_coords"),
        ("layers=-1,7", "layers=-1,70", "does not come before it"),
        ("layers=-1,7", "layers=-1,1", "different sizes"),
        ("classes=80", "classes=3", "24 filters"),
        ("filters=16", "filters=many", "many"),
        ("width=160", "", "width is missing"),
        ("channels=3", "channels=1", "three colour channels"),
        ("width=160", "width=inf", "width is inf, and must be from 1 to 4,096"),
        ("filters=16", "filters=-16", "filters is -16"),
        ("size=5", "size=nan", "size is nan"),
        ("mask=0,1,2", "mask=0,1,-1", "mask is -1, and must be from 0 to 5"),
        ("scale_x_y=1.2", "scale_x_y=nan", "scale_x_y is nan"),
        ("group_id=1", "group_id=2", "group_id is 2"),
        ("groups=16", "groups=5", "16 channels do not divide into 5 groups"),
        ("pad=1", "pad=0", "a padding of 0 does not suit size 3 at stride 2"),
        ("[upsample]\nstride=2", "[upsample]\nstride=32", "divides cells of 16 pixels by 32"),
        ("layers=-3", "layers=-2", r"reads the predictions of a \[yolo\] layer"),
        ("channels=3", "[maxpool]", "the first layer must be a convolution"),
    ],
)
def test_a_description_that_we_would_misread_is_refused(small, old, new, message):
    small.weights.with_suffix(".cfg").write_text(SMALL_CFG.replace(old, new))
    with pytest.raises(GazeFusionError, match=message):
        load_model(str(small.weights))


def test_heads_are_cut_down_to_the_classes_that_the_names_file_shares_with_us(small):
    names = ["cone"] * 80
    names[3], names[40] = "Pedestrian", "traffic light"
    small.weights.with_suffix(".names").write_text("\n".join(names) + "\n")
    model = load_model(str(small.weights))
    assert model.kinds == {3: Kind.PERSON, 40: Kind.TRAFFIC_LIGHT}
    assert {len(model.filters()[index - 1].biases) for index in model.network.heads} == {3 * 7}


@needs_reference_data
@pytest.mark.parametrize(
    ("camera", "expected"),
    [((1242, 375), (640, 192)), ((1920, 1080), (608, 352)), ((640, 480), (512, 384))],
)
def test_the_input_has_the_cameras_shape(tiny, camera, expected):
    assert input_size_for(tiny, Size(*camera)) == expected


def test_a_chosen_side_is_the_longer_one(small):
    assert input_size_for(small, Size(1920, 1080), 640) == (640, 352)


def test_a_file_in_the_current_folder_does_not_shadow_a_bundled_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "demo.onnx").touch()
    assert load_any_model("demo").weights.name == "demo.weights"
