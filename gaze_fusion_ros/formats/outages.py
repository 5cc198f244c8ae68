"""When each input of a drive was silent or unusable, and that in words."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import BaseModel

from gaze_fusion_ros.formats.ros.inputs import CAMERA, CAMERA_ROLES, LIST_ROLES, ROLES, role_of
from gaze_fusion_ros.results import Status
from gaze_fusion_ros.samples import CameraImage, Frame, Input, SettingsChange, Skipped
from gaze_fusion_ros.vision.camera_check import CAMERA_FAULTS

# A longer step, or one backwards, is a clock that jumps.
LONGEST_GAP_S = 60.0

_SILENT = "silent"
# No blink is this long, and the live node takes it for a fault.
_SHORTEST_S = 0.5
# A slow input may miss one message. The slowest receivers give one fix a second. A camera has no
# such allowance, since nothing is warned of between its frames.
_PERIODS, _LONGEST_PERIOD_S = 2.5, 1.0
# A recorder does not subscribe to all topics at one instant.
_AT_THE_ENDS_S = 0.5
_MOST_IN_A_SENTENCE = 10
_UNUSABLE: dict[tuple[str, str], str] = {
    ("gaze", "lost"): "Gaze was lost {}, so awareness was unknown. Check the tracker's fit.",
    ("ego", "lost"): "Ego motion was lost {}, so velocities were relative. Check its sensors.",
    **{
        (name, "unsynchronised"): f"{title} was on another clock than the camera {{}}. "
        "Synchronise the clocks."
        for name, title in (("gaze", "Gaze"), ("ego", "Ego motion"))
    },
    **{
        ("camera", state): f"The road camera was {words} {{}}, so road users may have been "
        f"missed. {remedy}"
        for state, (words, remedy) in CAMERA_FAULTS.items()
    },
    **{
        (name, state): f"{name} was {words} {{}}, so road users may have been missed. {remedy}"
        for name in list(CAMERA_ROLES)[1:]
        for state, (words, remedy) in CAMERA_FAULTS.items()
    },
    **{
        (name, "unsynchronised"): f"The {name} topic was on another clock than the camera {{}}. "
        "Synchronise the clocks."
        for name in (*LIST_ROLES, *list(CAMERA_ROLES)[1:])
    },
    **{
        (name, state): f"The {name} list was left out {{}}, as it {words}."
        for name in LIST_ROLES
        for state, words in (("frozen", "repeated itself"), ("contradicted", "was contradicted"))
    },
}


class Outage(BaseModel):
    """A time for which an input was of no use."""

    input: str
    """A topic's role if it was silent, and otherwise a key of the status."""
    cause: str
    """`_SILENT`, or the status meanwhile."""
    start_s: float
    """From the first frame, and so negative for a camera that starts late."""
    length_s: float

    @property
    def end_s(self) -> float:
        """When it was over."""
        return self.start_s + self.length_s


def _outage(name: str, cause: str, start_s: float, end_s: float) -> Outage:
    start_s, length_s = round(start_s, 3), round(end_s - start_s, 3)
    return Outage(input=name, cause=cause, start_s=start_s, length_s=length_s)


@dataclass(slots=True)
class _Stream:
    """One topic's messages. Times are the drive's, counted from its first message."""

    stamp_ns: int
    recorded_ns: int
    first_s: float
    last_s: float
    gaps: list[tuple[float, float]] = field(default_factory=list)
    steps: int = 0
    """Those that were no gap. The next two are their sums, by stamp and by the recorder's clock."""
    stamped_s: float = 0.0
    recorded_s: float = 0.0

    def add(self, stamp_ns: int, recorded_ns: int) -> None:
        step_s = (stamp_ns - self.stamp_ns) / 1e9
        waited_s = (recorded_ns - self.recorded_ns) / 1e9
        if abs(step_s) <= _SHORTEST_S:
            self.steps += 1
            self.stamped_s += step_s
            self.recorded_s += waited_s
        elif not 0 < step_s <= LONGEST_GAP_S:
            step_s = waited_s
        elif self.recorded_s > self.stamped_s / 2 and waited_s < step_s / 2:
            # The recorder's clock keeps pace, as not every converter's does: the stamps jumped.
            step_s = waited_s
        if step_s > _SHORTEST_S:
            self.gaps.append((self.last_s, self.last_s + step_s))
        self.stamp_ns, self.recorded_ns = stamp_ns, recorded_ns
        self.last_s += step_s

    def silences(
        self, start_s: float, end_s: float, *, may_be_slow: bool
    ) -> Iterator[tuple[float, float]]:
        is_slow = self.steps <= len(self.gaps)
        period_s = _LONGEST_PERIOD_S if is_slow else self.stamped_s / self.steps
        limit_s = max(_SHORTEST_S, _PERIODS * period_s) if may_be_slow else _SHORTEST_S
        if self.first_s - start_s > limit_s + _AT_THE_ENDS_S:
            yield start_s, self.first_s
        yield from (gap for gap in self.gaps if gap[1] - gap[0] > limit_s)
        if end_s - self.last_s > limit_s + _AT_THE_ENDS_S:
            yield self.last_s, end_s


class Silences:
    """Finds where a topic gave nothing usable. Each is timed by its own stamps, on any clock."""

    def __init__(self) -> None:
        self._streams: dict[str, _Stream] = {}
        self._tried: dict[str, None] = {}
        self._now_s = 0.0

    def add(self, item: Input, role: str, recorded_ns: int) -> None:
        """Take the next input of the bag."""
        role = role_of(item, role)
        if isinstance(item, SettingsChange):
            return
        if isinstance(item, Skipped):
            self._tried[role] = None
        elif stream := self._streams.get(role):
            stream.add(item.stamp_ns, recorded_ns)
            self._now_s = max(self._now_s, stream.last_s)
        else:
            time_s = self._now_s - (item.delay_s if isinstance(item, CameraImage | Frame) else 0)
            self._streams[role] = _Stream(item.stamp_ns, recorded_ns, time_s, time_s)

    def outages(self, roles: Iterable[str]) -> list[Outage]:
        """Return those of these roles. Ahead of the first frame, only the camera is missed."""
        camera = self._streams.get(CAMERA.name)
        leads = [each for role, each in self._streams.items() if _gives_results(role)]
        if not leads:
            return []
        origin_s, end_s, found = (camera or leads[0]).first_s, self._now_s, []
        for role in roles:
            start_s = 0.0 if role == CAMERA.name else origin_s
            if stream := self._streams.get(role):
                spans = list(stream.silences(start_s, end_s, may_be_slow=stream is not camera))
            else:
                spans = [(start_s, end_s)] if role in self._tried else []
            found += [
                _outage(role, _SILENT, max(since_s, start_s) - origin_s, until_s - origin_s)
                for since_s, until_s in spans
                if until_s - max(since_s, start_s) > _SHORTEST_S
            ]
        return found


def _gives_results(role: str) -> bool:
    return role in LIST_ROLES or role in CAMERA_ROLES


class StateSpans:
    """Finds where the status says that an input was of no use, though its messages may come."""

    def __init__(self) -> None:
        self._ended: list[Outage] = []
        self._open: dict[str, tuple[str, float]] = {}
        self._status: Status | None = None
        self._time_s = 0.0

    def add(self, time_s: float, status: Status) -> None:
        """Take a frame's status, and its time from the first frame."""
        self._time_s = time_s
        if status == self._status:
            return
        self._status = status
        own = ("camera", status.camera), ("gaze", status.gaze), ("ego", status.ego)
        for name, state in (*own, *status.sources):
            before, since_s = self._open.get(name, ("ok", 0.0))
            if state != before:
                if (name, before) in _UNUSABLE:
                    self._ended.append(_outage(name, before, since_s, time_s))
                self._open[name] = state, time_s

    def outages(self, silences: Sequence[Outage]) -> list[Outage]:
        """Return those that no silence explains, and that last."""
        lasting = [
            _outage(name, state, since_s, self._time_s)
            for name, (state, since_s) in self._open.items()
            if (name, state) in _UNUSABLE
        ]
        return [
            span
            for span in self._ended + lasting
            # A camera's state has settled already.
            if span.input in CAMERA_ROLES
            or (span.length_s > _SHORTEST_S and not any(_explains(s, span) for s in silences))
        ]


def _explains(silence: Outage, span: Outage) -> bool:
    slack_s = _PERIODS * _LONGEST_PERIOD_S  # An estimate takes a while to come back.
    is_within = silence.start_s <= span.start_s and span.end_s <= silence.end_s + slack_s
    return is_within and span.input in (silence.input, ROLES[silence.input].informs)


def outage_sentences(outages: Iterable[Outage], topics: Mapping[str, str]) -> Iterator[str]:
    """Yield one for each input and cause."""
    groups: dict[tuple[str, str], list[Outage]] = defaultdict(list)
    for outage in outages:
        groups[outage.input, outage.cause].append(outage)
    for (name, cause), group in groups.items():
        times = ", ".join(map(_when, group[:_MOST_IN_A_SENTENCE]))
        if len(group) > _MOST_IN_A_SENTENCE:
            times += f", and {len(group) - _MOST_IN_A_SENTENCE} more times (see summary.json)"
        if cause == _SILENT:
            is_alone = list(filter(_gives_results, topics)) == [name]
            effect = " Nothing was warned of meanwhile." if is_alone else ""
            yield f"The {name} topic {topics[name]} gave nothing usable {times}.{effect}"
        else:
            yield _UNUSABLE[name, cause].format(times)


def _when(outage: Outage) -> str:
    start = "before the first frame" if outage.start_s < 0 else f"from {outage.start_s:.1f} s"
    return f"for {outage.length_s:.1f} s {start}"


def total_s(outages: Iterable[Outage]) -> float:
    """Return the time for which any of them lasted."""
    total, until_s = 0.0, -float("inf")
    for outage in sorted(outages, key=lambda each: each.start_s):
        total += max(outage.end_s - max(outage.start_s, until_s), 0)
        until_s = max(until_s, outage.end_s)
    return total
