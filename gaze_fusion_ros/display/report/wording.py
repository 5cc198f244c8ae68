"""The report's sentences. They are plain text, which the template escapes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from gaze_fusion_ros.config import WarningSettings
from gaze_fusion_ros.display.report.events import Ending, Event, Kind
from gaze_fusion_ros.results import AWARE

TITLES: dict[Kind, str] = {
    "alert": "Alert",
    "advisory": "Advisory",
    "held": "Held back",
    "passed": "No warning",
}
_ENDINGS: dict[Ending, str] = {
    "alert": "An alert followed.",
    "advisory": "An advisory followed.",
    "held": "Then the driver noticed it, and the advisory was held back.",
    "passed": "Then the conflict passed.",
    "lost": "Then its track ended.",
    "end": "Then the recording ended.",
}

_GLANCE_S = 0.3
"""A shorter look away is not worth a sentence."""


def counted(count: int, one: str, many: str = "") -> str:
    """Return such as "1 alert" or "2 alerts"."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def clock(time_s: float) -> str:
    """Return minutes, seconds and tenths."""
    minutes, tenths = divmod(round(10 * time_s), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def duration(time_s: float) -> str:
    """Return a length of time, as finely as matters."""
    if time_s < 100:
        return f"{time_s:.1f} s"
    minutes, seconds = divmod(round(time_s), 60)
    return f"{minutes} min {seconds} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def headline(counts: Counter[Kind]) -> str:
    """Return the drive in one line."""
    warnings = [
        *[counted(counts["alert"], "alert")] * bool(counts["alert"]),
        *[counted(counts["advisory"], "advisory", "advisories")] * bool(counts["advisory"]),
    ]
    line = " and ".join(warnings) or "No warnings"
    if counts["held"]:
        line += f", with {counted(counts['held'], 'advisory', 'advisories')} held back"
    return line


def subject(event: Event) -> str:
    """Return who it is about, and what they were doing."""
    return ", ".join(filter(None, [f"{event.label.capitalize()} {event.user_id}", event.reason]))


def why(event: Event, settings: WarningSettings) -> str:
    """Return why the warning came, or why it did not."""
    return _paragraph(_cause(event, settings), *_suddenness(event), *_looks(event))


def outcome(event: Event) -> str:
    """Return how the event went on."""
    ending = _ENDINGS[event.ending]
    if event.ending == event.kind != "passed":
        ending = "It came back after a break."
    lasted = f"{event.lasted_s:.1f} s" if event.lasted_s else "one frame"
    if round(event.least_ttc_s, 1) < round(event.ttc_s, 1):
        lasted += f", down to a time to collision of {event.least_ttc_s:.1f} s"
    return _paragraph(f"It lasted {lasted}.", ending)


def _paragraph(*sentences: str) -> str:
    """No line breaks between a number and its unit."""
    return re.sub(r"(?<=\d) (?=s\b)", "\N{NO-BREAK SPACE}", " ".join(sentences))


def _cause(event: Event, settings: WarningSettings) -> str:
    ahead = f"A collision was predicted in {event.ttc_s:.1f} s"
    if event.kind == "alert":
        return f"{ahead}, with no time to spare for braking. Gaze never mutes an alert."
    if event.kind == "held":
        return f"{ahead}, but the driver had noticed the {event.label}, so no advisory came."
    if event.kind == "passed":
        if not settings.advisory_ttc_s:
            return f"{ahead}. No alert became due, and advisories are switched off."
        limit = f"the {settings.advisory_ttc_s:g} s at which advisories begin"
        if event.ttc_s > settings.advisory_ttc_s:
            return f"{ahead} at the soonest, which is beyond {limit}."
        return f"{ahead}, but too briefly to tell it from a bad box."
    if settings.mode == "gaze-blind":
        return f"{ahead}. In gaze-blind mode, no look holds an advisory back."
    if event.awareness is None:
        return f"{ahead}. Gaze was {event.gaze}, so nothing showed that the driver had noticed."
    return f"{ahead}, and the driver had not noticed the {event.label}."


def _suddenness(event: Event) -> Iterator[str]:
    if event.kind == "alert" and event.foreseen_s is not None:
        yield (
            f"No advisory came first: the conflict was {event.foreseen_s:.1f} s old, "
            f"and the track {duration(event.tracked_s)}."
        )


def _looks(event: Event) -> Iterator[str]:
    if event.awareness is None or event.kind == "passed":
        return
    if event.since_look_s is None:
        if event.awareness < AWARE:
            yield "The gaze had never rested on it."
    elif event.since_look_s:
        yield (
            f"The gaze had rested on it for {event.looked_s:.1f} s, "
            f"last {event.since_look_s:.1f} s before."
        )
    else:
        yield f"The gaze was on it, and had been for {event.looked_s:.1f} s in all."
    if event.region:
        yield f"The eyes were on “{event.region[:100]}”."
    elif event.off_road_s >= _GLANCE_S:
        yield f"The eyes had been off the road for {event.off_road_s:.1f} s."
