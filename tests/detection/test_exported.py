"""Other projects' detectors, through the same interface as ours."""

import json

import numpy as np
import onnx
import pytest

from benchmarks.fixtures import bag_builder as build
from gaze_fusion_ros.adapters.replay import replay
from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.config import DetectorSettings
from gaze_fusion_ros.detection.agreement import compare
from gaze_fusion_ros.detection.backends import choice
from gaze_fusion_ros.detection.detector import Detector
from gaze_fusion_ros.detection.lookup import load_any_model
from gaze_fusion_ros.detection.plan import Plan, Size, corners
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.samples import Label
from tests.detection.exported_networks import red_rectangle, write_hugging_face, write_ultralytics

CAMERA, BOX = Size(640, 360), [400, 200, 520, 280]
PICTURE = red_rectangle(CAMERA, BOX)
DYNAMIC = ("batch", 3, "height", "width")
LAYOUTS = ["v5", "v8", "end-to-end"]


def detector(model, **settings):
    return Detector(DetectorSettings(model=str(model), device="cpu", **settings))


def assert_finds_the_car(found, box=BOX):
    assert found.labels.tolist() == [Label.CAR]
    np.testing.assert_allclose(found.boxes[0], box, atol=3)
    assert found.scores[0] == pytest.approx(0.8, abs=0.002)


@pytest.mark.parametrize("backend", ["openvino", "onnxruntime"])
@pytest.mark.parametrize("shape", [(1, 3, 160, 160), DYNAMIC])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_ultralytics_layout_gives_boxes_in_the_image(tmp_path, layout, shape, backend):
    model = write_ultralytics(tmp_path, layout, shape)
    assert_finds_the_car(detector(model, backend=backend).detect(PICTURE))


@pytest.mark.parametrize("classes", [("car",), ("dog", "car")])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_few_classes_do_not_make_one_layout_pass_for_another(tmp_path, layout, classes):
    model = write_ultralytics(tmp_path, layout, classes=classes)
    assert_finds_the_car(detector(model).detect(PICTURE))


def test_predicted_attention_is_refused(tmp_path):
    settings = DetectorSettings(model=str(write_ultralytics(tmp_path, "v8")), device="cpu")
    with pytest.raises(GazeFusionError, match="Predicted attention needs a Darknet model"):
        Detector(settings, with_features=True)


def test_an_upright_image_is_padded_at_the_sides_and_keeps_its_shape(tmp_path):
    upright, box = Size(360, 640), [40, 400, 200, 520]
    finder = detector(write_ultralytics(tmp_path, "v8", (1, 3, 160, 224)))
    assert_finds_the_car(finder.detect(red_rectangle(upright, box)), box)
    plan = finder.plan(upright)
    assert (plan.image_size, plan.input_size) == ((90, 160), (224, 160))


@pytest.mark.parametrize("options", [{"opset": 11}, {"opset": 13}, {"opset": 20}, {"half": True}])
def test_the_graph_scales_the_image_itself_as_it_does_for_a_gpu(tmp_path, options):
    finder = detector(write_ultralytics(tmp_path, "v8", **options), backend="onnxruntime")
    plan = Plan(finder.plan(CAMERA).model, CAMERA, Size(160, 160), "fp32")
    candidates = finder.backend(plan).run(PICTURE)
    assert candidates.shape == plan.output_shape
    np.testing.assert_allclose(corners(candidates)[0] * [*CAMERA, *CAMERA], BOX, atol=1)


@pytest.mark.parametrize("backend", ["openvino", "onnxruntime"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"mask": True, "file": "onnx/model.onnx", "preprocessor": {"size": 400, "max_size": 600}},
        {
            "sigmoid": True,
            "preprocessor": {"do_normalize": False, "size": {"width": 320, "height": 320}},
        },
    ],
)
def test_a_hugging_face_folder_gives_boxes_in_the_image(tmp_path, options, backend):
    finder = detector(write_hugging_face(tmp_path / "mine", **options), backend=backend)
    assert_finds_the_car(finder.detect(PICTURE))
    assert finder.prepare(CAMERA).model == "mine"


def test_the_input_follows_the_camera_unless_the_file_fixes_it(tmp_path):
    def size(model, **settings):
        return detector(model, **settings).plan(Size(1920, 1080)).input_size

    assert size(write_hugging_face(tmp_path / "detr")) == (832, 480)
    assert size(write_ultralytics(tmp_path, "v8", DYNAMIC), input_side_px=640) == (640, 384)
    assert size(write_ultralytics(tmp_path, "v8")) == (160, 160)
    with pytest.raises(GazeFusionError, match=r"takes 160x160 only.*input_side_px"):
        size(tmp_path / "finder.onnx", input_side_px=640)


def test_the_focus_steps_aside_unless_the_network_is_a_grid_of_any_size(tmp_path):
    dynamic = detector(write_ultralytics(tmp_path, "v8", DYNAMIC))
    assert dynamic.prepare(CAMERA).close_up_size
    assert_finds_the_car(dynamic.detect(PICTURE))
    for model in write_ultralytics(tmp_path, "v8", (1, 3, 640, 640)), write_hugging_face(tmp_path):
        assert detector(model).prepare(CAMERA).close_up_size is None


def test_a_name_is_looked_up_and_darknet_keeps_its_own(tmp_path, monkeypatch, small):
    monkeypatch.setenv("GAZE_FUSION_MODELS", str(tmp_path))
    write_hugging_face(tmp_path / "someone/detr")
    assert load_any_model("someone/detr").name == "detr"
    write_ultralytics(tmp_path, "v8")
    load_any_model("finder").path.rename(small.weights.with_suffix(".onnx"))
    assert load_any_model(small.name).weights == small.weights
    with pytest.raises(GazeFusionError, match="gaze-fusion models export"):
        load_any_model("someone/else")


def last_objects(tmp_path, **options):
    picture = red_rectangle(CAMERA, np.round(build.box_at(15, 0)).astype(int))
    images = [("/camera/image", build.raw_image(n / 10, picture)) for n in range(6)]
    bag = build.write_bag(tmp_path / "bag", [*build.rig(), *images])
    model = write_hugging_face(tmp_path / "detr", **options)
    replay(bag, tmp_path / "out", settings_from({"detector.model": str(model)}))
    return json.loads((tmp_path / "out/frames.jsonl").read_text().splitlines()[-1])["objects"]


def test_a_bag_replays_with_an_onnx_file(tmp_path):
    (car,) = last_objects(tmp_path, sigmoid=True)
    assert (car["class"], car["position"][1]) == ("car", pytest.approx(0, abs=0.3))


def test_the_same_score_from_a_softmax_is_too_doubtful_to_track(tmp_path):
    assert not last_objects(tmp_path)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"backend": "torch"}, "finder is an ONNX file, which needs another --backend"),
        ({"precision": "int8"}, "runs as it was exported, in fp32, and not in int8"),
    ],
)
def test_what_cannot_serve_an_onnx_file_says_so(tmp_path, settings, message):
    with pytest.raises(GazeFusionError, match=message):
        detector(write_ultralytics(tmp_path, "v8"), **settings)


def test_on_a_gpu_auto_passes_over_back_ends_that_cannot_run_the_file(tmp_path, monkeypatch, small):
    monkeypatch.setattr(choice, "has_nvidia_gpu", lambda: True)
    monkeypatch.setattr(choice, "find_spec", lambda _: True)
    monkeypatch.setattr(choice, "import_module", lambda _: type("Gpu", (), {"has_cuda": lambda: 1}))
    path = write_ultralytics(tmp_path, "end-to-end")
    assert choice.choose_runtime(DetectorSettings(), load_any_model(str(path))).name == "tensorrt"
    proto = onnx.load(path)
    proto.graph.node.add(op_type="NonMaxSuppression")
    onnx.save(proto, path)
    runtime = choice.choose_runtime(DetectorSettings(), load_any_model(str(path)))
    assert (runtime.name, runtime.device) == ("onnxruntime", "gpu")
    assert choice.choose_runtime(DetectorSettings(), small).name == "tensorrt"


def test_empty_rows_do_not_fail_the_check_of_a_back_end_nor_hide_a_lost_box():
    empty = np.zeros((40, 5), np.float32)
    one_box = np.vstack([[0.5, 0.5, 0.1, 0.1, 0.9], empty[1:]])
    assert compare(one_box, one_box, "fp32")
    assert compare(empty, empty, "fp32")
    assert not compare(empty, one_box, "fp32")
    assert not compare(one_box, empty, "fp32")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": "classify"}, "no detector.*its task is classify"),
        ({"head": "RTDETRDecoder"}, "RT-DETR, whose layout is not supported"),
        ({"names": None}, r"does not name its classes.*finder\.names"),
        ({"names": "print(1)"}, "metadata whose `names` cannot be read"),
        ({"names": "-" * 100_000 + "1"}, "metadata whose `names` cannot be read"),
        ({"names": {0: "car", 9: "bus"}}, "without gaps"),
        ({"names": ["car"] * 9}, r"gives output0 \(1 x 8 x 2\), where 9 classes make"),
        ({"classes": ("cat", "dog")}, "none of the classes that we use.*but cat, dog"),
        ({"classes": ("0", "1", "2")}, "none of the classes that we use"),
        ({"shape": (1, 1, 160, 160)}, r"takes images \(1 x 1 x 160 x 160\), not one image"),
        ({"shape": (1, 128)}, "not one image"),
        ({"shape": (8, 3, 160, 160)}, "takes 8 images at once"),
        ({"opset": 10}, "has opset 10"),
        ({"gain": 10}, "scores are not in 0 to 1"),
    ],
)
def test_a_file_that_we_would_misread_is_refused(tmp_path, options, message):
    with pytest.raises(GazeFusionError, match=message):
        detector(write_ultralytics(tmp_path, "v8", **options)).prepare(CAMERA)


def test_a_damaged_name_inside_a_network_is_one_error(tmp_path):
    path = write_ultralytics(tmp_path, "v8", ("batch", 3, "height", "width"))
    path.write_bytes(path.read_bytes().replace(b"Greater", b"Gr\xcdater"))
    with pytest.raises(GazeFusionError, match="cannot take an image"):
        detector(path)


def test_one_row_a_cell_is_not_taken_for_yolov5(tmp_path):
    with pytest.raises(GazeFusionError, match=r"no detector.*with anchors"):
        detector(write_ultralytics(tmp_path, "v5", (1, 3, 8, 16)))


def test_a_names_file_renames_the_classes_if_it_has_them_all(tmp_path):
    model = write_ultralytics(tmp_path, "v8", classes=("Hund", "Auto"))
    (tmp_path / "finder.names").write_text("dog\ncar\n")
    assert_finds_the_car(detector(model).detect(PICTURE))
    (tmp_path / "finder.names").write_text("car\n")
    with pytest.raises(GazeFusionError, match="has 2 classes"):
        detector(model)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model.onnx", "<html>Not found</html>", "cannot be read as ONNX"),
        ("model.onnx", "", "holds no ONNX graph"),
        ("model.onnx", None, "holds no model.onnx.*models export"),
        ("config.json", None, r"Cannot use .*config\.json: No such file"),
        ("config.json", "{}", "it has no id2label"),
        ("config.json", '{"model_type": "rt_detr", "id2label": {}}', "preprocessor_config.json"),
        ("config.json", '{"model_type": "detr", "id2label": {"0": "car"}}', "gives 5 logits"),
        ("config.json", '{"model_type": "detr", "id2label": {"3": "LABEL_3"}}', "but LABEL_3"),
    ],
)
def test_a_damaged_folder_is_refused(tmp_path, name, content, message):
    (write_hugging_face(tmp_path) / name).unlink()
    if content is not None:
        (tmp_path / name).write_text(content)
    with pytest.raises(GazeFusionError, match=message):
        detector(tmp_path)


@pytest.mark.parametrize(("name", "message"), [("a.pt", "format=onnx"), ("a.onnx", "no model at")])
def test_a_pickle_and_a_missing_file_are_named(name, message):
    with pytest.raises(GazeFusionError, match=message):
        detector(name)
