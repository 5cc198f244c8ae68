"""The publisher of the live benchmarks: `town`, lap after lap. It notes when each image left."""

import json
import struct
import time
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.reference import DRIVES
from gaze_fusion_ros.formats.bags.bag import Bag
from gaze_fusion_ros.formats.bags.playback import Playback
from gaze_fusion_ros.formats.bags.storage import Record
from gaze_fusion_ros.nodes.player import Player
from gaze_fusion_ros.nodes.process import ros

CAMERA = "/camera/image/compressed"
LAP_FRAMES, LAP_S = 154, 16
CUTS = {CAMERA: (2, 4), "/gaze/": (6, 8), "/gnss/": (10, 12)}
"""The seconds of a lap in which the topics that begin so may be withheld."""
_STAMP = struct.Struct("<4xiI")  # Every input begins with its header.


class Sensors(Player):
    """Moves the stamps on from lap to lap, unless the bag is to loop."""

    timed = CAMERA
    shift_s = 0
    cuts_since_s: float | None = None
    sent: list[tuple[int, int]]

    def send(self, record: Record) -> None:
        """Publish a record, unless its topic is cut."""
        if record.topic.startswith("/tf"):
            return super().send(record)
        if self.cuts_since_s:
            now_s = time.monotonic() - self.cuts_since_s
            if any(record.topic.startswith(t) and a <= now_s < b for t, (a, b) in CUTS.items()):
                return None
        sec, nanosec = _STAMP.unpack_from(record.data)
        sec += self.shift_s
        data = b"".join([record.data[:4], struct.pack("<i", sec), record.data[8:]])
        if record.topic == self.timed:
            self.sent.append((sec * 10**9 + nanosec, time.monotonic_ns()))
        return super().send(record._replace(data=data))


def main(
    frames_per_s: float,
    laps: int,
    out: Path,
    *,
    recording: Annotated[Path, typer.Option(help="Play this bag.")] = DRIVES / "town/bag",
    timed: Annotated[str, typer.Option(help="The topic that gives the results.")] = CAMERA,
    faults: Annotated[bool, typer.Option(help="Cut each input in lap 1, and loop.")] = False,
) -> None:
    """Play the laps, and write each image's stamp and its time on the steady clock."""
    with Bag(recording) as bag, ros() as is_interrupted:
        images = [record.recorded_ns for record in bag.records([timed])]
        rate = frames_per_s * (images[-1] - images[0]) / 1e9 / (len(images) - 1)
        sensors = Sensors(Playback(bag), is_interrupted)
        sensors.timed, sensors.sent = timed, []
        sensors.lead_in(print)
        for lap in range(laps):
            sensors.shift_s = 0 if faults else lap * LAP_S
            sensors.cuts_since_s = time.monotonic() if faults and not lap else None
            sensors.play(rate)
            sensors.sleep_until(sensors.sent[-1][1] / 1e9 + 1 / frames_per_s)
        sensors.lead_out()
    out.write_text(json.dumps(sensors.sent))


if __name__ == "__main__":
    typer.run(main)
