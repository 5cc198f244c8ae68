"""Starting the product, and driving it from a probe."""

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.ros_graph import Process
from gaze_fusion_ros.formats.ros.transforms import nanoseconds
from tests.cli.command import COMMAND
from tests.cli.forked import Forked

CAMERA = "/camera/detections"


def started(*arguments):
    """Start `gaze-fusion` without waiting for its imports."""
    return Process(COMMAND, *arguments, start=Forked)


def running(*settings):
    """Start `gaze-fusion run`. Reliable subscriptions lose nothing, however slow the machine."""
    settings = "tones.enabled=false", "live.reliability=reliable", *settings
    return started("run", *(part for each in settings for part in ("--set", each)))


def connect(probe, entries):
    """Offer the entries' topics, and wait until the node has subscribed to each."""
    offers = [probe.offer(topic, message.__msgtype__) for topic, message in entries]
    probe.until(lambda: all(offer.get_subscription_count() for offer in offers))


def describe_rig(probe):
    rig = build.rig()
    for topic, message in rig:
        probe.send(topic, message, latched=True)
    probe.until(
        lambda: all(probe.value(r, "received") == "1" for r in ("camera_info", "tf_static"))
    )


def drive(probe, entries):
    """Send the entries after the rig's, and wait for the warnings of each frame."""
    rest = entries[len(build.rig()) :]
    connect(probe, rest)
    describe_rig(probe)
    for topic, message in rest:
        probe.send(topic, message)
        if topic == CAMERA:
            stamp_ns = nanoseconds(message.header.stamp)
            probe.until(lambda stamp_ns=stamp_ns: stamp_ns in probe.stamps())


class Sensors:
    """A vehicle that stands behind a car. Each call sends a tenth of a second of what is `on`."""

    def __init__(self, probe, *on):
        self.on = set(on)
        self._probe = probe
        self.rewind()

    def rewind(self):
        self.time_s = 0

    def __call__(self):
        time_s = self.time_s = self.time_s + 0.1
        messages = {
            "/gaze": build.gaze(time_s, 40, 100),
            "/fix": build.fix(time_s),
            "/twist": build.twist(time_s),
            CAMERA: build.detections(time_s, [("car", build.box_at(20, 0))]),
        }
        for topic, message in messages.items():
            if topic in self.on:
                self._probe.send(topic, message)
