"""Stands in for Pupil Capture, on loopback ports of its own."""

import threading
import time
from queue import SimpleQueue

import cv2
import msgpack
import numpy as np
import zmq

WIDTH, HEIGHT = 320, 240
JPEG = cv2.imencode(".jpg", np.full((HEIGHT, WIDTH, 3), 90, np.uint8))[1].tobytes()


def gaze(seconds, norm_pos=(0.25, 0.75), confidence=0.9, topic="gaze.3d.01."):
    fields = {"topic": topic, "norm_pos": norm_pos, "confidence": confidence, "timestamp": seconds}
    return [topic.encode(), msgpack.packb(fields)]


def frame(seconds, topic="frame.world", data=JPEG, **changes):
    fields = {"topic": topic, "width": WIDTH, "height": HEIGHT, "format": "jpeg", "index": 0}
    return [topic.encode(), msgpack.packb(fields | {"timestamp": seconds} | changes), data]


def headset(seconds):
    return [frame(seconds), gaze(seconds), *(frame(seconds, f"frame.eye.{n}") for n in (0, 1))]


class Capture:
    """Answers as Pupil Remote does, and publishes `script(its time)` fifty times a second."""

    def __init__(self, script=headset, clock_s=-1234.5):
        self.script = script
        self.requests = set()
        self.answers = {}
        """Replaces the true answer to a request. None withholds it, as a frozen program does."""
        self.set_clock(clock_s)
        self._context = zmq.Context()
        self._context.setsockopt(zmq.LINGER, 0)
        # A ROUTER speaks to REQ as REP does, but may leave a request unanswered.
        self._remote = self._context.socket(zmq.ROUTER)
        self._remote.bind("tcp://127.0.0.1:*")
        self.endpoint = self._remote.last_endpoint.decode()
        self._open_data_port()
        self._orders = SimpleQueue()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._serve)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.join()
        self._context.destroy()

    def now(self):
        return time.monotonic() + self.offset_s

    def set_clock(self, seconds):
        self.offset_s = seconds - time.monotonic()

    def restart(self):
        """Take another data port and another epoch, and keep Pupil Remote's address."""
        self._orders.put(self._restart)

    def _restart(self):
        old = self._data
        self._open_data_port()
        old.close()
        self.set_clock(77)

    def _open_data_port(self):
        self._data = self._context.socket(zmq.PUB)
        self._data.bind("tcp://127.0.0.1:*")

    def _serve(self):
        due_s = 0
        while not self._stopping.is_set():
            while not self._orders.empty():
                self._orders.get()()
            if self._remote.poll(5):
                *envelope, request = self._remote.recv_multipart()
                self.requests.add(request)
                port = self._data.last_endpoint.rpartition(b":")[2]
                truth = {b"SUB_PORT": port, b"t": repr(self.now()).encode()}
                if (answer := (truth | self.answers).get(request)) is not None:
                    self._remote.send_multipart([*envelope, answer])
            if time.monotonic() >= due_s:
                due_s = time.monotonic() + 0.02
                for parts in self.script(self.now()):
                    self._data.send_multipart(parts)
