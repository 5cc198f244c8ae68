"""What every node's process has: its start and end, its /diagnostics and its parameters."""

from __future__ import annotations

import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions
from rclpy.timer import Timer

from gaze_fusion_ros.adapters.settings_file import (
    descriptions,
    is_foreign,
    settings_from_parameters,
)
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.dotted_settings import dotted
from gaze_fusion_ros.live.status import Report

NAMESPACE = "gaze_fusion"
DIAGNOSTICS = "/diagnostics"
_PERIOD_S = 1.0

_ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides.")


@contextmanager
def ros(arguments: Sequence[str] = ()) -> Iterator[Callable[[], bool]]:
    """Start ROS, and yield a function that tells whether Ctrl-C or SIGTERM has come.

    rclpy's own handlers would pull the context from under a frame that is being published.
    """
    received: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, lambda number, _: received.append(number))
    try:
        rclpy.init(args=list(arguments), signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise GazeFusionError(f"ROS 2 does not start: {error}") from None
    try:
        yield lambda: bool(received)
    finally:
        rclpy.shutdown()


def spin(makers: Sequence[Callable[[], Node]], arguments: Sequence[str] = ()) -> None:
    """Run nodes until a signal comes. Each has a timer, so the loop never sleeps for long."""
    with ros(arguments) as is_interrupted, ExitStack() as nodes:
        executor = SingleThreadedExecutor()
        for make in makers:
            node = make()
            nodes.callback(node.destroy_node)
            executor.add_node(node)
        while not is_interrupted():
            executor.spin_once()
    if any(thread.name == "worker" for thread in threading.enumerate()):
        # It is building an engine, in a library that would crash if Python were wound down.
        os._exit(0)


def steady_timer(node: Node, period_s: float, callback: Callable[[], None]) -> Timer:
    """Return a timer that keeps going when simulated time stands still."""
    return node.create_timer(period_s, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


def status_name(report_name: str) -> str:
    """Return the name under which a report is published."""
    return f"{NAMESPACE}: {report_name}"


class Diagnostics:
    """Publishes once a second, and at once when a level or a message changes."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, DIAGNOSTICS, 10)
        self._last: dict[str, tuple[str, str]] = {}
        self._due_s = 0.0

    def update(self, reports: list[Report]) -> None:
        """Take the present reports."""
        states: dict[str, tuple[str, str]] = {
            report.name: (report.level, report.message) for report in reports
        }
        if states == self._last and time.monotonic() < self._due_s:
            return
        message = DiagnosticArray(status=[_status(report) for report in reports])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)
        for name, state in states.items():
            if state != self._last.get(name):
                self._log(name, *state)
        self._last, self._due_s = states, time.monotonic() + _PERIOD_S

    def _log(self, name: str, level: str, message: str) -> None:
        # rclpy ties a severity to the line that logs.
        logger, text = self._node.get_logger(), f"{name}: {message}"
        if level == "ERROR":
            logger.error(text)
        elif level == "WARN":
            logger.warning(text)
        else:
            logger.info(text)


def _status(report: Report) -> DiagnosticStatus:
    return DiagnosticStatus(
        level=getattr(DiagnosticStatus, report.level),
        name=status_name(report.name),
        message=report.message,
        hardware_id=NAMESPACE,
        values=[KeyValue(key=key, value=str(value)) for key, value in report.values.items()],
    )


def node_options(settings: Settings | None) -> dict[str, Any]:
    """Return the options of a node that takes these settings, or else those of `--ros-args`."""
    given = dotted(settings, only_given=True) if settings else {}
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
        self._given = set(given)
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
        """Leave out the defaults, since a zero among the extrinsics counts if it was given."""
        values = _values(self._node.get_parameters_by_prefix("").values())
        return {key: value for key, value in values.items() if key in self._given}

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
        self._given |= changes.keys()
        return SetParametersResult(successful=True)


def _values(parameters: Iterable[Parameter]) -> dict[str, Any]:
    return {p.name: p.value for p in parameters if not p.name.startswith(_ROS_OWN)}
