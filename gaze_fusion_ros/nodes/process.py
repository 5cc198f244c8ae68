"""What every node's process has: its start and end, its namespace and its /diagnostics."""

from __future__ import annotations

import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions
from rclpy.timer import Timer

from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.dotted_settings import dotted
from gaze_fusion_ros.formats.ros.topics import OUTPUT_NAMESPACE
from gaze_fusion_ros.live.status import Report

NAMESPACE = OUTPUT_NAMESPACE.rstrip("/")
"""Of every node, unless `__ns` gives another."""
PERCEPTION = "perception"
DIAGNOSTICS = "/diagnostics"
_PERIOD_S = 1.0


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
    if any(thread.name == "worker" for thread in threading.enumerate()):
        # It is building an engine, in a library that would crash if Python were wound down.
        os._exit(0)


def spin(makers: Iterable[Callable[[], Node]], is_interrupted: Callable[[], bool]) -> None:
    """Run nodes until a signal comes. Each has a timer, so the loop never sleeps for long."""
    with ExitStack() as nodes:
        executor = SingleThreadedExecutor()
        for make in makers:
            node = make()
            nodes.callback(node.destroy_node)
            executor.add_node(node)
        while not is_interrupted():
            executor.spin_once()


def steady_timer(node: Node, period_s: float, callback: Callable[[], None]) -> Timer:
    """Return a timer that keeps going when simulated time stands still."""
    return node.create_timer(period_s, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


def input_namespace(node: Node) -> str:
    """Return where a node's own sensors are: its namespace, less a last `gaze_fusion`."""
    return str(node.get_namespace()).removesuffix(NAMESPACE).rstrip("/")


def relative(topic: str) -> str:
    """Return one of our topics' names as it follows a node's namespace."""
    return topic.removeprefix(OUTPUT_NAMESPACE)


class Diagnostics:
    """Publishes once a second, and at once when a level or a message changes."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, DIAGNOSTICS, 10)
        self._owner = node.get_namespace()[1:] or "/"
        self._last: dict[str, tuple[str, str]] = {}
        self._due_s = 0.0

    def update(self, reports: list[Report]) -> None:
        """Take the present reports."""
        states: dict[str, tuple[str, str]] = {
            report.name: (report.level, report.message) for report in reports
        }
        if states == self._last and time.monotonic() < self._due_s:
            return
        message = DiagnosticArray(status=[_status(report, self._owner) for report in reports])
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


def _status(report: Report, owner: str) -> DiagnosticStatus:
    return DiagnosticStatus(
        level=getattr(DiagnosticStatus, report.level),
        name=f"{owner}: {report.name}",
        message=report.message,
        hardware_id=owner,
        values=[KeyValue(key=key, value=str(value)) for key, value in report.values.items()],
    )


def node_options(settings: Settings | None) -> dict[str, Any]:
    """Return the options of a node that takes these settings, or else those of `--ros-args`."""
    given = dotted(settings, only_given=True) if settings else {}
    return {
        "namespace": NAMESPACE,
        "parameter_overrides": [Parameter(key, value=value) for key, value in given.items()],
        "automatically_declare_parameters_from_overrides": True,  # See `NodeWithOverrides`.
    }
