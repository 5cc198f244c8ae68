"""Reports on /diagnostics, and in the log when they change."""

from __future__ import annotations

import time

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from gaze_fusion_ros.adapters.live.reports import Report
from gaze_fusion_ros.nodes.process import NAMESPACE

DIAGNOSTICS = "/diagnostics"
_PERIOD_S = 1.0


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
