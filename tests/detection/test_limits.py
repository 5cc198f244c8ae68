"""Networks beyond the limits are refused, in a process that has too little memory to try them."""

import json
import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from benchmarks.fixtures.networks import SMALL_CFG, write_random_weights, write_small_model
from gaze_fusion_ros.detection.attention.predictor import AttentionPredictor
from gaze_fusion_ros.detection.onnx.file import OnnxFile
from gaze_fusion_ros.errors import GazeFusionError
from tests.detection.exported_networks import write_hugging_face, write_ultralytics

HUGE_BYTES = 2**33
JOIN, DOUBLING = "layers=-1,-3,-4\n", "[route]\nlayers=-1,-1\n"
CAPPED = """
import json, resource, sys
from gaze_fusion_ros.config import DetectorSettings
from gaze_fusion_ros.detection.detector import Detector
from gaze_fusion_ros.detection.onnx import layouts
from gaze_fusion_ros.detection.plan import Size

used_bytes = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used_bytes + 2**28,) * 2)
for settings in json.load(sys.stdin):
    try:
        print(Detector(DetectorSettings(device="cpu", **settings)).prepare(Size(1920, 1080)))
    except Exception as error:
        print(repr(error))
"""


def darknet(old, new):
    def write(folder):
        weights = write_small_model(folder)
        weights.with_suffix(".cfg").write_text(SMALL_CFG.replace(old, new, 1))
        return {"model": weights}

    return write


def inflated(write_model, name):
    def write(folder):
        model = write_model(folder)
        (folder / name).touch()
        os.truncate(folder / name, HUGE_BYTES)  # It takes no room on the disk.
        return {"model": model}

    return write


def exported(**options):
    return lambda folder: {"model": write_ultralytics(folder, "v8", **options)}


def too_wide_at_this_input(folder):
    (folder / "wide.cfg").write_text(SMALL_CFG.replace("filters=16", "filters=2048", 1))
    return {"model": write_random_weights(folder / "wide.cfg"), "input_side_px": 2048}


def with_external(location):
    def write(folder):
        path = write_ultralytics(folder, "v8")
        model = onnx.load(path)
        tensor = model.graph.initializer.add(name="far", data_type=TensorProto.FLOAT, dims=[1])
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value=location.format(folder.parent))
        path.write_bytes(model.SerializeToString())
        (folder.parent / "other.bin").write_bytes(bytes(4))
        (folder / "link.bin").symlink_to(folder.parent / "other.bin")
        return path

    return write


def outside(location):
    return lambda folder: {"model": with_external(location)(folder)}


def swelling(folder):
    path = write_ultralytics(folder, "v8")
    model = onnx.load(path)
    model.graph.initializer.append(numpy_helper.from_array(np.array([2**16, 2**16]), "sides"))
    model.graph.node.append(helper.make_node("ConstantOfShape", ["sides"], ["zeros"]))
    onnx.save(model, path)
    return {"model": path}


def wide_preprocessor(folder):
    return {"model": write_hugging_face(folder, preprocessor={"size": {"shortest_edge": 10**6}})}


CASES = {
    "layers": (darknet("[dropout]", "[dropout]\n" * 50_000), "layers, and the limit is 2,000"),
    "filters": (darknet("32\nsize=1", "1000000\nsize=1"), "bytes of weights, and the limit"),
    "window": (darknet("size=9", "size=99999"), "size is 99999, and must be from 1 to 256"),
    "stride": (darknet("stride=2", "stride=4096"), "cells span 4,096 pixels"),
    "side": (darknet("width=160", "width=160000"), "width is 160000"),
    "routes": (darknet(JOIN, JOIN + DOUBLING * 20), "bytes of weights, and the limit"),
    "wide layers": (darknet(JOIN, JOIN + DOUBLING * 12 + "[max]\n" * 200), "output of all layers"),
    "input size": (too_wide_at_this_input, "for the output of one layer"),
    "weights": (inflated(write_small_model, "small.weights"), "has 8,589,934,592 bytes, but"),
    **{
        name: (inflated(write_small_model, name), "limit for a model's description")
        for name in ("small.cfg", "small.names", "small.int8.json")
    },
    "config.json": (inflated(write_hugging_face, "config.json"), "limit for a model's description"),
    "onnx": (inflated(write_hugging_face, "model.onnx"), "bytes of weights, and the limit"),
    "external weights": (inflated(with_external("more.bin"), "more.bin"), "bytes of weights"),
    "parent folder": (outside("../other.bin"), "outside its folder"),
    "absolute path": (outside("{}/other.bin"), "outside its folder"),
    "link": (outside("link.bin"), "outside its folder"),
    "fixed size": (exported(shape=(1, 3, 10**5, 10**5)), "sides of at most 4,096"),
    "imgsz": (exported(imgsz=[10**5] * 2), "`imgsz` cannot be read, or is too large"),
    "preprocessor": (wide_preprocessor, "less than or equal to 4096"),
    "tensor": (swelling, "for the output of one layer"),
}


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    settings = [write(tmp_path_factory.mktemp("model")) for write, _ in CASES.values()]
    given = json.dumps(settings, default=str)
    lines = subprocess.check_output([sys.executable, "-c", CAPPED], input=given, text=True)
    return dict(zip(CASES, lines.splitlines(), strict=True))


@pytest.mark.parametrize("case", CASES)
def test_a_network_beyond_a_limit_is_refused_with_its_cause(answers, case):
    assert answers[case].startswith("GazeFusionError")
    assert CASES[case][1] in answers[case]


def test_weights_in_a_file_beside_the_network_are_read(tmp_path):
    path = write_ultralytics(tmp_path, "v8")
    whole = OnnxFile(path).proto.graph.initializer
    onnx.save(onnx.load(path), path, save_as_external_data=True, size_threshold=0)
    assert len(list(tmp_path.iterdir())) == 2
    assert [t.raw_data for t in OnnxFile(path).proto.graph.initializer] == [
        t.raw_data for t in whole
    ]


def test_a_generator_that_is_huge_or_swells_or_names_other_files_is_refused(tmp_path):
    with pytest.raises(GazeFusionError, match="takes weights from other files"):
        AttentionPredictor.read(with_external("link.bin")(tmp_path))
    with pytest.raises(GazeFusionError, match="for the output of one layer"):
        AttentionPredictor.read(path := swelling(tmp_path)["model"])
    os.truncate(path, HUGE_BYTES)
    with pytest.raises(GazeFusionError, match="bytes of weights"):
        AttentionPredictor.read(path)
