"""A vote between several sources of one quantity, such as the speed or the turn rate.

Sources are compared by their integrals, the distance or the angle, so their rates and noise need
not be alike.
"""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from itertools import combinations

# Two sources are compared over two successive spans of each of these lengths. Short ones find a
# gross fault soon, and long ones a small bias. A jump of one source spoils only one of the two.
_SPANS_S = (0.2, 0.8, 2.0, 4.0)
_MEMORY_S, _SPACING_S, _POLL_S = 14.0, 0.045, 0.25
# Sound sources differ by up to this share, and by this much in their delay.
SCALE_ERROR, _DELAY_S = 0.3, 0.25
# A dispute ends only after so much agreement, at times when a dead sensor would not have agreed.
_RECONCILED_S = 5.0
# A slower source may take this long to settle a tie.
_TIE_S = 2.0


@dataclass(frozen=True, slots=True, eq=False)
class Source:
    """One signal of one sensor."""

    name: str
    device: str
    """Signals of one device may fail together, so they have one vote."""
    rank: int = 0
    """Decides a tied vote. At equal ranks, both lose."""
    is_satellite: bool = False
    """It knows no forwards and backwards, and it is believed when it reports a standstill."""


@dataclass(frozen=True, slots=True)
class Quantity:
    """What is voted on."""

    bias: float
    """The error of a sound source's rate."""
    idle: tuple[float, float]
    """The rates that a dead sensor reports, from and to. Such a report outvotes nothing."""
    has_direction: bool
    """Whether its sign is that of the gear, which satellites do not see."""


class Integral:
    """The recent course of one source's integral."""

    def __init__(self) -> None:
        self.times_s: list[float] = []
        self._totals: list[float] = []
        self._total, self._time_s = 0.0, -math.inf
        self.error = 0.0
        """The most by which noise moves the difference between two totals."""

    def add(self, time_s: float, change: float, since_s: float) -> None:
        """Take the change over a span. Unless that follows on from the last one, start again."""
        if since_s != self._time_s:
            self.times_s, self._totals = [since_s], [self._total]
        self._total, self._time_s = self._total + change, time_s
        if time_s - self.times_s[-1] >= _SPACING_S:
            self.times_s.append(time_s)
            self._totals.append(self._total)
        if time_s - self.times_s[0] > 2 * _MEMORY_S:
            old = bisect_left(self.times_s, time_s - _MEMORY_S)
            del self.times_s[:old], self._totals[:old]

    def add_rate(self, time_s: float, rate: float, longest_gap_s: float) -> None:
        """Take a reading of the rate, which has held since the last one."""
        if abs(elapsed_s := time_s - self._time_s) > longest_gap_s:
            self.add(time_s, 0.0, time_s)
        elif elapsed_s > 0:
            self.add(time_s, rate * elapsed_s, self._time_s)

    @property
    def spacing_s(self) -> float:
        """The mean time between its totals."""
        return (self.times_s[-1] - self.times_s[0]) / max(len(self.times_s) - 1, 1)

    def at(self, time_s: float) -> float:
        """Return the total at a time that it covers."""
        times_s, totals = self.times_s, self._totals
        after = bisect_left(times_s, time_s) or 1
        start_s, start = times_s[after - 1], totals[after - 1]
        return start + (totals[after] - start) * (time_s - start_s) / (times_s[after] - start_s)


@dataclass(slots=True)
class _Dispute:
    idle: Source | None
    agreed_s: float = 0.0


class Vote:
    """Finds the sources that the others contradict, and remembers them."""

    def __init__(self, quantity: Quantity) -> None:
        self._quantity = quantity
        self._integrals: dict[Source, Integral] = {}
        self._disputes: dict[tuple[Source, Source], _Dispute] = {}
        self._compared_s: dict[tuple[Source, Source], float] = {}
        self._agreed_s: dict[tuple[Source, Source], float] = {}
        """When two sources last agreed on a rate that a dead sensor would not have reported."""
        self._polled_s = -math.inf
        self.outvoted: dict[Source, Source] = {}
        """Each source that has lost, with one that it has lost to or tied with."""
        self._tied_since_s: dict[Source, float] = {}

    def integral(self, source: Source) -> Integral:
        """Return where a source's readings go."""
        if source not in self._integrals:
            self._integrals[source] = Integral()
        return self._integrals[source]

    def poll(self, time_s: float) -> None:
        """Compare every two sources, if that is due."""
        if len(self._integrals) < 2 or abs(time_s - self._polled_s) < _POLL_S:
            return
        self._polled_s = time_s
        for pair in combinations(self._integrals, 2):
            self._compare(pair)
        if self._disputes or self.outvoted:
            self._count()

    def is_final(self, source: Source) -> bool:
        """Tell whether a source has lost outright, or no third one has come to settle its tie."""
        return self._polled_s - self._tied_since_s.get(source, -math.inf) >= _TIE_S

    def _compare(self, pair: tuple[Source, Source]) -> None:
        integrals = [self._integrals[source] for source in pair]
        if min(len(each.times_s) for each in integrals) < 3:
            return
        # Spans end on the sparser source's own stamps, so that a jump falls into just one of them.
        times_s = max(integrals, key=lambda each: each.spacing_s).times_s
        first_s = max(each.times_s[0] for each in integrals)
        last = bisect_right(times_s, min(each.times_s[-1] for each in integrals)) - 1
        if last < 2 or times_s[last] == self._compared_s.get(pair):
            return
        elapsed_s = abs(times_s[last] - self._compared_s.get(pair, times_s[last]))
        self._compared_s[pair] = times_s[last]
        agrees = False
        for span_s in _SPANS_S:
            middle = bisect_right(times_s, times_s[last] - span_s) - 1
            start = bisect_right(times_s, times_s[max(middle, 0)] - span_s) - 1
            if start < 0 or times_s[start] < first_s:
                break
            verdict = self._verdict(pair, times_s[start], times_s[middle], times_s[last])
            if isinstance(verdict, _Dispute):
                self._disputes[pair] = verdict
                self._agreed_s.pop(pair, None)
                return
            agrees |= verdict
        if agrees and pair not in self._disputes:
            self._agreed_s[pair] = self._polled_s
        if agrees and (dispute := self._disputes.get(pair)):
            dispute.agreed_s += min(elapsed_s, _SPANS_S[-1])
            if dispute.agreed_s >= _RECONCILED_S:
                del self._disputes[pair]

    def _verdict(
        self, pair: tuple[Source, Source], start_s: float, middle_s: float, end_s: float
    ) -> _Dispute | bool:
        """Return their dispute, or else whether they agree where that means something."""
        spans_s = middle_s - start_s, end_s - middle_s
        is_unsigned = self._quantity.has_direction and any(each.is_satellite for each in pair)
        rates, error = [], 0.0
        for source in pair:
            integral = self._integrals[source]
            middle = integral.at(middle_s)
            early = (middle - integral.at(start_s)) / spans_s[0]
            late = (integral.at(end_s) - middle) / spans_s[1]
            rates.append((abs(early), abs(late)) if is_unsigned else (early, late))
            error += integral.error
        slope = min(abs(late - early) for early, late in rates) * 2 / (end_s - start_s)
        excesses, is_telling = [], True
        for one, other, span_s in zip(*rates, spans_s, strict=True):
            size = max(abs(one), abs(other))
            slack = self._quantity.bias + SCALE_ERROR * size + _DELAY_S * slope + error / span_s
            excesses.append((one - other) / slack)
            is_telling &= abs(one - other) <= slack < size / 2
        if min(excesses) <= 1 and max(excesses) >= -1:
            return is_telling
        for source, (_, late) in zip(pair, rates, strict=True):
            if self._quantity.idle[0] <= late <= self._quantity.idle[1] and not source.is_satellite:
                return _Dispute(source)
        return _Dispute(None)

    def _margins(self) -> dict[Source, int]:
        """Return for each source how many other devices agree with it, less those against it."""
        backing: dict[Source, set[str]] = {source: set() for source in self._integrals}
        against: dict[Source, set[str]] = {source: set() for source in self._integrals}
        for pair, agreed_s in self._agreed_s.items():
            for one, other in (pair, pair[::-1]):
                if one.device != other.device and abs(self._polled_s - agreed_s) <= _TIE_S:
                    backing[one].add(other.device)
        for pair, dispute in self._disputes.items():
            for one, other in (pair, pair[::-1]):
                if other != dispute.idle:
                    against[one].add(other.device)
        return {source: len(backing[source]) - len(against[source]) for source in self._integrals}

    def _count(self) -> None:
        """In each dispute, the source with the smaller margin of devices loses."""
        margins, lost, tied = self._margins(), {}, {}
        for pair in (pair for pair, dispute in self._disputes.items() if not dispute.idle):
            for one, other in (pair, pair[::-1]):
                standing, rival = ((margins[each], each.rank) for each in (one, other))
                if standing < rival:
                    lost[one] = other
                elif standing == rival:
                    tied[one] = other
        # One that may be dead loses to any source that has not lost itself.
        lost |= {
            one: other
            for pair, dispute in self._disputes.items()
            for one, other in (pair, pair[::-1])
            if one == dispute.idle and other not in lost
        }
        # One that has lost to a third cannot hold another to a tie.
        tied = {one: other for one, other in tied.items() if lost.keys().isdisjoint((one, other))}
        self._tied_since_s = {each: self._tied_since_s.get(each, self._polled_s) for each in tied}
        self.outvoted = tied | lost
