"""The two sockets of Pupil's Network API: Pupil Remote for questions, and the data port."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Sequence
from typing import Literal

import zmq

from gaze_fusion_ros.adapters.pupil_core.clock import LARGEST_TIME_S, TrackerClock
from gaze_fusion_ros.errors import GazeFusionError

# All that is ever sent. Other requests set the tracker's clock, or start a recording.
_ASK_PORT, _ASK_TIME = b"SUB_PORT", b"t"
# A step of the tracker's clock goes unnoticed for this long.
_TIME_PERIOD_S = 0.1
# A quick restart loses no answer, and shows only as another data port.
_PORT_PERIOD_S = 1.0
_ANSWER_WITHIN_S = 1.0
# ZeroMQ does not reconnect to a peer that broke its protocol, so a silent socket is replaced.
_SILENCE_S = 3.0
# Half a second of binocular gaze. Whatever waits longer is stale.
_BACKLOG = 200
# Twice a raw 4K image.
_LARGEST_BYTES = 50_000_000
_LARGEST_PORT = 65535


class Link:
    """Never blocks for longer than it is told, and reconnects by itself."""

    def __init__(self, endpoint: str, topics: Sequence[bytes], clock: TrackerClock) -> None:
        match = re.fullmatch(r"tcp://([A-Za-z0-9][A-Za-z0-9_.-]*):([0-9]+)", endpoint)
        if not match or not _port(match[2].encode()):
            raise GazeFusionError(
                f"pupil_core.endpoint is {endpoint!r}, which is not of the form tcp://HOST:PORT. "
                "Give the address that Pupil Capture shows in its Network API menu."
            )
        self.state: Literal["connecting", "connected", "unanswered", "foreign"] = "connecting"
        self.connections = 0
        """How often a new data port was learnt."""
        self._endpoint, self._host, self._topics, self._clock = endpoint, match[1], topics, clock
        self._context = zmq.Context()
        self._context.setsockopt(zmq.LINGER, 0)
        self._context.setsockopt(zmq.MAXMSGSIZE, _LARGEST_BYTES)
        self._remote = self._connect_remote()
        self._data = self._context.socket(zmq.SUB)
        self._data_port: int | None = None
        self._question: bytes | None = None
        self._asked_s = self._port_told_s = self._heard_s = -math.inf

    def receive(self, wait_s: float) -> list[list[bytes]]:
        """Keep the clock and the connection up, and return the messages that have come."""
        self._ask()
        poller = zmq.Poller()
        poller.register(self._remote, zmq.POLLIN)
        poller.register(self._data, zmq.POLLIN)
        if self._remote in dict(poller.poll(round(1000 * wait_s))):
            self._take_answer(self._remote.recv_multipart()[0], time.monotonic())
        elif self._question and time.monotonic() - self._asked_s > _ANSWER_WITHIN_S:
            # A REQ socket cannot ask again until it is answered.
            self._remote.close()
            self._remote, self._question = self._connect_remote(), None
            self.state, self._port_told_s = "unanswered", -math.inf
        messages: list[list[bytes]] = []
        while len(messages) < _BACKLOG and self._data.poll(0):
            messages.append(self._data.recv_multipart())
            self._heard_s = time.monotonic()
        return messages

    def close(self) -> None:
        """Drop both connections."""
        self._context.destroy(linger=0)

    def _ask(self) -> None:
        now_s = time.monotonic()
        if self._question or now_s - self._asked_s < _TIME_PERIOD_S:
            return
        knows_port = now_s - self._port_told_s < _PORT_PERIOD_S
        self._question, self._asked_s = _ASK_TIME if knows_port else _ASK_PORT, now_s
        if self._remote.poll(0, zmq.POLLOUT):
            self._remote.send(self._question)

    def _take_answer(self, answer: bytes, now_s: float) -> None:
        question, self._question = self._question, None
        if question == _ASK_TIME and (tracker_s := _seconds(answer)) is not None:
            self._clock.observe(self._asked_s, tracker_s, now_s)
            self.state = "connected"
        elif question == _ASK_PORT and (port := _port(answer)):
            self.connections += port != self._data_port
            if port != self._data_port or now_s - self._heard_s > _SILENCE_S:
                self._subscribe(port)
            self._port_told_s = now_s
        else:
            self.state = "foreign"

    def _connect_remote(self) -> zmq.Socket[bytes]:
        remote = self._context.socket(zmq.REQ)
        remote.connect(self._endpoint)
        return remote

    def _subscribe(self, port: int) -> None:
        self._data.close()
        self._data = self._context.socket(zmq.SUB)
        self._data.setsockopt(zmq.RCVHWM, _BACKLOG)
        for topic in self._topics:
            self._data.setsockopt(zmq.SUBSCRIBE, topic)
        self._data.connect(f"tcp://{self._host}:{port}")
        self._data_port, self._heard_s = port, time.monotonic()


def _port(text: bytes) -> int | None:
    is_port = re.fullmatch(rb"[0-9]{1,5}", text) and 0 < int(text) <= _LARGEST_PORT
    return int(text) if is_port else None


def _seconds(text: bytes) -> float | None:
    try:
        seconds = float(text)
    except ValueError:
        return None
    return seconds if abs(seconds) < LARGEST_TIME_S else None
