"""The settings as ROS parameters."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from gaze_fusion_ros.adapters.settings_file import (
    descriptions,
    is_foreign,
    settings_from_parameters,
)
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.dotted_settings import dotted
from gaze_fusion_ros.nodes.process import NAMESPACE

_ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides.")


def node_options(settings: Settings | None) -> dict[str, Any]:
    """Return the options of a node that takes these settings, or else those of `--ros-args`."""
    given = dotted(settings) if settings else {}
    return {
        "namespace": NAMESPACE,
        "parameter_overrides": [Parameter(key, value=value) for key, value in given.items()],
    }


class Parameters:
    """Declares the settings whose keys begin with one of `prefixes`, and checks every change.

    While they are in use, only a setting with an applier can change. That may refuse by raising.
    """

    def __init__(
        self,
        node: Node,
        is_in_use: Callable[[], bool],
        prefixes: tuple[str, ...] = ("",),
        appliers: Mapping[str, Callable[[Settings], None]] | None = None,
    ) -> None:
        self._node, self._is_in_use = node, is_in_use
        self._appliers = appliers or {}
        # The public way to see every override declares them all, and raises on anyone's empty list.
        given = _values(node._parameter_overrides.values())  # noqa: SLF001
        values = dotted(settings_from_parameters(given))
        if foreign := sorted(filter(is_foreign, given)):
            node.get_logger().info(f"Not our parameters, and ignored: {', '.join(foreign)}")
        for key, description in descriptions().items():
            if key.startswith(prefixes):
                # With a fixed type, ROS would refuse `2` where `2.0` is meant.
                descriptor = ParameterDescriptor(description=description, dynamic_typing=True)
                node.declare_parameter(key, values[key], descriptor, ignore_override=True)
        node.add_on_set_parameters_callback(self._check)

    def settings(self) -> Settings:
        """Return the settings as they are now."""
        return settings_from_parameters(self._declared())

    def _declared(self) -> dict[str, Any]:
        return _values(self._node.get_parameters_by_prefix("").values())

    def _check(self, parameters: list[Parameter]) -> SetParametersResult:
        changes = _values(parameters)
        if changes.keys() - self._appliers and self._is_in_use():
            reason = "settings cannot change while the node is active"
            return SetParametersResult(successful=False, reason=reason)
        try:
            settings = settings_from_parameters(self._declared() | changes)
            for key in changes if self._is_in_use() else ():
                self._appliers[key](settings)
        except GazeFusionError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)


def _values(parameters: Iterable[Parameter]) -> dict[str, Any]:
    return {p.name: p.value for p in parameters if not p.name.startswith(_ROS_OWN)}
