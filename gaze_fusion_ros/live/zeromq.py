"""Results for planners outside ROS: one msgpack map a frame, on a ZeroMQ PUB socket."""

from __future__ import annotations

import msgpack
import numpy as np
import zmq

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.frames_jsonl import frame_record
from gaze_fusion_ros.results import FrameResult

FORMAT_VERSION = 1
# All that waits here for a slow reader. Left alone, the kernel's buffer grows to megabytes, which
# is a minute of frames. The reader's own queue is beyond a publisher's reach.
_BACKLOG_FRAMES = 2
_BACKLOG_BYTES = 8192


class ResultStream:
    """Binds at once. Each message has one part, so that a reader may set `zmq.CONFLATE`."""

    def __init__(self, endpoint: str) -> None:
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.PUB)
        self._socket.setsockopt(zmq.SNDHWM, _BACKLOG_FRAMES)
        self._socket.setsockopt(zmq.SNDBUF, _BACKLOG_BYTES)
        try:
            self._socket.bind(endpoint)
        except zmq.ZMQError as error:
            self.close()
            raise GazeFusionError(
                f"cannot publish on {endpoint}: {zmq.strerror(error.errno or 0)}. Set "
                "outputs.zeromq_endpoint to a free address, such as tcp://127.0.0.1:5558."
            ) from None

    def send(self, result: FrameResult) -> None:
        """Send a frame, with the fields that it has in `frames.jsonl`."""
        record = {"format_version": FORMAT_VERSION, "mode": result.mode, **frame_record(result)}
        self._socket.send(msgpack.packb(record, default=np.ndarray.tolist))

    def close(self) -> None:
        """Free the address."""
        self._context.destroy(linger=0)
