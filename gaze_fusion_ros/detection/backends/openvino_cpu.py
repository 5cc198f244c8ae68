"""OpenVINO: the fastest back end on a CPU, and the only one for INT8."""

import sys
from functools import cache
from queue import SimpleQueue
from typing import Any

import numpy as np

from gaze_fusion_ros.detection.backends import Job, onnx_model
from gaze_fusion_ros.detection.workers import core_limit
from gaze_fusion_ros.support.arrays import Floats, Image

# Importing OpenVINO reports to Intel. With this module barred, it uses its own empty stand-in.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino  # noqa: E402

__all__ = ["openvino"]


@cache
def _core() -> Any:
    """Keep one for the life of the process.

    Each gives its thread a stack for signals, and puts the previous one back when it is dropped.
    Two that are dropped out of order leave freed memory in that place, and Ctrl-C then crashes.
    """
    return openvino.Core()


def compile_model(onnx: bytes, workers: int, threads: int = 0) -> Any:
    """Compile an ONNX model, with the cores shared out among this many images at once."""
    core = _core()
    options = {
        "NUM_STREAMS": workers,
        # Left alone, it would use bfloat16 or float16 on the CPUs that have them.
        "INFERENCE_PRECISION_HINT": "f32",
        "ENABLE_CPU_PINNING": False,
    }
    if threads := threads or core_limit():
        options["INFERENCE_NUM_THREADS"] = threads
    return core.compile_model(core.read_model(onnx), "CPU", options)


class OpenVinoBackend:
    """One inference request for each worker."""

    def __init__(self, job: Job) -> None:
        compiled = compile_model(onnx_model(job.plan), job.workers)
        self._idle: SimpleQueue[Any] = SimpleQueue()
        for _ in range(job.workers):
            self._idle.put(compiled.create_infer_request())
        # OpenVINO sets up its NumPy binding on first use. Two workers doing so at once deadlock.
        self.run(np.zeros(job.plan.image_shape[1:], np.uint8))

    def run(self, image: Image) -> Floats:
        """Return the candidates in an image."""
        request = self._idle.get()
        try:
            candidates: Floats = request.infer(image[None], share_inputs=True)[0]
        finally:
            self._idle.put(request)
        return candidates


load = OpenVinoBackend
