"""Which back ends can run here, and which back end and precision the settings ask for."""

from __future__ import annotations

import ctypes
import math
import platform
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

import numpy as np

from gaze_fusion_ros.config import DetectorSettings
from gaze_fusion_ros.detection.backends import Backend, Device, Job, Loader
from gaze_fusion_ros.detection.bounds import check_activations
from gaze_fusion_ros.detection.calibration_table import CalibrationTable, find_table
from gaze_fusion_ros.detection.lookup import AnyModel
from gaze_fusion_ros.detection.onnx.exported_model import ExportedModel
from gaze_fusion_ros.detection.plan import Plan, Precision
from gaze_fusion_ros.errors import GazeFusionError, first_line

_MAX_SCORE = 1.001
"""A fast sigmoid may round to a little over 1."""


@dataclass(frozen=True, slots=True)
class Runtime:
    """A back end on a device."""

    name: str
    """Also the name under which its library is imported."""
    device: Device
    precisions: tuple[Precision, ...]
    """Fastest first."""
    module: str
    """Ours, in this package."""
    requirement: str
    """What to ask pip for, in the checkout."""

    def __str__(self) -> str:
        return f"{self.name} on the {self.device.upper()}"

    @property
    def default_model(self) -> str:
        """The best official model that keeps up with a camera."""
        return "yolov4" if self.device == "gpu" else "yolov4-tiny"

    def obstacle(self, model: AnyModel | None = None) -> str | None:
        """Say why it cannot run here, or cannot run this model, or return None."""
        if isinstance(model, ExportedModel):
            if self.name == "torch":
                return f"{model.name} is an ONNX file, which needs another --backend"
            if self.name == "tensorrt" and model.has_varying_shapes:
                return f"{model.name} suppresses boxes itself: export it without NMS"
        remedy = f"run `pip install '{self.requirement}'` in the checkout"
        if self.name == "tensorrt" and platform.machine() == "aarch64":
            remedy = (
                "on a Jetson, install '.[jetpack6]' or '.[jetpack7]' with --system-site-packages"
            )
        if not find_spec(self.name):
            return f"{self.name} is not installed: {remedy}"
        if self.device == "gpu" and not has_nvidia_gpu():
            return "no NVIDIA GPU answers: check the driver with `nvidia-smi`"
        try:
            if self.device == "gpu" and not self._imported().has_cuda():
                return f"the installed {self.name} cannot use this GPU: uninstall it, then {remedy}"
        except ImportError as error:
            return f"{self.name} is installed but does not load ({error}): {remedy}"
        return None

    def load(self, job: Job) -> Backend:
        """Load the job's network."""
        plan = job.plan
        if not isinstance(plan.model, ExportedModel):
            counts = plan.model.network.activations(math.prod(plan.input_size))
            check_activations(counts, f"{plan.model.name} at {plan.input_size.text}")
        try:
            loader: Loader = self._imported().load
            backend = loader(job)
            if isinstance(plan.model, ExportedModel):
                _try_out(backend, plan)
        except GazeFusionError:
            raise
        except Exception as error:  # These libraries' errors share no other base class.
            raise GazeFusionError(
                f"{self} cannot load {plan.model.name}: {first_line(error)}. "
                "Choose another --backend."
            ) from error
        return backend

    def _imported(self) -> ModuleType:
        return import_module(f"{__package__}.{self.module}")


def _try_out(backend: Backend, plan: Plan) -> None:
    """Let another project's graph fail now, and not on the first image of a drive."""
    scores = backend.run(np.full(plan.image_shape[1:], 128, np.uint8))[:, 4:]
    if not (scores <= _MAX_SCORE).all():
        raise GazeFusionError(
            f"{plan.model.name} is no detector that we can read: its scores are not in 0 to 1. "
            "Export it with its whole detection head."
        )


RUNTIMES = (
    Runtime("tensorrt", "gpu", ("fp16", "fp32"), "tensor_rt", ".[tensorrt]"),
    Runtime("torch", "gpu", ("fp16", "fp32"), "pytorch", ".[torch]"),
    Runtime("onnxruntime", "gpu", ("fp16", "fp32"), "onnx_runtime", ".[onnxruntime-gpu]"),
    Runtime("openvino", "cpu", ("int8", "fp32"), "openvino_cpu", "."),
    Runtime("onnxruntime", "cpu", ("fp32",), "onnx_runtime", ".[onnxruntime]"),
    Runtime("torch", "cpu", ("fp32",), "pytorch", ".[torch]"),
)
"""Fastest first."""


def choose_runtime(settings: DetectorSettings, model: AnyModel | None = None) -> Runtime:
    """Return the fastest runtime that the settings allow and that can run here."""
    allowed = allowed_runtimes(settings)
    if not allowed:
        offered = "; ".join(f"{r}: {', '.join(r.precisions)}" for r in RUNTIMES)
        raise GazeFusionError(
            f"detector.backend {settings.backend}, device {settings.device} and precision "
            f"{settings.precision} do not go together. There are {offered}."
        )
    for runtime in allowed:
        if not runtime.obstacle(model):
            return runtime
    raise GazeFusionError("; ".join(f"{r} cannot run, as {r.obstacle(model)}" for r in allowed))


def passed_over(chosen: Runtime, settings: DetectorSettings, model: AnyModel) -> list[str]:
    """Say why a CPU was chosen, on a machine that seems meant to use a GPU."""
    wanted = [runtime for runtime in allowed_runtimes(settings) if runtime.device == "gpu"]
    if chosen.device == "gpu":
        return []
    if not has_nvidia_gpu() and settings.backend == "auto":
        wanted = [r for r in wanted if r.name == "tensorrt" and find_spec(r.name)]
    return [f"{runtime} cannot run, as {runtime.obstacle(model)}" for runtime in wanted]


def reference_runtime() -> Runtime:
    """Return the CPU runtime that others are checked against: onnxruntime where it is installed."""
    name = "onnxruntime" if find_spec("onnxruntime") else "openvino"
    return choose_runtime(DetectorSettings.model_validate({"backend": name, "device": "cpu"}))


@cache
def has_nvidia_gpu() -> bool:
    """Ask the driver itself, since importing a GPU library to ask it takes seconds."""
    try:
        return bool(ctypes.CDLL("libcuda.so.1").cuInit(0) == 0)
    except OSError:
        return False


def allowed_runtimes(settings: DetectorSettings) -> list[Runtime]:
    """Return the runtimes that fit the settings, fastest first, whether or not they can run."""
    return [
        runtime
        for runtime in RUNTIMES
        if settings.backend in ("auto", runtime.name)
        and settings.device in ("auto", runtime.device)
        and settings.precision in ("auto", *runtime.precisions)
    ]


def choose_precision(
    settings: DetectorSettings, runtime: Runtime, model: AnyModel
) -> tuple[Precision, CalibrationTable | None]:
    """Return the precision that will really be used, with its table if that is int8."""
    if isinstance(model, ExportedModel):
        # A CPU computes in float32 whatever the weights are.
        own: Precision = "fp16" if model.is_half and runtime.device == "gpu" else "fp32"
        if settings.precision not in ("auto", own):
            raise GazeFusionError(
                f"{model.name} runs as it was exported, in {own}, and not in "
                f"{settings.precision}. Set detector.precision to auto."
            )
        return own, None
    precision = runtime.precisions[0] if settings.precision == "auto" else settings.precision
    if precision != "int8":
        return precision, None
    table = find_table(model)
    if settings.precision == "auto":
        # INT8 has been measured to pay on x86 alone.
        return ("int8", table) if table and platform.machine() == "x86_64" else ("fp32", None)
    if not table:
        raise GazeFusionError(
            f"{model.name} has no INT8 calibration table. Make one with "
            "`gaze-fusion models calibrate`, or set detector.precision to auto."
        )
    return "int8", table
