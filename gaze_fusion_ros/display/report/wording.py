"""The report's sentences. They are plain text, which the template escapes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from gaze_fusion_ros.config import WarningSettings
from gaze_fusion_ros.display.report.events import LAPSED_S, Ending, Kind, ReportEvent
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
_SUDDEN_S = 1.0
"""A conflict that calls for an alert this soon has left no room for an advisory."""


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


def subject(event: ReportEvent) -> str:
    """Return who it is about, and what they were doing."""
    return ", ".join(filter(None, [f"{event.label.capitalize()} {event.user_id}", event.reason]))


def why(event: ReportEvent, settings: WarningSettings) -> str:
    """Return why the warning came, or why it did not."""
    return _paragraph(_cause(event, settings), *_suddenness(event, settings), *_looks(event))


def outcome(event: ReportEvent) -> str:
    """Return how the event went on."""
    ending = _ENDINGS[event.ending]
    if event.ending == event.kind != "passed":
        ending = "It came back after a break."
    lasted = f"{event.lasted_s:.1f} s" if event.lasted_s else "one frame"
    if round(event.least_ttc_s, 1) < round(event.ttc_s, 1):
        lasted += f", down to a time to collision of {event.least_ttc_s:.1f} s"
    return _paragraph(f"It lasted {lasted}.", ending)


def braking(event: ReportEvent) -> str:
    """Return whether and when the driver braked in the event's conflict."""
    if event.braked is None:
        return "Whether the driver braked is unknown, since ego motion was missing."
    if event.braking_onset_s is None:
        return "The driver did not brake."
    delay_s = round(event.braking_onset_s - event.time_s, 1)
    if delay_s < 0:
        return _paragraph(f"The driver had begun to brake {-delay_s:.1f} s earlier.")
    return _paragraph(f"The driver braked {f'{delay_s:.1f} s later' if delay_s else 'at once'}.")


def _paragraph(*sentences: str) -> str:
    """No line breaks between a number and its unit."""
    return re.sub(r"(?<=\d) (?=s\b)", "\N{NO-BREAK SPACE}", " ".join(sentences))


def _cause(event: ReportEvent, settings: WarningSettings) -> str:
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
        return f"{ahead}, but too briefly, or with too little certainty, for a warning."
    if settings.mode == "gaze-blind":
        return f"{ahead}. In gaze-blind mode, no look holds an advisory back."
    if event.awareness is None:
        return f"{ahead}. Gaze was {event.gaze}, so nothing showed that the driver had noticed."
    if event.since_look_s is None:
        return f"{ahead}, and the driver had not noticed the {event.label}."
    return f"{ahead}, and the driver seemed unaware of the {event.label}."


def _suddenness(event: ReportEvent, settings: WarningSettings) -> Iterator[str]:
    if event.kind != "alert" or event.foreseen_s is None:
        return
    if not settings.advisory_ttc_s:
        cause = "advisories are switched off"
    elif event.tracked_s < _SUDDEN_S:
        cause = f"the {event.label} was first tracked {_earlier(event.tracked_s)}"
    elif event.foreseen_s < _SUDDEN_S:
        cause = (
            f"the {event.label} had seemed to be no danger. It had been in view for "
            f"{duration(event.tracked_s)}, but a collision was first predicted "
            f"{_earlier(event.foreseen_s)}"
        )
    else:
        cause = "until then a collision had seemed too unlikely or too far off"
    yield f"No advisory came first, because {cause}."


def _earlier(time_s: float) -> str:
    return f"only {time_s:.1f} s earlier" if round(time_s, 1) else "only now"


def _looks(event: ReportEvent) -> Iterator[str]:
    if event.awareness is None or event.kind == "passed":
        return
    is_aware, looked = event.awareness >= AWARE, f"{max(event.looked_s, 0.1):.1f} s"
    if event.since_look_s is None:
        if not is_aware:
            yield "The gaze had never rested on it."
    elif event.since_look_s >= LAPSED_S:
        yield (
            f"The gaze had rested on it for {looked}, and left it {event.since_look_s:.1f} s before"
            + ("." if is_aware else ": too brief or too old a look to count now.")
        )
    else:
        yield (
            f"The gaze was on it, and had been for {looked} in all"
            + ("." if is_aware else ", but that did not yet show that it was noticed.")
        )
    if event.region:
        yield f"The eyes were on “{event.region[:100]}”."
    elif event.off_road_s >= _GLANCE_S:
        yield f"The eyes had been off the road for {event.off_road_s:.1f} s."
