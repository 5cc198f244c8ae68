"""From an ONNX file to the detector in it."""

from pathlib import Path

from onnx import TensorProto

from gaze_fusion_ros.detection.exported import hugging_face, ultralytics
from gaze_fusion_ros.detection.exported.model import ExportedModel
from gaze_fusion_ros.detection.exported.onnx_file import OnnxFile

_VARYING_OPERATORS = {"NonMaxSuppression", "NonZero"}


def read_exported(path: Path) -> ExportedModel:
    """Tell by its outputs which project a file comes from, and read it in that project's way."""
    file, name = OnnxFile(path), path.stem
    if set(hugging_face.OUTPUTS) <= set(file.outputs):
        # Repositories on the hub keep their exports in a folder below the settings.
        folder = path.absolute().parent
        if folder.name == "onnx" and not (folder / hugging_face.CONFIG).exists():
            folder = folder.parent
        interface = hugging_face.read_interface(file, folder)
        name = folder.resolve().name if name == "model" else name
    else:
        interface = ultralytics.read_interface(file)
    graph = file.proto.graph
    return ExportedModel(
        path,
        name,
        file.sha256(),
        interface,
        is_half=any(tensor.data_type == TensorProto.FLOAT16 for tensor in graph.initializer),
        has_varying_shapes=any(node.op_type in _VARYING_OPERATORS for node in graph.node),
    )
