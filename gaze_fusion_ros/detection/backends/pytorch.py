"""torch: on a GPU, one CUDA graph of fused kernels from the image's bytes to the candidates."""

import threading
from collections.abc import Callable
from importlib.util import find_spec

import numpy as np
import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import make_fx

from gaze_fusion_ros.detection.backends import Backend, Job
from gaze_fusion_ros.detection.darknet.forward import CandidateFinder
from gaze_fusion_ros.detection.darknet.torch_network import TorchNetwork
from gaze_fusion_ros.support.arrays import Floats, Image


def load(job: Job) -> Backend:
    """Return the back end for the job's device."""
    return CudaGraphBackend(job) if job.device == "gpu" else EagerBackend(job)


def has_cuda() -> bool:
    """Tell whether this build of the library can use the GPU."""
    return torch.cuda.is_available()


class EagerBackend:
    """Runs the operations one by one."""

    def __init__(self, job: Job) -> None:
        self._device = torch.device("cuda" if job.device == "gpu" else "cpu")
        self._find = CandidateFinder(TorchNetwork(job.plan, self._device), job.plan)

    @torch.inference_mode()
    def run(self, image: Image) -> Floats:
        """Return the candidates in an image."""
        return self._find(_batch(image).to(self._device)).cpu().numpy()


class CudaGraphBackend:
    """Every buffer is allocated once. A frame is one copy into pinned memory and one launch."""

    @torch.no_grad()
    def __init__(self, job: Job) -> None:
        plan, device = job.plan, torch.device("cuda")
        self._lock = threading.Lock()
        self._stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        self._image = torch.zeros(plan.image_shape, dtype=torch.uint8, pin_memory=True)
        self._candidates = torch.zeros(plan.output_shape, pin_memory=True)
        self._graph = torch.cuda.CUDAGraph()
        with (
            torch.cuda.stream(self._stream),
            torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=False),
        ):
            self._uploaded = self._image.to(device)
            job.report("compiling GPU kernels")
            # The graph holds only addresses, so the weights must be kept alive beside it.
            self._find = _fused(CandidateFinder(TorchNetwork(plan, device), plan), self._uploaded)
            for _ in range(3):
                self._step()
            with torch.cuda.graph(
                self._graph, stream=self._stream, capture_error_mode="thread_local"
            ):
                self._step()

    def run(self, image: Image) -> Floats:
        """Return the candidates in an image."""
        with self._lock, torch.cuda.stream(self._stream):
            self._image.copy_(_batch(image))
            self._graph.replay()
            self._stream.synchronize()
            return self._candidates.numpy().copy()

    def _step(self) -> None:
        self._uploaded.copy_(self._image, non_blocking=True)
        self._candidates.copy_(self._find(self._uploaded), non_blocking=True)


def _fused(find: Callable[[Tensor], Tensor], example: Tensor) -> Callable[[Tensor], Tensor]:
    """Join each bias, activation and sum into one kernel. Not every build of torch has Triton."""
    if not find_spec("triton"):
        return find
    return torch.compile(make_fx(find)(example), fullgraph=True, dynamic=False)


def _batch(image: Image) -> Tensor:
    return torch.from_numpy(np.require(image, requirements=["C", "W"]))[None]
