"""Every back end that a CPU can run gives the reference's boxes."""

import ctypes
import os
import subprocess
import sys
import threading

import cv2
import numpy as np
import onnx
import pytest

from benchmarks.fixtures.reference_data import needs_reference_data
from gaze_fusion_ros.config import DetectorSettings
from gaze_fusion_ros.detection.agreement import check_against_reference, compare, drawn_street
from gaze_fusion_ros.detection.backends import Job, choice, onnx_model, onnx_runtime, openvino_cpu
from gaze_fusion_ros.detection.backends.choice import RUNTIMES
from gaze_fusion_ros.detection.calibrate import measure_ranges, share_kept
from gaze_fusion_ros.detection.detector import Detector
from gaze_fusion_ros.detection.plan import Plan, Size
from tests.detection.two_cameras import assert_two_cameras_agree_with_the_cpu

CAMERA, INPUT = Size(640, 360), Size(192, 112)
STILL, STILL_INPUT = Size(1280, 720), Size(608, 352)


@pytest.fixture(params=[r for r in RUNTIMES if r.device == "cpu"], ids=lambda r: r.name)
def runtime(request):
    if obstacle := request.param.obstacle():
        pytest.skip(obstacle)
    return request.param


def test_every_kind_of_layer_and_the_scaling_agree_with_the_reference(runtime, small):
    plan = Plan(small, CAMERA, INPUT, "fp32")
    assert check_against_reference(runtime.load(Job(plan, "cpu")), plan)


@needs_reference_data
def test_the_gpus_graph_gives_the_cpus_boxes_on_real_frames(runtime, tiny, stills):
    """FP16, with scaling in the graph, against FP32 on an image that OpenCV has scaled."""
    as_on_a_gpu = runtime.load(Job(Plan(tiny, STILL, STILL_INPUT, "fp16"), "cpu"))
    reference = onnx_runtime.load(Job(Plan(tiny, STILL_INPUT, STILL_INPUT, "fp32"), "cpu"))
    for image in stills[:2]:
        expected = reference.run(cv2.resize(image, STILL_INPUT))
        assert compare(as_on_a_gpu.run(image), expected, "fp16")


def test_onnxruntime_runs_all_cuda_graphs_on_one_thread(monkeypatch):
    """Its CPU provider and host memory stand in for CUDA's."""
    library, threads = onnx_runtime.onnxruntime, set()
    allocate = library.OrtValue.ortvalue_from_shape_and_type

    class Session(library.InferenceSession):
        def run_with_iobinding(self, binding):
            threads.add(threading.get_ident())
            super().run_with_iobinding(binding)

    monkeypatch.setattr(choice, "has_nvidia_gpu", lambda: True)
    monkeypatch.setattr(onnx_runtime, "has_cuda", lambda: True)
    monkeypatch.setattr(onnx_runtime, "_cuda_session", lambda model, **_: Session(model))
    monkeypatch.setattr(
        library.OrtValue, "ortvalue_from_shape_and_type", lambda *form: allocate(*form[:2], "cpu")
    )
    assert_two_cameras_agree_with_the_cpu("onnxruntime")
    assert len(threads) == 1


def test_the_fp16_graph_is_valid_and_decodes_in_fp32(small):
    model = onnx.load_from_string(onnx_model(Plan(small, CAMERA, INPUT, "fp16")))
    onnx.checker.check_model(model, full_check=True)
    graph = onnx.shape_inference.infer_shapes(model).graph
    types = {value.name: value.type.tensor_type.elem_type for value in graph.value_info}

    def standard_types(*operators):
        return {types[node.output[0]] for node in graph.node if node.op_type in operators}

    assert standard_types("Conv", "Resize") == {onnx.TensorProto.FLOAT16}
    assert standard_types("Exp", "Sigmoid") == {onnx.TensorProto.FLOAT}
    # TensorRT can do nothing else with bytes.
    assert [node.op_type for node in graph.node if "image" in node.input] == ["Cast"]


def test_int8_runs_every_convolution_on_bytes_and_stays_near_fp32(small):
    table = measure_ranges(Plan(small, INPUT, INPUT, "fp32"), [drawn_street(INPUT)])
    plan = Plan(small, INPUT, INPUT, "int8", table)
    compiled = openvino_cpu.compile_model(onnx_model(plan), 1).get_runtime_model()
    layers = [operation.get_rt_info() for operation in compiled.get_ops()]
    precisions = [
        i["runtimePrecision"].astype(str) for i in layers if i["layerType"] == "Convolution"
    ]
    assert set(precisions) == {"u8"}
    assert check_against_reference(openvino_cpu.load(Job(plan, "cpu")), plan)


@needs_reference_data
def test_the_bundled_table_keeps_the_detections_of_fp32(tiny, stills):
    plan = Detector(DetectorSettings(model=str(tiny.weights), precision="int8")).plan(STILL)
    assert share_kept(plan, [cv2.resize(image, plan.image_size) for image in stills]) >= 0.98


@pytest.mark.parametrize(
    "damage",
    [
        lambda rows: np.full_like(rows, np.nan),
        np.zeros_like,
        lambda rows: rows + np.eye(rows.shape[1], dtype="f4")[0] * 0.02,
        lambda rows: rows * np.where(np.arange(rows.shape[1]) < 4, 1, 0.7),
        lambda rows: rows[len(rows) // 100 :],
    ],
    ids=["not finite", "all zero", "shifted", "weaker", "best ones missing"],
)
def test_the_check_sees_wrong_boxes(small, damage):
    rows = onnx_runtime.load(Job(Plan(small, INPUT, INPUT, "fp32"), "cpu")).run(drawn_street(INPUT))
    assert compare(rows[::-1], rows, "fp16")
    assert not compare(damage(rows), rows, "fp16")


def test_dropped_models_leave_the_stack_for_signals_in_place(small):
    """It would be freed memory otherwise, on which Ctrl-C may crash the process."""

    def signal_stack():
        stack = (ctypes.c_size_t * 3)()
        ctypes.CDLL(None).sigaltstack(None, stack)
        return list(stack)

    model = onnx_model(Plan(small, INPUT, INPUT, "fp32"))
    first = openvino_cpu.compile_model(model, 1)
    before = signal_stack()
    second = openvino_cpu.compile_model(model, 1)
    assert signal_stack() == before
    del first, second
    assert signal_stack() == before


def test_openvino_has_inferred_once_before_any_worker_can(small, monkeypatch):
    """Two first inferences at once deadlock, but too seldom for a test to wait for it."""
    request, calls = openvino_cpu.openvino.InferRequest, []
    monkeypatch.setattr(request, "infer", lambda *_, **options: calls.append(options) or [None])
    backend = openvino_cpu.load(Job(Plan(small, INPUT, INPUT, "fp32"), "cpu", workers=2))
    (on_loading,) = calls
    backend.run(drawn_street(INPUT))
    assert calls[1] == on_loading


def test_importing_the_back_ends_starts_no_telemetry(tmp_path):
    """Both libraries store an identifier in the home folder before they send anything."""
    modules = ", ".join(module.__name__ for module in (openvino_cpu, onnx_runtime))
    script = f"import sys, {modules}; assert not sys.modules['openvino_telemetry']"
    environment = {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    assert not list(tmp_path.iterdir())
