import signal

import pytest

pytest.importorskip("rclpy", reason="ROS 2 is neither sourced nor installed by `make setup`")

from benchmarks.fixtures.ros_graph import private_graph, probing
from gaze_fusion_ros.cli.doctor import compile_

# A background job inherits an ignored SIGINT, and would pass that on to the programs under test.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def compiled_code(private_cache):  # noqa: ARG001
    """A node that had to compile would outlast the probe's patience."""
    compile_()


@pytest.fixture
def probe(monkeypatch, tmp_path):
    for name, value in (private_graph() | {"ROS_LOG_DIR": str(tmp_path / "log")}).items():
        monkeypatch.setenv(name, value)
    with probing() as probe:
        yield probe
