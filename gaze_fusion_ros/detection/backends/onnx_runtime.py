"""onnxruntime: the reference on a CPU, and a CUDA back end that needs no engine."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from gaze_fusion_ros.detection.backends import Backend, Job, onnx_model
from gaze_fusion_ros.detection.onnx.exported_model import ExportedModel
from gaze_fusion_ros.detection.plan import CANDIDATES, IMAGE
from gaze_fusion_ros.detection.workers import core_limit, usable_cores
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.support.arrays import Floats, Image

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read on import.
import onnxruntime

onnxruntime.disable_telemetry_events()
_CUDA = "CUDAExecutionProvider"
# onnxruntime captures a graph anew for each thread that runs it, and a copy on any other thread
# spoils the capture. So the views of all cameras share one, and each may load while others run.
_CUDA_THREAD = ThreadPoolExecutor(1, "onnxruntime")


def load(job: Job) -> Backend:
    """Return the back end for the job's device."""
    return CudaBackend(job) if job.device == "gpu" else CpuBackend(job)


def has_cuda() -> bool:
    """Tell whether this is the GPU build of the library."""
    return _CUDA in onnxruntime.get_available_providers()


class CpuBackend:
    """One session, which all workers share."""

    def __init__(self, job: Job) -> None:
        options = onnxruntime.SessionOptions()
        if job.workers > 1 or core_limit():
            options.intra_op_num_threads = max(usable_cores() // job.workers, 1)
        self._session = onnxruntime.InferenceSession(
            onnx_model(job.plan), options, providers=["CPUExecutionProvider"]
        )

    def run(self, image: Image) -> Floats:
        """Return the candidates in an image."""
        candidates: Floats = self._session.run(None, {IMAGE: image[None]})[0]
        return candidates


class CudaBackend:
    """Input and output stay bound to the same GPU memory, so the session replays a CUDA graph."""

    def __init__(self, job: Job) -> None:
        # Another project's graph may hold nodes that stay on the CPU, which rules a capture out.
        is_ours = not isinstance(job.plan.model, ExportedModel)
        self._session = _cuda_session(onnx_model(job.plan), as_graph=is_ours)
        on_gpu = onnxruntime.OrtValue.ortvalue_from_shape_and_type
        self._image = on_gpu(job.plan.image_shape, np.uint8, "cuda")
        self._candidates = on_gpu(job.plan.output_shape, np.float32, "cuda")
        self._binding = self._session.io_binding()
        self._binding.bind_ortvalue_input(IMAGE, self._image)
        self._binding.bind_ortvalue_output(CANDIDATES, self._candidates)

    def run(self, image: Image) -> Floats:
        """Return the candidates in an image."""
        return _CUDA_THREAD.submit(self._run, np.ascontiguousarray(image[None])).result()

    def _run(self, batch: Image) -> Floats:
        self._image.update_inplace(batch)
        self._session.run_with_iobinding(self._binding)
        candidates: Floats = self._candidates.numpy()
        return candidates


def _cuda_session(onnx: bytes, *, as_graph: bool) -> Any:
    onnxruntime.preload_dlls()  # Finds the CUDA and cuDNN libraries that pip installed.
    providers = [(_CUDA, {"enable_cuda_graph": str(int(as_graph))})]
    session = onnxruntime.InferenceSession(onnx, providers=providers)
    # When CUDA does not load, onnxruntime only logs a line, and runs on the CPU.
    if _CUDA not in session.get_providers():
        raise GazeFusionError(
            "onnxruntime could not load CUDA and cuDNN. Install them with "
            "`pip install 'onnxruntime-gpu[cuda,cudnn]'`, or set detector.device to cpu."
        )
    session.disable_fallback()
    return session
