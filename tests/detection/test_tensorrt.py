"""The TensorRT back end's engine cache and refusals, with no GPU."""

import importlib
import sys

import numpy as np
import pytest

from benchmarks.fixtures.networks import write_small_model
from gaze_fusion_ros.config import DetectorSettings
from gaze_fusion_ros.detection.agreement import drawn_street
from gaze_fusion_ros.detection.aim import Focus
from gaze_fusion_ros.detection.backends import choice
from gaze_fusion_ros.detection.detector import Detector
from gaze_fusion_ros.detection.plan import Size
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.support.cache import cache_folder
from tests.detection.two_cameras import SHAPES, assert_two_cameras_agree_with_the_cpu

pytest.importorskip("tensorrt_lean")
from tests.detection.fake_tensorrt import FakeTensorRt, HostGraph

MODULE = "gaze_fusion_ros.detection.backends.tensor_rt"
CAMERA = Size(320, 180)


@pytest.fixture
def tensorrt(monkeypatch, tmp_path):
    fake = FakeTensorRt()
    fake.gpu = "Orin 8.7"
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setitem(sys.modules, "tensorrt", fake)
    monkeypatch.setattr(choice, "has_nvidia_gpu", lambda: True)
    backend = importlib.import_module(MODULE)
    monkeypatch.setattr(backend, "CudaGraph", HostGraph)
    monkeypatch.setattr(backend, "gpu_name", lambda: fake.gpu)
    yield fake
    del sys.modules[MODULE]


def start(model, camera=CAMERA, report=lambda _: None, **settings):
    settings = DetectorSettings(model=str(model.weights), **{"focus": False, **settings})
    detector = Detector(settings, report=report)
    detector.prepare(camera)
    return detector


def engines():
    return list(cache_folder().glob("built/*.engine"))


def test_auto_takes_tensorrt_says_so_and_gives_the_cpus_boxes(tensorrt, small):
    notes, picture = [], drawn_street(CAMERA)
    found = start(small, report=notes.append, precision="fp32").detect(picture)
    expected = start(small, device="cpu").detect(picture)
    assert "tensorrt on the GPU, fp32" in notes[0]
    assert "building a TensorRT" in notes[1]
    assert tensorrt.builds == 1
    np.testing.assert_allclose(found.scores[:5], expected.scores[:5], atol=0.01)


def test_a_focus_needs_no_engine_beyond_the_two_prepared_and_gives_the_cpus_boxes(tensorrt, small):
    picture, focus = drawn_street(CAMERA), Focus(0.45)
    detector = start(small, focus=True, precision="fp32", input_side_px=320)
    assert tensorrt.builds == 2
    found = detector.detect(picture, focus=focus)
    expected = start(small, focus=True, device="cpu", input_side_px=320).detect(
        picture, focus=focus
    )
    assert tensorrt.builds == 2
    np.testing.assert_allclose(found.scores[:5], expected.scores[:5], atol=0.01)


def test_an_engine_with_features_passes_its_check_and_gives_the_cpus(tensorrt, small):
    def features(device):
        settings = DetectorSettings(model=str(small.weights), device=device, precision="fp32")
        detector = Detector(settings, one_camera=False, with_features=True)
        return detector.search(drawn_street(CAMERA))[1]

    np.testing.assert_allclose(features("gpu"), features("cpu"), atol=1e-3)
    assert tensorrt.builds == 2  # One for each view.


def test_two_cameras_take_an_engine_for_each_view_and_give_the_cpus_boxes(tensorrt):
    assert_two_cameras_agree_with_the_cpu("tensorrt")
    assert tensorrt.builds == len(engines()) == SHAPES


def test_an_engine_is_built_once(tensorrt, small):
    notes = []
    start(small)
    start(small, report=notes.append)
    assert tensorrt.builds == 1
    assert notes == ["detector: small at 240x128, tensorrt on the GPU, fp16"]


def test_each_model_version_gpu_precision_and_camera_has_its_own_engine(tensorrt, small, tmp_path):
    start(small)
    start(small, precision="fp32")
    start(small, camera=Size(640, 360))
    tensorrt.gpu = "RTX 4090 8.9"
    start(small)
    tensorrt.__version__ = "10.3.0"
    start(small)
    write_small_model(tmp_path, seed=1)
    start(small)
    assert tensorrt.builds == len(engines()) == 6


def test_a_damaged_engine_is_rebuilt(tensorrt, small):
    start(small)
    (engine,) = engines()
    engine.write_bytes(engine.read_bytes()[:-100])
    start(small)
    start(small)
    assert (tensorrt.builds, len(engines())) == (2, 1)


def test_an_engine_that_does_not_load_is_replaced(tensorrt, small):
    start(small)
    tensorrt.engine_format = b"format 2"
    start(small)
    start(small)
    assert (tensorrt.builds, len(engines())) == (2, 1)


def test_an_engine_with_wrong_boxes_is_refused_every_time(tensorrt, small):
    tensorrt.output_gain = 0.8
    for _ in range(2):
        with pytest.raises(GazeFusionError, match="refused: its boxes disagree with the CPU's"):
            start(small)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("parse", r"cannot read the model \(no importer for Frobnicate\)"),
        ("build", "cannot build an engine"),
        ("load", "cannot load the engine that it has just built"),
        ("context", "lack of GPU memory"),
        ("run", "cannot run its engine"),
    ],
)
def test_a_failure_is_an_error_and_never_a_fall_back(tensorrt, small, step, message):
    tensorrt.failing = step
    with pytest.raises(GazeFusionError, match=message):
        start(small)


def test_an_old_tensorrt_is_refused(tensorrt, small):
    tensorrt.__version__ = "8.6.2"
    with pytest.raises(GazeFusionError, match=r"8\.6\.2 is too old"):
        start(small)


def test_a_dead_driver_is_an_error_if_asked_for_and_is_reported_otherwise(
    tensorrt, small, monkeypatch
):
    monkeypatch.setattr(choice, "has_nvidia_gpu", lambda: False)
    with pytest.raises(GazeFusionError, match="no NVIDIA GPU answers"):
        start(small, backend="tensorrt")
    notes = []
    start(small, report=notes.append)
    assert "tensorrt on the GPU cannot run, as no NVIDIA GPU answers" in notes[0]
    assert "openvino on the CPU" in notes[1]
    assert not tensorrt.builds


def test_pictures_of_many_sizes_share_an_engine(tensorrt, small):
    detector = Detector(DetectorSettings(model=str(small.weights)), one_camera=False)
    for size in (CAMERA, Size(640, 360), Size(1280, 722)):
        detector.detect(drawn_street(size))
    assert tensorrt.builds == 2  # One for each view.


def test_a_library_that_does_not_import_is_passed_over_with_its_reason(
    tensorrt, small, monkeypatch
):
    def broken(name):
        if name == MODULE:
            raise ImportError("libnvinfer.so.10 is missing")
        return importlib.import_module(name)

    monkeypatch.setattr(choice, "import_module", broken)
    notes = []
    start(small, report=notes.append)
    assert "does not load (libnvinfer.so.10 is missing)" in notes[0]
    assert "openvino on the CPU" in notes[-1]
    assert not tensorrt.builds


def test_a_librarys_own_exception_becomes_one_message(tensorrt, small, monkeypatch):
    def out_of_memory(*_):
        raise RuntimeError("CUDA out of memory\nand forty more lines")

    monkeypatch.setattr(sys.modules[MODULE], "CudaGraph", out_of_memory)
    with pytest.raises(GazeFusionError, match=r"cannot load small: CUDA out of memory\. Choose"):
        start(small)
    assert tensorrt.builds == 1
