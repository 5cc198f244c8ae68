import pytest

from gaze_fusion_ros.config import DetectorSettings
from gaze_fusion_ros.detection.backends import Job, choice, onnx_runtime
from gaze_fusion_ros.detection.detector import Detector
from gaze_fusion_ros.detection.plan import Plan, Size
from gaze_fusion_ros.errors import GazeFusionError

pytestmark = pytest.mark.skipif(choice.has_nvidia_gpu(), reason="needs a machine with no GPU")


def test_auto_takes_openvino_on_a_cpu_and_fp32_for_a_model_with_no_table(small):
    info = Detector(DetectorSettings(model=str(small.weights))).prepare(Size(640, 360))
    assert (info.backend, info.device, info.precision) == ("openvino", "cpu", "fp32")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"backend": "tensorrt"}, r"tensorrt is not installed: run `pip install '.\[tensorrt\]'`"),
        ({"backend": "onnxruntime", "device": "gpu"}, "no NVIDIA GPU answers"),
        ({"backend": "onnxruntime", "precision": "fp16"}, "no NVIDIA GPU answers"),
        ({"backend": "openvino", "device": "gpu"}, "do not go together"),
        ({"backend": "torch", "precision": "int8"}, "do not go together"),
        ({"precision": "int8"}, "no INT8 calibration table.*models calibrate"),
    ],
)
def test_what_was_asked_for_and_cannot_run_is_an_error(small, settings, message):
    with pytest.raises(GazeFusionError, match=message):
        Detector(DetectorSettings(model=str(small.weights), **settings))


def test_a_back_end_that_could_use_a_gpu_says_why_it_does_not(small):
    notes = []
    Detector(DetectorSettings(model=str(small.weights), backend="onnxruntime"), report=notes.append)
    assert notes[0].startswith("onnxruntime on the GPU cannot run, as no NVIDIA GPU answers")


def test_a_cpu_build_is_named_as_what_keeps_the_gpu_idle(monkeypatch):
    monkeypatch.setattr(choice, "has_nvidia_gpu", lambda: True)
    with pytest.raises(GazeFusionError, match=r"installed onnxruntime cannot use.*onnxruntime-gpu"):
        choice.choose_runtime(DetectorSettings(backend="onnxruntime", device="gpu"))


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_onnxruntimes_own_fall_back_to_the_cpu_is_refused(small):
    plan = Plan(small, Size(64, 64), Size(64, 64), "fp16")
    with pytest.raises(GazeFusionError, match="could not load CUDA"):
        onnx_runtime.load(Job(plan, "gpu"))
