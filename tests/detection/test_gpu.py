"""The checks that need an NVIDIA GPU, and no reference data. Each installed back end takes them."""

import pytest

from gaze_fusion_ros.detection.agreement import check_against_reference, drawn_street
from gaze_fusion_ros.detection.backends import Job
from gaze_fusion_ros.detection.backends.choice import RUNTIMES, has_nvidia_gpu
from gaze_fusion_ros.detection.darknet.forward import CandidateFinder
from gaze_fusion_ros.detection.plan import Plan, Size
from tests.detection.two_cameras import assert_two_cameras_agree_with_the_cpu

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


def test_two_cameras_give_the_cpus_boxes_in_both_views(runtime):
    assert_two_cameras_agree_with_the_cpu(runtime.name)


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
