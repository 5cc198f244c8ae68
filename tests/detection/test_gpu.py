"""The tests that need an NVIDIA GPU."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from benchmarks.fixtures.reference_data import needs_reference_data
from gaze_fusion_ros.config import DetectorSettings
from gaze_fusion_ros.detection.agreement import check_against_reference, compare, drawn_street
from gaze_fusion_ros.detection.backends import Job
from gaze_fusion_ros.detection.backends.choice import RUNTIMES, has_nvidia_gpu, reference_runtime
from gaze_fusion_ros.detection.darknet.forward import CandidateFinder
from gaze_fusion_ros.detection.detector import Detector
from gaze_fusion_ros.detection.plan import Plan, Size
from gaze_fusion_ros.geometry.boxes import iou

pytestmark = pytest.mark.skipif(not has_nvidia_gpu(), reason="no NVIDIA GPU")
CAMERA = Size(640, 360)


@pytest.fixture(params=[r for r in RUNTIMES if r.device == "gpu"], ids=lambda r: r.name)
def runtime(request):
    if obstacle := request.param.obstacle():
        pytest.skip(obstacle)
    return request.param


@pytest.mark.parametrize("precision", ["fp16", "fp32"])
def test_every_kind_of_layer_agrees_with_the_cpu(runtime, small, precision):
    plan = Plan(small, CAMERA, Size(192, 112), precision)
    assert check_against_reference(runtime.load(Job(plan, "gpu")), plan)


@needs_reference_data
def test_tiny_gives_the_cpus_boxes_on_real_frames_from_several_threads(runtime, tiny, stills):
    model = str(tiny.weights)
    on_gpu = Detector(DetectorSettings(model=model, backend=runtime.name, device="gpu"), workers=4)
    on_cpu = reference_runtime().load(Job(on_gpu.plan(Size(1280, 720)).in_fp32(), "cpu"))
    backend = on_gpu.backend(on_gpu.plan(Size(1280, 720)))
    with ThreadPoolExecutor(4) as pool:
        candidates = list(pool.map(backend.run, stills))
    for image, found in zip(stills, candidates, strict=True):
        assert compare(found, on_cpu.run(image), "fp16")

    exact = Detector(DetectorSettings(model=model, device="cpu", precision="fp32", min_score=0.3))
    overlaps = np.concatenate(
        [iou(exact.detect(i).boxes, on_gpu.detect(i).boxes).max(axis=1, initial=0) for i in stills]
    )
    print(
        f"{len(overlaps)} boxes, IoU {overlaps.min():.3f} or more, median {np.median(overlaps):.4f}"
    )
    assert len(overlaps) > 100
    assert np.mean(overlaps > 0.95) > 0.97


def test_the_torch_back_end_allocates_nothing_for_a_frame(small):
    torch = pytest.importorskip("torch")
    from gaze_fusion_ros.detection.backends.pytorch import CudaGraphBackend

    backend = CudaGraphBackend(Job(Plan(small, CAMERA, Size(192, 112), "fp16"), "gpu"))
    before = torch.cuda.memory_stats()["allocation.all.allocated"]
    backend.run(drawn_street(CAMERA))
    assert torch.cuda.memory_stats()["allocation.all.allocated"] == before


def test_the_cuda_graph_for_tensorrt_replays_other_work_just_as_well(small):
    """torch stands in for the engine, so the buffers and the capture are tested without one."""
    torch = pytest.importorskip("torch")
    pytest.importorskip("cuda.bindings")
    from gaze_fusion_ros.detection.backends.cuda_graph import CudaGraph, gpu_name
    from gaze_fusion_ros.detection.darknet.torch_network import TorchNetwork

    plan = Plan(small, CAMERA, Size(192, 112), "fp16")
    find = CandidateFinder(TorchNetwork(plan, torch.device("cuda")), plan)
    views = {}

    def view(address, shape, typestr):
        interface = {"shape": shape, "typestr": typestr, "data": (address, False), "version": 2}
        memory = type("Memory", (), {"__cuda_array_interface__": interface})
        return (
            views.get(address)
            if address in views
            else views.setdefault(address, torch.as_tensor(memory()))
        )

    def enqueue(image, candidates, stream):
        with torch.cuda.stream(torch.cuda.ExternalStream(stream)):
            found = find(view(image, plan.image_shape, "|u1"))
            view(candidates, plan.output_shape, "<f4").copy_(found)

    assert check_against_reference(CudaGraph(plan, enqueue), plan)
    assert gpu_name().startswith(torch.cuda.get_device_name())
