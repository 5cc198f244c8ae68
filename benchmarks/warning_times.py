"""Missed and needless warnings, and how early the others come, in simulated drives.

Seeds under 1000 served for tuning, and these do not. Times are true seconds before the impact.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from benchmarks.figures import figure
from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.results import DriverWarning
from gaze_fusion_ros.samples import GazePoint
from gaze_fusion_ros.simulation.detector import DETECTORS
from gaze_fusion_ros.simulation.drive import simulate
from gaze_fusion_ros.simulation.scenarios import SCENARIOS

FIRST_SEED = 1000
NHTSA_S = {"stopped-lead": 2.1, "braking-lead": 2.4, "slower-lead": 2.0}


@dataclass(frozen=True)
class Outcome:
    """One seed of one scenario. A warning that never came has a time of NaN."""

    has_impact: bool
    shows_early: bool
    """The collision course is there from the start, and does not begin with a manoeuvre."""
    alert_s: float
    first_s: float
    """Both for a distracted driver. The first warning may be the alert itself."""
    advisories: int
    """With gaze switched off, as are the alerts."""
    alerts: int
    attentive_advisories: int
    is_lost_like_off: bool


def warnings_of(inputs: list) -> list[tuple[DriverWarning, ...]]:
    """Return each frame's warnings."""
    return [result.warnings for result in Run(Settings()).results(inputs)]


def count(frames: list[tuple[DriverWarning, ...]], level: str) -> int:
    """Count as the scorer does: once a road user."""
    return len({w.id for warnings in frames for w in warnings if w.level == level})


def outcome(scenario: str, detector: str, seed: int, *, with_flow: bool = True) -> Outcome:
    """Drive with a distracted driver, an attentive one, a lost eye and no eye tracker."""
    drive_of = partial(simulate, scenario, seed, detector=detector, with_flow=with_flow)
    drive = drive_of("distracted")
    distracted = warnings_of(drive.inputs)
    attentive = warnings_of(drive_of("attentive").inputs)
    off = warnings_of([s for s in drive.inputs if not isinstance(s, GazePoint)])
    lost = [replace(s, pixel=None) if isinstance(s, GazePoint) else s for s in drive.inputs]
    left_s = (drive.scene.impact_s or 0) - drive.truth.times_s

    def first_s(*levels: str) -> float:
        is_warned = [any(w.level in levels for w in warnings) for warnings in distracted]
        return next(iter(left_s[is_warned]), np.nan)

    return Outcome(
        has_impact=drive.scene.impact_s is not None,
        shows_early=not drive.scene.onset_s,
        alert_s=first_s("alert"),
        first_s=first_s("alert", "advisory"),
        advisories=count(off, "advisory"),
        alerts=count(off, "alert"),
        attentive_advisories=count(attentive, "advisory"),
        is_lost_like_off=warnings_of(lost) == off,
    )


def print_conflicts(runs: dict[str, list[Outcome]]) -> None:
    """Print a row a scenario, and one for all together."""
    print("| Scenario | Missed | Alert, median / least | In NHTSA's time | Lead |", end=" ")
    print("Advisories, no gaze / attentive |\n" + "|---" * 6 + "|")
    everything = [each for outcomes in runs.values() for each in outcomes]
    for name, outcomes in (runs | {"All": everything}).items():
        alerts_s, firsts_s = np.array([(each.alert_s, each.first_s) for each in outcomes]).T
        advisories = sum(each.advisories for each in outcomes)
        attentive = sum(each.attentive_advisories for each in outcomes)
        cells = [
            name,
            np.isnan(alerts_s).sum(),
            f"{np.nanmedian(alerts_s):.1f} / {np.nanmin(alerts_s):.1f} s",
            f"{(alerts_s >= NHTSA_S[name]).sum()} of {len(outcomes)}" if name in NHTSA_S else "",
            f"{np.nanmedian(firsts_s - alerts_s):.1f} s",
            f"{advisories} / {attentive}",
        ]
        print("|", " | ".join(map(str, cells)), "|")


def print_figures(detector: str, runs: dict[str, list[Outcome]]) -> None:
    """Print what has a target."""
    title = f"Simulated conflicts, {detector} detector"
    everything = [each for outcomes in runs.values() for each in outcomes]
    alerts_s, firsts_s = np.array([(each.alert_s, each.first_s) for each in everything]).T
    figure(f"{title}: missed alerts of {len(everything)}", np.isnan(alerts_s).sum(), most=0)
    for name, least_s in NHTSA_S.items():
        share = np.mean([each.alert_s >= least_s for each in runs[name]])
        figure(f"{title}: share of {name} in NHTSA's time", share, least=0.96)
    leads_s = (firsts_s - alerts_s)[[each.shows_early for each in everything]]
    figure(
        f"{title}: median lead where the conflict shows early, s", np.nanmedian(leads_s), least=1
    )
    pairs = list(zip(runs["crossing-pedestrian"], runs["child"], strict=True))
    for name, field in (("first warning", "first_s"), ("alert", "alert_s")):
        lags_s = [getattr(adult, field) - getattr(child, field) for adult, child in pairs]
        figure(f"{title}: a child's {name} after an adult's, s", np.nanmedian(lags_s), most=0.3)
    spared = 1 - sum(e.attentive_advisories for e in everything) / sum(
        e.advisories for e in everything
    )
    figure(f"{title}: share of advisories that attention spares", spared, least=0.8)
    unlike = sum(not each.is_lost_like_off for each in everything)
    figure(f"{title}: runs where lost gaze is unlike none", unlike, most=0)


def main() -> None:
    """Print the tables of each detector."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--detector", choices=DETECTORS, help="only this one")
    parser.add_argument("--no-flow", action="store_true", help="boxes alone, as from a user's node")
    options = parser.parse_args()
    seeds = range(FIRST_SEED, FIRST_SEED + options.seeds)
    run = partial(outcome, with_flow=not options.no_flow)
    with ProcessPoolExecutor() as pool:
        for detector in [options.detector] if options.detector else DETECTORS:
            runs = {s: list(pool.map(partial(run, s, detector), seeds)) for s in SCENARIOS}
            print(f"\nThe {detector} detector")
            conflicts = {s: outcomes for s, outcomes in runs.items() if outcomes[0].has_impact}
            print_conflicts(conflicts)
            print_figures(detector, conflicts)
            for scenario, outcomes in runs.items():
                if not outcomes[0].has_impact:
                    advised = sum(bool(each.advisories) for each in outcomes)
                    alerted = sum(bool(each.alerts) for each in outcomes)
                    print(
                        f"{scenario}, no gaze: an advisory in {advised} runs, an alert in {alerted}"
                    )


if __name__ == "__main__":
    main()
