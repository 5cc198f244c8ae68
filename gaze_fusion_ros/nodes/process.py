"""A process's life with ROS: starting, spinning, and leaving cleanly on a signal."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.timer import Timer

from gaze_fusion_ros.errors import GazeFusionError

NAMESPACE = "gaze_fusion"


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
