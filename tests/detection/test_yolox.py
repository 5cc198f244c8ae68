"""YOLOX's exports: a tiny network with its head, and the real one where it is at hand."""

import json

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.reference_data import DATA, MODELS, needs_reference_data
from gaze_fusion_ros.adapters.replay import replay
from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.detection.onnx.nodes import OnnxNodes
from gaze_fusion_ros.detection.plan import Plan, Size, corners
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.samples import Label
from tests.detection.exported_networks import red_rectangle
from tests.detection.test_exported import detector

AUTOWARE = "UNKNOWN\nCAR\nTRUCK\nBUS\nBICYCLE\nMOTORBIKE\nPEDESTRIAN\nANIMAL\n"
CAMERA, SIDE_PX = Size(640, 384), 320
# At half the size, this square fills one cell of stride 16, and the network doubles its width.
PICTURE, BOX = red_rectangle(CAMERA, [416, 224, 448, 256]), [400, 224, 464, 256]
NANO = MODELS / "yolox-nano.onnx"


def write_yolox(folder, ending="plain", classes=80, found=2, strides=(8, 16, 32), *, rigid=False):
    """A cell of stride 16 scores up to 0.8 if it is all red, given BGR in 0 to 255."""
    net, fields, grids = OnnxNodes(11), classes + 5, []
    for stride in strides:
        weights, biases = np.zeros((fields, 3, 1, 1)), np.full(fields, -30.0)
        biases[[0, 1, 2, 3, 5 + found]] = 0.5, 0.5, np.log(2), 0, np.log(4)
        weights[4, 2], biases[4] = 0.5 * (stride == 16), -115
        cells = net.node("AveragePool", "images", kernel_shape=[stride] * 2, strides=[stride] * 2)
        head = net.node("Conv", cells, net.constant(weights), net.constant(biases))
        head = net.join([net.part(head, 0, 4), net.sigmoid(net.part(head, 4, fields))], 1)
        count = (SIDE_PX // stride) ** 2 if rigid else -1
        grids.append(net.node("Reshape", head, net.array([1, fields, count])))
    outputs = [net.node("Transpose", net.join(grids, 2), perm=(0, 2, 1))]
    if ending in ("decoded", "plugin"):  # Only that it changes the rows matters.
        outputs = [net.exp(outputs[0])]
    if ending == "plugin":
        net.node("EfficientNMS_TRT", outputs[0], outputs[0], name="num_detections")
        outputs = ["num_detections", "detection_boxes", "detection_scores", "detection_classes"]
        net.nodes[-1].output.extend(outputs[1:])
    if ending == "segmentation":
        outputs.append(net.node("Relu", "images"))
    graph = helper.make_graph(
        net.nodes,
        "yolox",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, (1, 3, SIDE_PX, SIDE_PX))],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        net.constants,
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 11)], ir_version=6)
    onnx.save(model, folder / "yolox.onnx")
    return folder / "yolox.onnx"


def assert_finds(label, model, **settings):
    found = detector(model, input_side_px=SIDE_PX, focus=False, **settings).detect(PICTURE)
    assert found.labels.tolist() == [label]
    np.testing.assert_allclose(found.boxes[0], BOX, atol=0.1)
    assert found.scores[0] == pytest.approx(0.8, abs=0.002)


@pytest.mark.parametrize("backend", ["openvino", "onnxruntime"])
@pytest.mark.parametrize("ending", ["plain", "decoded", "plugin", "segmentation"])
def test_each_export_gives_boxes_in_the_image(tmp_path, ending, backend):
    assert_finds(Label.CAR, write_yolox(tmp_path, ending), backend=backend)


@pytest.mark.parametrize("strides", [(8, 16, 32, 64), (8, 16, 32, 4)])
def test_a_fourth_head_is_known_by_its_rows(tmp_path, strides):
    assert_finds(Label.CAR, write_yolox(tmp_path, strides=strides))


def test_it_gets_two_views_unless_a_shape_inside_is_fixed(tmp_path):
    info = detector(write_yolox(tmp_path)).prepare(CAMERA)
    assert info.input_size.height < SIDE_PX < info.input_size.width < info.close_up_size.width
    rigid = write_yolox(tmp_path, rigid=True)
    info = detector(rigid).prepare(CAMERA)
    assert (info.input_size, info.close_up_size) == ((SIDE_PX, SIDE_PX), None)
    assert_finds(Label.CAR, rigid)


@pytest.mark.parametrize(
    ("number", "label"),
    [(1, Label.CAR), (4, Label.CYCLIST), (5, Label.MOTORCYCLIST), (6, Label.PERSON)],
)
def test_autowares_label_file_names_the_classes(tmp_path, number, label):
    (tmp_path / "label.txt").write_text(AUTOWARE)
    assert_finds(label, write_yolox(tmp_path, classes=8, found=number))


def test_a_coco_model_beside_autowares_label_file_keeps_its_own_classes(tmp_path):
    (tmp_path / "label.txt").write_text(AUTOWARE)
    assert_finds(Label.CAR, write_yolox(tmp_path))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classes": 8}, r"has 8 classes\. Name each on a line of .*yolox\.names"),
        ({"strides": (16, 32)}, r"like YOLOX's, but gives .* \(1 x 500 x 85\)"),
    ],
)
def test_classes_and_strides_are_never_guessed(tmp_path, options, message):
    with pytest.raises(GazeFusionError, match=message):
        detector(write_yolox(tmp_path, **options))


def test_a_bag_replays_with_it(tmp_path):
    images = [("/camera/image", build.raw_image(n / 10, PICTURE[:360])) for n in range(6)]
    bag = build.write_bag(tmp_path / "bag", [*build.rig(), *images])
    values = {"detector.model": str(write_yolox(tmp_path)), "detector.input_side_px": SIDE_PX}
    replay(bag, tmp_path / "out", settings_from(values | {"detector.focus": False}))
    last = json.loads((tmp_path / "out/frames.jsonl").read_text().splitlines()[-1])
    assert [user["class"] for user in last["objects"]] == ["car"]


@needs_reference_data
def test_the_real_network_gives_what_the_papers_equations_make_of_its_own_output():
    picture = cv2.resize(cv2.imread(str(min((DATA / "stills").rglob("*.jpg")))), (416, 234))
    padded = cv2.copyMakeBorder(picture, 0, 182, 0, 0, cv2.BORDER_CONSTANT, value=(114,) * 3)
    blob = cv2.dnn.blobFromImage(padded)
    rows = onnxruntime.InferenceSession(NANO).run(None, {"images": blob})[0][0]
    cells = [(x, y, s) for s in (8, 16, 32) for y in range(416 // s) for x in range(416 // s)]
    finder = detector(NANO)
    scores = (rows[:, 4:5] * rows[:, 5:])[:, list(finder.model.kinds)].max(axis=1)
    (x, y, stride), best = cells[scores.argmax()], rows[scores.argmax()]
    centre, size = (best[:2] + np.array([x, y])) * stride, np.exp(best[2:4]) * stride

    ours = finder.backend(Plan(finder.model, Size(416, 234), Size(416, 416), "fp32")).run(picture)
    assert ours[0, 4:].max() == pytest.approx(scores.max(), abs=1e-3)
    assert scores.max() > 0.5
    box = corners(ours)[0] * [416, 234, 416, 234]
    np.testing.assert_allclose(box, [*(centre - size / 2), *(centre + size / 2)], atol=0.05)
