"""The two sockets of Pupil's Network API, and the tracker's clock on the host's."""

from __future__ import annotations

import math
import re
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import zmq

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.eye_trackers.pupil_messages import LARGEST_TIME_S

# The quickest answer of each second is kept, for as long as a crystal's drift stays the same.
_SLOT_S = 1.0
_SLOTS = 60
# A slower answer could put the gaze 6 degrees off in a head turn.
_SLOWEST_ANSWER_S = 0.2
# No answer is trusted more than this, however quick.
_LEAST_ERROR_S = 1e-4
# Crystals differ by up to 100 ppm, and NTP slews by up to 500.
_DRIFT_SIGMA = 5e-4
# A miss beyond the known errors by this much is a step.
_STEP_S = 0.002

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


@dataclass(frozen=True, slots=True)
class _ClockReading:
    tracker_s: float
    host_s: float
    error_s: float
    """The tracker read its clock within this of `host_s`, however uneven the network is."""


class TrackerClock:
    """A line through the quickest recent readings (Cristian's method, with drift)."""

    def __init__(self) -> None:
        self.steps = 0
        self.drift = 0.0
        """Host seconds gained in a second of the tracker."""
        self.error_s = math.inf
        """Half of the quickest recent round trip."""
        self._readings: deque[_ClockReading] = deque(maxlen=_SLOTS)
        self._tracker_s = self._host_s = 0.0

    @property
    def is_known(self) -> bool:
        """Whether `host_time` means anything yet."""
        return math.isfinite(self.error_s)

    def host_time(self, tracker_s: float) -> float:
        """Return when the tracker's clock showed this."""
        return self._host_s + (tracker_s - self._tracker_s) * (1 + self.drift)

    def observe(self, asked_s: float, tracker_s: float, answered_s: float) -> None:
        """Take the tracker's answer, with the host's times before and after."""
        reading = _ClockReading(tracker_s, (asked_s + answered_s) / 2, (answered_s - asked_s) / 2)
        miss_s = abs(self.host_time(tracker_s) - reading.host_s)
        if miss_s > reading.error_s + self.error_s + _STEP_S:
            self._readings.clear()
            self.error_s = math.inf
            self.steps += 1
        if answered_s - asked_s > _SLOWEST_ANSWER_S:
            return
        if self._readings and self._readings[-1].host_s // _SLOT_S == reading.host_s // _SLOT_S:
            if self._readings[-1].error_s <= reading.error_s:
                return
            self._readings.pop()
        self._readings.append(reading)
        self._fit()

    def _fit(self) -> None:
        last = self._readings[-1]
        ages_s = np.array([r.tracker_s - last.tracker_s for r in self._readings])
        gains_s = np.array([r.host_s - last.host_s for r in self._readings]) - ages_s
        errors_s = np.array([r.error_s for r in self._readings])
        weights = (errors_s + _LEAST_ERROR_S) ** -2
        age_s, gain_s = np.average([ages_s, gains_s], axis=1, weights=weights).tolist()
        leverage = weights * (ages_s - age_s)
        self.drift = float(leverage @ gains_s / (leverage @ ages_s + _DRIFT_SIGMA**-2))
        self._tracker_s, self._host_s = last.tracker_s + age_s, last.host_s + age_s + gain_s
        self.error_s = float(errors_s.min())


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
