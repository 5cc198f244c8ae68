"""Fits a few of the warnings' parameters, and validates the fit on each clip left out in turn.

Every clip is warned of at the points of one Sobol sequence round the start, and the best point is
taken. Silence has no nuisances, so a point that warns later than the start is not eligible: neither
in the user's crashes, nor in simulated conflicts, which always take part.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeAlias

import numpy as np

from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.detection.detector import Detector
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.learning.tracker.clips import Clip, Outcome, Party, read_parties
from gaze_fusion_ros.learning.tracker.search_space import SearchSpace
from gaze_fusion_ros.parameters import StageParameters, load_parameters
from gaze_fusion_ros.simulation.bag import BAG
from gaze_fusion_ros.simulation.drive import simulate
from gaze_fusion_ros.simulation.scenarios import SCENARIOS
from gaze_fusion_ros.support.arrays import Bools, Floats
from gaze_fusion_ros.support.feedback import Note, Progress, silent

Outcomes: TypeAlias = Sequence[Sequence[Outcome]]
"""A row for each clip, and a column for each candidate. The first column is the start."""

# Each with the largest factor by which it may move.
FREE = {
    "conflict_probability": 2.0,
    "advisory_probabilities": 1.5,
    "alert_probability": 1.3,
    "pedal_mps2": 2.0,
    "swerve_mps2": 2.0,
    "yield_share": 2.0,
    "wander_mps2": 2.0,
    "guessed_wander_mps2": 2.0,
}
_LEADS_S = (0.5, 1.0)
# Of one needless warning, where a crash that is warned of at all these leads gains 1.
_NUISANCE_COST = 0.5
# Of a parameter at the end of its range.
_PULL = 0.25
# The simulated conflicts may lose this much lead on average, and any one alert this much.
_MEAN_LOSS_S, _ALERT_LOSS_S = 0.1, 0.3
# Just before the impact, a road user may fill the picture and be hard to mark.
_UNMARKED_S = 1.0
_SEEDS = range(2)


@dataclass(frozen=True, slots=True)
class HazardFit:
    """The new parameters, and three outcomes for each clip."""

    parameters: StageParameters
    factors: dict[str, float]
    """By how much each free parameter was multiplied."""
    start: list[Outcome]
    fitted: list[Outcome]
    held_out: list[Outcome]
    """With the parameters fitted to all other clips. Empty if there is only one clip."""


def train_hazards(
    paths: Sequence[Path],
    crashes: Path | None,
    settings: Settings,
    trials: int,
    free: Sequence[str] = (),
    *,
    report: Note = silent,
    progress: Progress = silent,
) -> HazardFit:
    """Fit to bags and videos. Those that `crashes` does not name hold no conflict."""
    space = SearchSpace(load_parameters(settings.tracking), "hazards", FREE, free, trials)
    if len({path.resolve() for path in paths}) < len(paths):
        raise GazeFusionError("A drive is named twice, so it could not be held out. Name it once.")
    parties = _parties_of(paths, crashes, report) if crashes else {}
    load_detector, clips = cache(Detector), []
    for path in paths:
        party = parties.get(path)
        report(f"Reading {path}, as a {'crash' if party else 'drive without a conflict'}")
        with Drive(path / BAG if (path / BAG).exists() else path, settings) as drive:
            clips.append(Clip.of(drive, drive.settings, space.start, party, load_detector, report))
            for loss in drive.losses:
                report(loss)
        if party:
            _check_ending(path, clips[-1], max(party))
    crashed = [clip.party_ids for clip in clips if clip.party_ids]
    if crashed and not any(map(any, crashed)):
        raise GazeFusionError(
            f"No track matches a box of {crashes}. Give the boxes in pixels of the full image, "
            "and check that a replay finds the road users."
        )
    names = ", ".join(path.resolve().name for path in paths)
    return fit_hazards(clips, list(simulated_clips(settings, space.start)), space, names, progress)


def fit_hazards(
    clips: Sequence[Clip],
    simulated: Sequence[Clip],
    space: SearchSpace,
    fitted_to: str,
    progress: Progress = silent,
) -> HazardFit:
    """Choose among the points of the search space."""
    # The best point is not smoothed, so some must lie near the start.
    points = space.design() * np.linspace(0.25, 1, space.trials + 1)[:, None]
    candidates, table = [space.at(point) for point in points], []
    for clip in (*clips, *simulated):
        table.append([clip.outcome(each.hazards) for each in candidates])
        progress(len(table) * len(points), (len(clips) + len(simulated)) * len(points))
    own, others = table[: len(clips)], table[len(clips) :]
    priors = _worths(others).sum(axis=0) - _PULL * (points**2).sum(axis=1)
    priors[~_keeps_the_leads(others)] = -math.inf
    best = best_of(own, priors)
    return HazardFit(
        candidates[best].model_copy(update={"fitted_to": fitted_to}),
        space.factors(points[best]),
        [row[0] for row in own],
        [row[best] for row in own],
        left_out(own, priors) if len(own) > 1 else [],
    )


def simulated_clips(settings: Settings, parameters: StageParameters) -> Iterator[Clip]:
    """Yield every scenario, with and without flow. Each ends just before its impact, if any."""
    usual = Settings(warnings=settings.warnings)
    for name in SCENARIOS:
        for seed in _SEEDS:
            drive = simulate(name, seed, "distracted", with_flow=seed % 2 == 0)
            party = dict(enumerate(drive.truth.boxes[:, 0])) if drive.scene.impact_s else None
            yield Clip.of(drive.inputs, usual, parameters, party)


def best_of(table: Outcomes, priors: Floats) -> int:
    """Return the worthiest candidate that warns of crashes as well as the start. Ties go first."""
    gains = np.sum([list(map(_gain, row)) for row in table], axis=0)
    return int(np.where(gains >= gains[0], _worths(table).sum(axis=0) + priors, -math.inf).argmax())


def left_out(table: Outcomes, priors: Floats) -> list[Outcome]:
    """Return each clip's outcome with the candidate that the other clips choose."""
    return [row[best_of([*table[:n], *table[n + 1 :]], priors)] for n, row in enumerate(table)]


def figures(outcomes: Sequence[Outcome]) -> dict[str, float]:
    """Return the totals by their titles."""
    crashes = [each for each in outcomes if not math.isnan(each.lead_s)]
    in_crashes = sum(each.nuisances for each in crashes)
    return {
        "Crashes": len(crashes),
        **{f"Warned {s:g} s ahead": sum(each.is_warned(s) for each in crashes) for s in _LEADS_S},
        "Nuisances in crashes": in_crashes,
        "Nuisances elsewhere": sum(each.nuisances for each in outcomes) - in_crashes,
        "Worth": sum(map(_worth, outcomes)),
    }


def _gain(outcome: Outcome) -> float:
    return sum(map(outcome.is_warned, _LEADS_S)) / len(_LEADS_S)


def _worth(outcome: Outcome) -> float:
    return _gain(outcome) - _NUISANCE_COST * outcome.nuisances


def _worths(table: Outcomes) -> Floats:
    return np.array([list(map(_worth, row)) for row in table])


def _keeps_the_leads(table: Outcomes) -> Bools:
    """Tell which candidates give these conflicts' first warnings and alerts hardly any later."""
    leads_s = np.array([row for row in table if not math.isnan(row[0].lead_s)])[..., :2]
    losses_s = leads_s[:, :1] - leads_s
    keeps: Bools = (losses_s.mean(axis=0) <= _MEAN_LOSS_S).all(axis=1)
    keeps &= losses_s[..., 1].max(axis=0).round(3) <= _ALERT_LOSS_S
    return keeps


def _check_ending(path: Path, clip: Clip, last_marked: int) -> None:
    if last_marked >= (frames := len(clip.moments)):
        raise GazeFusionError(
            f"Frame {last_marked} of {path} is marked, but it has {frames}. Count them from 0."
        )
    # Frames after the impact would count as lead.
    if (unmarked_s := (clip.impact_ns - clip.moments[-1].frame.stamp_ns) / 1e9) > _UNMARKED_S:
        raise GazeFusionError(
            f"{path} goes on for {unmarked_s:.1f} s after its last marked frame. End it at the "
            "impact, and mark the road user up to there."
        )


def _parties_of(paths: Sequence[Path], crashes: Path, report: Note) -> Mapping[Path, Party]:
    """Find each clip of the table by its file's name, with or without the ending."""
    parties = {}
    for name, party in read_parties(crashes).items():
        named = [
            path
            for path in paths
            if name.casefold() in (path.absolute().name.casefold(), path.absolute().stem.casefold())
        ]
        if len(named) > 1:
            raise GazeFusionError(
                f"{name!r} in {crashes} could be {named[0]} or {named[1]}. Rename one of them."
            )
        if named and named[0] in parties:
            raise GazeFusionError(f"{crashes} has two names for {named[0]}. Spell them alike.")
        if named:
            parties[named[0]] = party
        else:
            report(f"{crashes} names {name!r}, which is not among the drives and is left out.")
    if not parties:
        raise GazeFusionError(
            f"{crashes} names none of the drives. Under clip, give the name of a video or a folder."
        )
    return parties
