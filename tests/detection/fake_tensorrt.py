"""A TensorRT for machines with no GPU: its engine is the ONNX model, run on host memory.

Each run-time call is first checked against the signature in NVIDIA's real lean bindings.
"""

import ctypes
import math
import re
import threading
from types import SimpleNamespace

import numpy as np
import tensorrt_lean

from gaze_fusion_ros.detection.backends.onnx_runtime import onnxruntime

_ACCEPTS = {
    "str": str,
    "SupportsInt": int,
    "int": int,
    "Buffer": bytes,
    "ILogger": tensorrt_lean.ILogger,
}


def _check(real_method, arguments):
    """Assert that one of the real method's overloads takes these positional arguments."""
    for signature in re.findall(r"\(self: [\w.]+(.*)\) ->", real_method.__doc__):
        required = [part for part in signature.split(", ")[1:] if " = " not in part]
        types = [
            _ACCEPTS.get(re.findall(r"\w+", part.split(" | ")[0])[-1], ()) for part in required
        ]
        if len(types) == len(arguments) and all(map(isinstance, arguments, types)):
            return
    raise AssertionError(f"{real_method.__doc__}\ndoes not take {[type(a) for a in arguments]}")


class _Checked:
    def __init__(self, real_class, **methods):
        self._real_class, self._methods = real_class, methods

    def __getattr__(self, name):
        def call(*arguments):
            _check(getattr(self._real_class, name), arguments)
            return self._methods[name](*arguments)

        return call


def _memory(address, shape, ctype):
    return np.ctypeslib.as_array((ctype * math.prod(shape)).from_address(address)).reshape(shape)


class FakeTensorRt:
    """Stands in for the `tensorrt` module. Its attributes make it misbehave."""

    Logger = tensorrt_lean.Logger
    NetworkDefinitionCreationFlag = SimpleNamespace(STRONGLY_TYPED=1)
    BuilderFlag = SimpleNamespace(TF32=6)

    def __init__(self):
        self.__version__ = tensorrt_lean.__version__
        self.__spec__ = tensorrt_lean.__spec__
        self.engine_format = b"format 1"
        self.failing = None
        self.output_gain = 1
        self.builds = 0
        self._onnx = b""

    def Runtime(self, *arguments):  # noqa: N802
        _check(tensorrt_lean.Runtime.__init__, arguments)
        return _Checked(tensorrt_lean.Runtime, deserialize_cuda_engine=self._deserialise)

    def Builder(self, _logger):  # noqa: N802
        return SimpleNamespace(
            create_network=lambda flags: flags,
            create_builder_config=lambda: SimpleNamespace(clear_flag=lambda _: None),
            build_serialized_network=self._build,
        )

    def OnnxParser(self, _network, _logger):  # noqa: N802
        def parse(onnx):
            self._onnx = onnx
            return self.failing != "parse"

        error = SimpleNamespace(desc=lambda: "no importer for Frobnicate")
        return SimpleNamespace(parse=parse, num_errors=1, get_error=lambda _: error)

    def _build(self, network_flags, _config):
        assert network_flags == 1 << self.NetworkDefinitionCreationFlag.STRONGLY_TYPED
        self.builds += 1
        return None if self.failing == "build" else memoryview(self.engine_format + self._onnx)

    def _deserialise(self, content):
        if self.failing == "load" or not content.startswith(self.engine_format):
            return None
        session = onnxruntime.InferenceSession(content.removeprefix(self.engine_format))
        context = None if self.failing == "context" else self._context(session)
        return _Checked(tensorrt_lean.ICudaEngine, create_execution_context=lambda: context)

    def _context(self, session):
        addresses = {}
        (source,), (target,) = session.get_inputs(), session.get_outputs()

        def execute(_stream):
            image = _memory(addresses[source.name], source.shape, ctypes.c_uint8)
            found = session.run(None, {source.name: image})[0] * self.output_gain
            _memory(addresses[target.name], target.shape, ctypes.c_float)[:] = found
            return self.failing != "run"

        def set_address(name, address):
            addresses[name] = address
            return name in (source.name, target.name)

        return _Checked(
            tensorrt_lean.IExecutionContext,
            set_tensor_address=set_address,
            execute_async_v3=execute,
        )


class HostGraph:
    """Stands in for `CudaGraph`."""

    def __init__(self, plan, enqueue):
        self._plan, self._enqueue, self._lock = plan, enqueue, threading.Lock()

    def run(self, image):
        image, candidates = image.copy(), np.empty(self._plan.output_shape, np.float32)
        with self._lock:
            self._enqueue(image.ctypes.data, candidates.ctypes.data, 0)
        return candidates
