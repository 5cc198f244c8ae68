"""OpenVINO: the fastest back end on a CPU, and the only one for INT8."""

from functools import cache
from queue import SimpleQueue
from typing import Any

import numpy as np

from gaze_fusion_ros.arrays import Floats, Image
from gaze_fusion_ros.detection.backends import Job
from gaze_fusion_ros.detection.backends.openvino_library import openvino
from gaze_fusion_ros.detection.cores import core_limit
from gaze_fusion_ros.detection.onnx_model import onnx_model


@cache
def _core() -> Any:
    """Keep one for the life of the process.

    Each gives its thread a stack for signals, and puts the previous one back when it is dropped.
    Two that are dropped out of order leave freed memory in that place, and Ctrl-C then crashes.
    """
    return openvino.Core()


def compile_model(onnx: bytes, lanes: int, threads: int = 0) -> Any:
    """Compile an ONNX model, with the cores shared out among this many images at once."""
    core = _core()
    options = {
        "NUM_STREAMS": lanes,
        # Left alone, it would use bfloat16 or float16 on the CPUs that have them.
        "INFERENCE_PRECISION_HINT": "f32",
        "ENABLE_CPU_PINNING": False,
    }
    if threads := threads or core_limit():
        options["INFERENCE_NUM_THREADS"] = threads
    return core.compile_model(core.read_model(onnx), "CPU", options)


class OpenVinoBackend:
    """One inference request for each lane."""

    def __init__(self, job: Job) -> None:
        compiled = compile_model(onnx_model(job.plan), job.lanes)
        self._idle: SimpleQueue[Any] = SimpleQueue()
        for _ in range(job.lanes):
            self._idle.put(compiled.create_infer_request())
        # OpenVINO sets up its NumPy binding on first use. Two lanes that do so at once deadlock.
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
