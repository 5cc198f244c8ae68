"""Importing this loads what most commands would, for `forked.py`.

Not rclpy, whose import starts threads that a fork would lack.
"""

import gc
from contextlib import suppress
from importlib import import_module

from gaze_fusion_ros.cli.doctor import compile_

MODULES = (
    *("cli.commands", "adapters.replay", "adapters.bag_drive", "adapters.video_drive"),
    *("detection.backends.openvino_cpu", "detection.onnx.graph", "detection.backends.pytorch"),
)

compile_()
for name in MODULES:
    with suppress(ImportError):  # A plain install has no torch.
        import_module(f"gaze_fusion_ros.{name}")
gc.freeze()
