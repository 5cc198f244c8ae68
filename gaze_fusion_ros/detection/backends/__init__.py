"""The libraries that can run a `Plan`, behind one small interface.

Each module has a `load` function of the type `Loader`, and is imported only when it is chosen.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol, TypeAlias

from gaze_fusion_ros.detection.onnx.exported_model import ExportedModel
from gaze_fusion_ros.detection.plan import Plan
from gaze_fusion_ros.support.arrays import Floats, Image
from gaze_fusion_ros.support.feedback import Note, silent

Device: TypeAlias = Literal["cpu", "gpu"]


class Backend(Protocol):
    """A loaded network."""

    def run(self, image: Image) -> Floats:
        """Return the candidates in an image of the plan's size. Any thread may call this."""


@dataclass(frozen=True, slots=True)
class Job:
    """A plan, and how to run it."""

    plan: Plan
    device: Device
    workers: int = 1
    """How many images will be in flight at once. One gives the least latency."""
    report: Note = silent
    """Is told about a step that may take minutes, before it begins."""


Loader: TypeAlias = Callable[[Job], Backend]


def onnx_model(plan: Plan) -> bytes:
    """Return the serialised model, converting it on first use."""
    if isinstance(plan.model, ExportedModel):
        # Not cached: wrapping is quick, and would store all the weights again for each size.
        from gaze_fusion_ros.detection.onnx.wrapper import wrap

        return wrap(plan.model, plan)
    return plan.cache_entry(".onnx").read_or_build(lambda: _convert(plan))


def _convert(plan: Plan) -> bytes:
    # onnx is slow to import, and a cached model has no need of it.
    from gaze_fusion_ros.detection.onnx.graph import Int8Graph, OnnxGraph

    return (Int8Graph(plan, plan.table) if plan.table else OnnxGraph(plan)).export()
