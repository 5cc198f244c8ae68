import json
import socket
import time
from contextlib import closing
from dataclasses import replace

import msgpack
import pytest
import zmq

from gaze_fusion_ros.config import OutputSettings
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.frames_jsonl import frame_line
from gaze_fusion_ros.live.zeromq import ResultStream
from tests.formats.test_result_bag import FULL
from tests.live.bench import until

SHADOW = replace(FULL, mode="shadow")


def test_the_stream_is_off_and_on_loopback_by_default():
    assert not OutputSettings().zeromq
    assert OutputSettings().zeromq_endpoint.startswith("tcp://127.0.0.1:")


def test_a_frame_has_the_fields_of_a_line_and_a_stalled_reader_holds_up_nothing(tmp_path):
    endpoint = f"ipc://{tmp_path}/results"
    with (
        closing(ResultStream(endpoint)) as stream,
        zmq.Context() as context,
        context.socket(zmq.SUB) as reader,
    ):
        reader.setsockopt(zmq.RCVHWM, 1)
        reader.subscribe("")
        reader.connect(endpoint)
        until(lambda: stream.send(SHADOW) or reader.poll(10))
        for _ in range(2000):
            stream.send(SHADOW)
        expected = {"format_version": 1, "mode": "shadow", **json.loads(frame_line(FULL))}
        assert msgpack.unpackb(reader.recv()) == expected


def test_an_address_in_use_names_the_setting():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        endpoint = f"tcp://127.0.0.1:{taken.getsockname()[1]}"
        with pytest.raises(GazeFusionError, match=r"already in use\. Set outputs\.zeromq_endpoint"):
            ResultStream(endpoint)


def test_the_publisher_keeps_little_for_a_stalled_reader():
    with socket.create_server(("127.0.0.1", 0)) as free:
        endpoint = f"tcp://127.0.0.1:{free.getsockname()[1]}"
    with (
        closing(ResultStream(endpoint)) as stream,
        zmq.Context() as context,
        context.socket(zmq.SUB) as reader,
    ):
        reader.setsockopt(zmq.RCVHWM, 1)
        reader.setsockopt(zmq.RCVBUF, 4096)
        reader.subscribe("")
        reader.connect(endpoint)
        until(lambda: stream.send(SHADOW) or reader.poll(10))
        for _ in range(500):
            stream.send(SHADOW)
            time.sleep(0.002)  # Lets ZeroMQ's thread hand it to the kernel.
        waiting_bytes = 0
        while reader.poll(300):
            waiting_bytes += len(reader.recv())
        assert waiting_bytes < 64_000
