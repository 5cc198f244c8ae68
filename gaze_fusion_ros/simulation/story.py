"""What a replay warned about and what it held back, read from its frames."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

_PHRASES = {"held back": "No advisory about", "advisory": "Advisory about", "alert": "Alert about"}


@dataclass(frozen=True, slots=True)
class Event:
    """The first frame in which one road user had one kind of warning."""

    stamp_ns: int
    time_s: float
    """From the first frame."""
    kind: str
    """A warning's level, or `held back`."""
    track_id: int
    label: str
    ttc_s: float
    reason: str

    def __str__(self) -> str:
        seen = ", but the driver has seen it" if self.kind == "held back" else ""
        return (
            f"{self.time_s:4.1f} s  {_PHRASES[self.kind]} {self.label} {self.track_id}, "
            f"{self.ttc_s:.1f} s from a collision: {self.reason}{seen}"
        )


def read_story(frames_file: Path) -> list[Event]:
    """Return the events in order of time."""
    frames = [json.loads(line) for line in frames_file.read_bytes().splitlines()]
    events: dict[tuple[int, str], Event] = {}
    for frame in frames:
        stamp_ns, labels = frame["stamp_ns"], {o["id"]: o["class"] for o in frame["objects"]}
        time_s = (stamp_ns - frames[0]["stamp_ns"]) / 1e9
        given = [(each["level"], each) for each in frame["warnings"]]
        for kind, each in (*given, *(("held back", each) for each in frame["held_back"])):
            track_id, ttc_s, reason = each["id"], each["ttc_s"], each["reason"]
            event = Event(stamp_ns, time_s, kind, track_id, labels[track_id], ttc_s, reason)
            events.setdefault((track_id, kind), event)
    return list(events.values())
