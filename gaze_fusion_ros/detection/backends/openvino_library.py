"""OpenVINO, imported without its telemetry."""

import sys

# Importing OpenVINO reports to Intel. With this module barred, it uses its own empty stand-in.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino  # noqa: E402

__all__ = ["openvino"]
