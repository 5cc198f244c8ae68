"""Makes an INT8 calibration table from sample images, and checks it against FP32."""

from collections.abc import Iterable, Sequence
from itertools import chain

import cv2
import numpy as np

from gaze_fusion_ros.detection.backends import Job
from gaze_fusion_ros.detection.backends.openvino_cpu import OpenVinoBackend, compile_model
from gaze_fusion_ros.detection.calibration_table import CalibrationTable, table_path
from gaze_fusion_ros.detection.darknet.forward import run_network
from gaze_fusion_ros.detection.darknet.layers import Convolution, Shortcut
from gaze_fusion_ros.detection.darknet.model import Model
from gaze_fusion_ros.detection.onnx.graph import OnnxGraph
from gaze_fusion_ros.detection.plan import IMAGE, Plan, Size, input_size_for
from gaze_fusion_ros.detection.suppression import suppress
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.geometry.boxes import iou
from gaze_fusion_ros.support.arrays import Image
from gaze_fusion_ros.support.staging import write_output

_CONFIDENT, _WEAK = 0.5, 0.25
_MIN_KEPT = 0.95


def store_checked_table(model: Model, images: Iterable[Image]) -> float:
    """Write a table beside the weights, unless INT8 would lose too much. Some networks do.

    Return the share of FP32's confident detections in the images that INT8 finds too.
    """
    originals = iter(images)
    first = next(originals)
    size = input_size_for(model, Size(first.shape[1], first.shape[0]))
    scaled = [np.asarray(cv2.resize(image, size), np.uint8) for image in chain([first], originals)]
    table = measure_ranges(Plan(model, size, size, "fp32"), scaled)
    kept = share_kept(Plan(model, size, size, "int8", table), scaled)
    if kept < _MIN_KEPT:
        raise GazeFusionError(
            f"INT8 finds only {kept:.1%} of the confident detections of {model.name} in these "
            f"images, where {_MIN_KEPT:.0%} is needed. No table is written, so it stays in FP32."
        )
    write_output(table_path(model), f"{table.model_dump_json()}\n".encode())
    return kept


def share_kept(plan: Plan, images: Sequence[Image]) -> float:
    """Return the share of FP32's confident detections that an INT8 plan finds, at IoU 0.5."""
    rounded = OpenVinoBackend(Job(plan, "cpu"))
    exact = OpenVinoBackend(Job(plan.in_fp32(), "cpu"))
    kinds = list(plan.model.kinds.values())
    overlaps: list[float] = []
    for image in images:
        expected = suppress(exact.run(image), kinds, plan.image_size, _CONFIDENT)
        found = suppress(rounded.run(image), kinds, plan.image_size, _WEAK)
        overlaps.extend(iou(expected.boxes, found.boxes).max(axis=1, initial=0))
    if not overlaps:
        raise GazeFusionError(
            "the model finds no road users in these images. Give images of roads."
        )
    return float(np.mean(np.array(overlaps) >= 0.5))


def measure_ranges(plan: Plan, images: Sequence[Image]) -> CalibrationTable:
    """Return, for each layer, the mean over the images of its lowest and of its highest value.

    The mean clips the rare extremes, which would otherwise coarsen every other value.
    """
    network = plan.darknet.network
    layers = [
        index
        for index, layer in enumerate(network.layers)
        if isinstance(layer, Convolution | Shortcut) and index + 1 not in network.heads
    ]
    graph = OnnxGraph(plan)
    run_network(graph, network, graph.to_features(IMAGE))
    observed = compile_model(graph.serialise({graph.layer_outputs[i]: None for i in layers}), 1)
    extremes = [[(x.min(), x.max()) for x in observed(image[None]).to_tuple()] for image in images]
    ranges = np.mean(extremes, axis=0, dtype=float).round(3).tolist()
    return CalibrationTable(
        weights_sha256=plan.model.sha256, ranges=dict(zip(layers, ranges, strict=True))
    )
