"""A private ROS graph on loopback: a listener in this process, and the product in others."""

import atexit
import os
import signal
import socket
import subprocess
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from functools import cache
from tempfile import TemporaryFile

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions

from gaze_fusion_ros.formats.ros.outputs import WARNINGS
from gaze_fusion_ros.formats.ros.transforms import nanoseconds
from gaze_fusion_ros.live.publishers import LIVE_TYPES
from gaze_fusion_ros.nodes.message_classes import CLASSES
from gaze_fusion_ros.nodes.process import DIAGNOSTICS
from tests.bag_builder import serialized

PATIENCE_S = 60
LEVELS = {b"\0": "OK", b"\1": "WARN", b"\2": "ERROR"}


@cache
def _claim_domain():
    """Return a domain that no other test run has. A socket's name claims it until exit."""
    claim = socket.socket(socket.AF_UNIX)
    atexit.register(claim.close)
    for offset in range(100):
        domain = 1 + (os.getpid() + offset) % 100
        with suppress(OSError):
            claim.bind(f"\0gaze_fusion_tests_{domain}")
            return domain
    raise AssertionError("every ROS domain is taken")


def private_graph():
    """Return the environment that keeps discovery on loopback, and apart from other runs."""
    humble = os.environ.get("ROS_DISTRO") == "humble"
    loopback = {"ROS_LOCALHOST_ONLY": "1"} if humble else {}
    return loopback | {
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "ROS_STATIC_PEERS": "",
        "ROS_DOMAIN_ID": str(_claim_domain()),
    }


class Process:
    """A program in the background, interrupted at the end of the block."""

    def __init__(self, *command, **options):
        self._output = TemporaryFile("a+")  # noqa: SIM115
        self._process = subprocess.Popen(
            list(map(str, command)), stdout=self._output, stderr=subprocess.STDOUT, **options
        )
        self.pid = self._process.pid

    def __enter__(self):
        return self

    def __exit__(self, error_type, *_):
        try:
            self.stop()
        finally:
            self._process.kill()
            if error_type:
                print(self.output)
            self._output.close()

    @property
    def output(self):
        self._output.seek(0)
        return self._output.read()

    @property
    def exit_code(self):
        return self._process.poll()

    def stop(self, number=signal.SIGINT):
        self._process.send_signal(number)
        return self._process.wait(PATIENCE_S)


class Probe:
    """Stands for the vehicle's other nodes. It keeps what it hears, and when."""

    def __init__(self, context):
        self.node = rclpy.create_node("probe", context=context)
        self.heard, self.heard_ns = defaultdict(list), defaultdict(list)
        self.reports = {}
        """The latest level, message and values under each name."""
        self.levels = []
        """Every time, name and level."""
        self._executor = SingleThreadedExecutor(context=context)
        self._executor.add_node(self.node)
        self._publishers = {}
        kind = CLASSES["diagnostic_msgs/msg/DiagnosticArray"]
        self.node.create_subscription(kind, DIAGNOSTICS, self._on_diagnostics, 100)

    def listen(self, *topics, kind=None, keep=True):
        for topic in topics:

            def hear(message, topic=topic):
                if keep:
                    self.heard_ns[topic].append(time.monotonic_ns())
                    self.heard[topic].append(message)

            self.node.create_subscription(CLASSES[kind or LIVE_TYPES[topic]], topic, hear, 1000)

    def offer(self, topic, kind, *, latched=False, best_effort=False):
        if topic not in self._publishers:
            qos = QoSProfile(depth=1000)
            if latched or topic == "/tf_static":
                qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
            if best_effort:
                qos.reliability = ReliabilityPolicy.BEST_EFFORT
            self._publishers[topic] = self.node.create_publisher(CLASSES[kind], topic, qos)
        return self._publishers[topic]

    def withdraw(self, topic):
        self.node.destroy_publisher(self._publishers.pop(topic))

    def send(self, topic, message, **qos):
        """Publish a message from `bag_builder`."""
        self.offer(topic, message.__msgtype__, **qos).publish(serialized(message))

    def call(self, kind, service, **fields):
        client = self.node.create_client(CLASSES[kind], service)
        self.until(client.service_is_ready)
        answer = client.call_async(CLASSES[kind].Request(**fields))
        self.until(answer.done)
        return answer.result()

    def until(self, condition, meanwhile=lambda: None, patience_s=PATIENCE_S):
        """Spin until the condition holds, and call `meanwhile` twenty times a second."""
        give_up_s, due_s = time.monotonic() + patience_s, 0
        while not condition():
            assert time.monotonic() < give_up_s, f"waited in vain, with {self.reports}"
            if time.monotonic() >= due_s:
                due_s = time.monotonic() + 0.05
                meanwhile()
            self._executor.spin_once(timeout_sec=0.05)

    def says(self, name, level, words=""):
        """Return the condition that a report has this level and these words."""

        def holds():
            found_level, message, _ = self.reports.get(name, (None, "", {}))
            return found_level == level and words in message

        return holds

    def value(self, name, key):
        return self.reports.get(name, (None, "", {}))[2].get(key)

    def stamps(self, topic=WARNINGS):
        stamped = (getattr(message, "markers", [message])[0] for message in self.heard[topic])
        return [nanoseconds(each.header.stamp) for each in stamped]

    def _on_diagnostics(self, message):
        for status in message.status:
            name, level = status.name.removeprefix("gaze_fusion: "), LEVELS[status.level]
            self.reports[name] = level, status.message, {v.key: v.value for v in status.values}
            self.levels.append((time.monotonic_ns(), name, level))


@contextmanager
def probing():
    context = rclpy.Context()
    rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
    probe = Probe(context)
    try:
        yield probe
    finally:
        probe.node.destroy_node()
        rclpy.shutdown(context=context)
