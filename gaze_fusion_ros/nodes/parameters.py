"""The settings as a node's ROS parameters, and how a change reaches the other nodes."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rcl_interfaces.srv import SetParameters
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile

from gaze_fusion_ros.adapters.settings_file import (
    descriptions,
    is_foreign,
    settings_from_parameters,
)
from gaze_fusion_ros.config import WHILE_DRIVING, Settings
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.dotted_settings import dotted
from gaze_fusion_ros.nodes.message_classes import PARTS
from gaze_fusion_ros.nodes.process import PERCEPTION, node_options
from gaze_fusion_ros.support.feedback import silent

CHANGED_SETTINGS = "changed_settings"
"""Those of `WHILE_DRIVING` that have been set since the perception node started, as JSON."""
# Unlike /parameter_events, this reaches a node that starts or restarts after the change.
_LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_TEXT = PARTS["std_msgs/String"]
_ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides.")


class NodeWithOverrides(Node):  # type: ignore[misc]
    """Knows every parameter that it was given, ours or not. Make it with `node_options`."""

    overrides: dict[str, Any] | None = None

    def declare_parameters(
        self, namespace: str, parameters: Sequence[tuple[Any, ...]], *rest: Any, **options: Any
    ) -> Any:
        """The constructor's first call offers the overrides, which are only noted.

        Declaring them would fix their types, and raise on any other node's empty list.
        """
        if self.overrides is not None:
            return super().declare_parameters(namespace, parameters, *rest, **options)
        self.overrides = _values(Parameter(name, value=value) for name, value, _ in parameters)
        return []


class Parameters:
    """Declares the settings whose keys begin with one of `prefixes`, and checks every change.

    While they are in use, only a setting with an applier can change. That may refuse by raising.
    """

    def __init__(
        self,
        node: NodeWithOverrides,
        is_in_use: Callable[[], bool],
        prefixes: tuple[str, ...] = ("",),
        appliers: Mapping[str, Callable[[Settings], None]] | None = None,
    ) -> None:
        self._node, self._is_in_use = node, is_in_use
        self._appliers = appliers or {}
        self._pass_on: Callable[[dict[str, Any]], None] = silent
        given = node.overrides or {}
        values = dotted(settings_from_parameters(given))
        self._given = {
            k: value for k, value in given.items() if k in values and k.startswith(prefixes)
        }
        """Without the defaults, since a zero among the extrinsics counts if it was given."""
        self._settings = settings_from_parameters(self._given)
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
        return self._settings

    def change(self, values: Mapping[str, object]) -> None:
        """Set parameters as `ros2 param set` would, or raise `GazeFusionError`."""
        result = self._node.set_parameters_atomically(_parameters(values))
        if not result.successful:
            raise GazeFusionError(result.reason)

    def lead(self) -> None:
        """Tell the nodes that `follow` of each change. This is for the perception node."""
        publisher = self._node.create_publisher(_TEXT, CHANGED_SETTINGS, _LATCHED)
        changed: dict[str, Any] = {}

        def publish(values: dict[str, Any]) -> None:
            changed.update(values)
            publisher.publish(_TEXT(data=json.dumps(changed)))

        self._pass_on = publish
        publish({})

    def follow(self) -> None:
        """Take on the changes of this namespace's perception node, and hand it ours to record."""
        client = self._node.create_client(SetParameters, f"{PERCEPTION}/set_parameters")

        def request(values: dict[str, Any]) -> None:
            parameters = [each.to_parameter_msg() for each in _parameters(values)]
            client.call_async(SetParameters.Request(parameters=parameters))

        self._pass_on = request
        initial = {key: dotted(self._settings)[key] for key in self._appliers}
        self._node.create_subscription(
            _TEXT, CHANGED_SETTINGS, partial(self._take_on, initial), _LATCHED
        )

    def _take_on(self, initial: Mapping[str, object], message: Any) -> None:
        pass_on, self._pass_on = self._pass_on, silent
        try:
            changed = dict(json.loads(message.data))
            self.change({key: changed.get(key, value) for key, value in initial.items()})
        except (GazeFusionError, TypeError, ValueError) as error:
            self._node.get_logger().warning(f"A message on {CHANGED_SETTINGS} is ignored: {error}")
        finally:
            self._pass_on = pass_on

    def _check(self, parameters: list[Parameter]) -> SetParametersResult:
        changes, is_in_use = _values(parameters), self._is_in_use()
        try:
            if is_in_use and (fixed := sorted(changes.keys() - self._appliers)):
                others = f". These can: {', '.join(self._appliers)}" if self._appliers else ""
                raise GazeFusionError(f"{fixed[0]} cannot change while the node is active{others}")
            settings = settings_from_parameters(self._given | changes)
            # Each once and in their order, so that those which may refuse can go first.
            for apply in dict.fromkeys(f for key, f in self._appliers.items() if key in changes):
                if is_in_use:
                    apply(settings)
        except GazeFusionError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self._given, self._settings = self._given | changes, settings
        if shared := {key: dotted(settings)[key] for key in WHILE_DRIVING if key in changes}:
            self._pass_on(shared)
        return SetParametersResult(successful=True)


def given_parameters() -> dict[str, Any]:
    """Return what `--ros-args` gives the perception node, before that is made."""
    node = NodeWithOverrides(PERCEPTION, start_parameter_services=False, **node_options(None))
    node.destroy_node()
    return node.overrides or {}


def _parameters(values: Mapping[str, object]) -> list[Parameter]:
    return [Parameter(key, value=value) for key, value in values.items()]


def _values(parameters: Iterable[Parameter]) -> dict[str, Any]:
    return {p.name: p.value for p in parameters if not p.name.startswith(_ROS_OWN)}
