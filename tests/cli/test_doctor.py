import os

from benchmarks.fixtures.networks import write_sparse_model
from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.cli.doctor import _check_detection
from gaze_fusion_ros.config import DetectorSettings
from gaze_fusion_ros.detection.backends import openvino_cpu
from gaze_fusion_ros.detection.checkup import check_backends
from gaze_fusion_ros.detection.plan import Size
from tests.attention_drives import DEMO, write_generator
from tests.cli.command import gaze_fusion, succeeds


def test_each_back_end_is_checked_and_timed_and_so_is_ros(tmp_path):
    lines = succeeds(
        "doctor", "--size", "320x180", "--model", write_sparse_model(tmp_path)
    ).splitlines()
    for name in ("openvino", "onnxruntime", "torch"):
        (line,) = (line for line in lines if f"{name} on the CPU" in line)
        assert line.startswith("ok")
        assert " ms; against the reference, IoU" in line
    assert lines[0].startswith("ok     pipeline: 10 drawn frames")
    assert lines[-1].startswith("ok     ROS")


def test_a_missing_model_fails_with_its_remedy():
    result = gaze_fusion("doctor", "--backend", "openvino")
    assert result.returncode == 1
    assert "FAILED openvino on the CPU: there is no model" in result.stdout


def test_a_back_end_with_wrong_boxes_fails(tmp_path, monkeypatch):
    run = openvino_cpu.OpenVinoBackend.run
    monkeypatch.setattr(
        openvino_cpu.OpenVinoBackend, "run", lambda self, image: run(self, 255 - image)
    )
    settings = DetectorSettings(model=str(write_sparse_model(tmp_path)), backend="openvino")
    (finding,) = check_backends(settings, Size(320, 180), print)
    assert finding.verdict == "FAILED"


def test_with_attention_predicted_its_graph_and_its_generator_are_checked(tmp_path, monkeypatch):
    generator, layers = write_generator(tmp_path / "mine.onnx"), []
    load = openvino_cpu.load
    monkeypatch.setattr(
        openvino_cpu, "load", lambda job: layers.append(job.plan.feature_layer) or load(job)
    )

    def findings(**more):
        values = DEMO | {
            "detector.backend": "openvino",
            "predicted_attention.model": str(generator),
        }
        return _check_detection(settings_from(values | more), "320x180")

    checks = findings()
    assert (next(checks).verdict, any(layers)) == ("ok", True)
    assert "mine.onnx gives a map" in next(checks).text
    *_, misfit = findings(**{"detector.focus": False})
    assert (misfit.verdict, "was trained for" in misfit.text) == ("FAILED", True)


def test_a_library_that_crashes_is_named_with_a_remedy(tmp_path):
    (tmp_path / "numba.py").write_text("raise ValueError('numpy.dtype size changed')")
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    result = gaze_fusion(
        "doctor", "--model", "demo", "--backend", "openvino", env=os.environ | {"PYTHONPATH": path}
    )
    first, *_, last = result.stdout.splitlines()
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    assert first.startswith("FAILED pipeline: numba ")
    assert f"{tmp_path}/numba.py (ValueError: numpy.dtype size changed)" in first
    assert "pip install --upgrade numba" in first
    assert "ROS" in last
