"""The worker without ROS: its messages are those of rosbags, and are kept in lists."""

import os
import time
from collections import defaultdict
from contextlib import contextmanager

import numpy as np

from benchmarks.fixtures.bag_builder import serialized
from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.formats.bags.codec import standard_types
from gaze_fusion_ros.formats.bags.storage import Topic
from gaze_fusion_ros.formats.ros.inputs import ROLES
from gaze_fusion_ros.formats.ros.outputs import WARNINGS, Parts
from gaze_fusion_ros.live.inbox import Arrival
from gaze_fusion_ros.live.publishers import LIVE_TYPES
from gaze_fusion_ros.live.worker import Worker

STORE = standard_types()
ROLE_OF_TYPE = {kind: name for name, role in reversed(ROLES.items()) for kind in role.types}


class KeepingSerialiser:
    parts = Parts(STORE.types, np.asarray)

    def __init__(self):
        self.sent = defaultdict(list)
        self.on_warnings = lambda: None
        self.heard = set()

    def offers(self, _topic):
        return False

    def is_heard(self, topic):
        return topic in self.heard

    def draw(self, _frame, result, _image_frame):
        return result.stamp_ns

    def publish(self, topic, message):
        if isinstance(message, bytes):
            message = STORE.deserialize_cdr(message, LIVE_TYPES[topic])
        self.sent[topic].append(message)
        if topic == WARNINGS:
            self.on_warnings()

    def serialize(self, message):
        if isinstance(message, bytes):
            return message
        return bytes(STORE.serialize_cdr(message, message.__msgtype__))


def arrival(topic, message):
    kind = message.__msgtype__
    described = Topic(topic, kind, 0, "cdr", "")
    role = ROLE_OF_TYPE[kind]
    if "/scene/" in topic:
        role = {"camera": "scene", "camera_info": "scene_info"}[role]
    return Arrival(ROLES[role], described, serialized(message), time.monotonic_ns())


def install_aplay(monkeypatch, folder, script, shell="/bin/sh"):
    (folder / "aplay").write_text(f"#!{shell}\n{script}\n")
    (folder / "aplay").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


def until(condition):
    give_up_s = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < give_up_s
        time.sleep(0.005)


@contextmanager
def working(values, note=lambda _: None):
    serialiser = KeepingSerialiser()
    worker = Worker(settings_from(values), serialiser, note)
    try:
        yield worker, serialiser
    finally:
        worker.stop()


def drive(worker, serialiser, entries, frames_per_result=1, meanwhile=lambda: None):
    """Let so many frames arrive while each result is being sent. Return once all are done."""
    arrivals = (arrival(*entry) for entry in entries)
    is_over = []

    def go_on():
        meanwhile()
        frames = 0
        for each in arrivals:
            worker.receive(each)
            frames += each.role.name == "camera"
            if frames == frames_per_result:
                return
        is_over.append(not frames)

    serialiser.on_warnings = go_on
    go_on()
    first = next(a for a in (arrival(*e) for e in entries) if a.role.name == "camera")
    worker.use(first.role, first.topic)
    until(lambda: any(is_over))
