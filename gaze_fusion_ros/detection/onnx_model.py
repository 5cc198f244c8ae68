"""The ONNX model for a plan."""

from gaze_fusion_ros.detection.exported.model import ExportedModel
from gaze_fusion_ros.detection.plan import Plan


def onnx_model(plan: Plan) -> bytes:
    """Return the serialised model, converting it on first use."""
    if isinstance(plan.model, ExportedModel):
        # Not cached: wrapping is quick, and would store all the weights again for each size.
        from gaze_fusion_ros.detection.exported.wrapper import wrap

        return wrap(plan.model, plan)
    return plan.cache_entry(".onnx").read_or_build(lambda: _convert(plan))


def _convert(plan: Plan) -> bytes:
    # onnx is slow to import, and a cached model has no need of it.
    from gaze_fusion_ros.detection.onnx_graph import OnnxGraph
    from gaze_fusion_ros.detection.onnx_int8 import Int8Graph

    return (Int8Graph(plan, plan.table) if plan.table else OnnxGraph(plan)).export()
