"""Upload, compute and download as one CUDA graph, on buffers that are allocated once."""

import ctypes
import math
import threading
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np
from cuda.bindings import runtime as cudart
from numpy.typing import DTypeLike, NDArray

from gaze_fusion_ros.detection.plan import Plan
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.support.arrays import Floats, Image


class CudaGraph:
    """Replays whatever `enqueue(image, candidates, stream)` puts on a stream.

    The three arguments are addresses: two of GPU memory, in the plan's shapes, and the stream's.
    """

    def __init__(self, plan: Plan, enqueue: Callable[[int, int, int], None]) -> None:
        self._lock = threading.Lock()
        self._owned = ExitStack()
        weakref.finalize(self, self._owned.close)
        self._enqueue = enqueue  # The graph uses memory that this keeps alive.
        self._stream = _call(cudart.cudaStreamCreateWithFlags, cudart.cudaStreamNonBlocking)
        self._owned.callback(cudart.cudaStreamDestroy, self._stream)
        self._image, self._gpu_image = self._allocate(plan.image_shape, np.uint8)
        self._candidates, self._gpu_candidates = self._allocate(plan.output_shape, np.float32)

        # A first run may allocate, which is forbidden during a capture.
        self._step()
        _call(cudart.cudaStreamSynchronize, self._stream)
        self._graph = self._capture()

    def run(self, image: Image) -> Floats:
        """Return the candidates in an image."""
        with self._lock:
            self._image[0] = image
            _call(cudart.cudaGraphLaunch, self._graph, self._stream)
            _call(cudart.cudaStreamSynchronize, self._stream)
            return self._candidates.copy()

    def _allocate(self, shape: tuple[int, ...], dtype: DTypeLike) -> tuple[NDArray[Any], int]:
        """Return an array in pinned memory, and the address of as much memory on the GPU."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        pinned = _call(cudart.cudaMallocHost, size)
        self._owned.callback(cudart.cudaFreeHost, pinned)
        on_gpu = _call(cudart.cudaMalloc, size)
        self._owned.callback(cudart.cudaFree, on_gpu)
        memory = memoryview((ctypes.c_byte * size).from_address(pinned))
        return np.frombuffer(memory, dtype).reshape(shape), on_gpu

    def _step(self) -> None:
        image, candidates = self._image, self._candidates
        self._copy(self._gpu_image, image.ctypes.data, image.nbytes)
        self._enqueue(self._gpu_image, self._gpu_candidates, int(self._stream))
        self._copy(candidates.ctypes.data, self._gpu_candidates, candidates.nbytes)

    def _copy(self, target: int, source: int, size: int) -> None:
        by_address = cudart.cudaMemcpyKind.cudaMemcpyDefault
        _call(cudart.cudaMemcpyAsync, target, source, size, by_address, self._stream)

    def _capture(self) -> Any:
        mode = cudart.cudaStreamCaptureMode.cudaStreamCaptureModeThreadLocal
        _call(cudart.cudaStreamBeginCapture, self._stream, mode)
        try:
            self._step()
        finally:
            captured = _call(cudart.cudaStreamEndCapture, self._stream)
        self._owned.callback(cudart.cudaGraphDestroy, captured)
        graph = _call(cudart.cudaGraphInstantiate, captured, 0)
        self._owned.callback(cudart.cudaGraphExecDestroy, graph)
        return graph


def gpu_name() -> str:
    """Return the GPU's product name and compute capability, for which an engine is built."""
    gpu = _call(cudart.cudaGetDeviceProperties, _call(cudart.cudaGetDevice))
    return f"{gpu.name.rstrip(bytes(1)).decode()} {gpu.major}.{gpu.minor}"


def _call(function: Callable[..., tuple[Any, ...]], *arguments: object) -> Any:
    """Return what a CUDA call gives besides its status, which must be success."""
    status, *values = function(*arguments)
    if status != cudart.cudaError_t.cudaSuccess:
        raise GazeFusionError(
            f"{function.__name__} failed with {status.name}. Check with `nvidia-smi` that the GPU "
            "has free memory, and that its driver knows the CUDA of `pip show cuda-bindings`."
        )
    return values[0] if values else None
