"""TensorRT 10.3 and later: the back end for the vehicle."""

from typing import Any

import tensorrt

from gaze_fusion_ros.detection.backends import Backend, Job, onnx_model
from gaze_fusion_ros.detection.backends.cuda_graph import CudaGraph, gpu_name
from gaze_fusion_ros.detection.plan import CANDIDATES, IMAGE, Plan
from gaze_fusion_ros.errors import GazeFusionError

_OLDEST = (10, 3)
# TensorRT keeps the first logger that it is given for the life of the process.
_LOGGER = tensorrt.Logger(tensorrt.Logger.WARNING)


def has_cuda() -> bool:
    """TensorRT has no build without CUDA."""
    return True


def load(job: Job) -> Backend:
    """Load the cached engine. Build one first if there is none, or if it does not load."""
    version = tensorrt.__version__
    if tuple(int(part) for part in version.split(".")[:2]) < _OLDEST:
        raise GazeFusionError(
            f"TensorRT {version} is too old: install 10.3 or later (JetPack 6.1 or later)."
        )
    gpu, runtime = gpu_name(), tensorrt.Runtime(_LOGGER)
    entry = job.plan.cache_entry(".engine", version, gpu)
    cached = entry.read()
    engine = runtime.deserialize_cuda_engine(cached) if cached else None
    if engine is None:
        job.report(f"building a TensorRT {version} engine for {gpu}, which can take ten minutes")
        built = _build(job.plan)
        engine = runtime.deserialize_cuda_engine(built)
        if engine is None:
            raise _failure("cannot load the engine that it has just built")
        entry.write(built)
    return CudaGraph(job.plan, _Execution(runtime, engine))


class _Execution:
    """Puts one run of an engine on a stream."""

    def __init__(self, runtime: Any, engine: Any) -> None:
        self._context = engine.create_execution_context()
        self._owners = engine, runtime  # Each must outlive what it has made.
        if self._context is None:
            raise _failure("cannot prepare its engine, most likely for lack of GPU memory")

    def __call__(self, image: int, candidates: int, stream: int) -> None:
        if not (
            self._context.set_tensor_address(IMAGE, image)
            and self._context.set_tensor_address(CANDIDATES, candidates)
            and self._context.execute_async_v3(stream)
        ):
            raise _failure("cannot run its engine")


def _build(plan: Plan) -> bytes:
    builder = tensorrt.Builder(_LOGGER)
    # The graph's own number types decide the precision. Version 11 knows no other way.
    strongly_typed = 1 << int(tensorrt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
    network = builder.create_network(strongly_typed)
    parser = tensorrt.OnnxParser(network, _LOGGER)
    if not parser.parse(onnx_model(plan)):
        errors = "; ".join(parser.get_error(i).desc() for i in range(parser.num_errors))
        raise _failure(f"cannot read the model ({errors})")
    config = builder.create_builder_config()
    config.clear_flag(tensorrt.BuilderFlag.TF32)  # Otherwise fp32 would mean ten bits of mantissa.
    engine = builder.build_serialized_network(network, config)
    if engine is None:
        raise _failure("cannot build an engine")
    return bytes(engine)


def _failure(what: str) -> GazeFusionError:
    return GazeFusionError(
        f"TensorRT {what}. Its own log above gives the cause. To go on without it, choose "
        "another --backend."
    )
