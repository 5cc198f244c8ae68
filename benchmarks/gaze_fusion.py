"""What simulated gaze adds to a track, and whether the covariance of a position is true.

The error is the root mean square distance between the estimated and the true centre of the car
that turns left, pooled over all seeds: in metres on the road, and in pixels at 480x270. A target
must hold for both. A gap is the second from the start of the turn, and only its frames count.
Without a gap every scored frame counts. A track that ends in the gap goes on along its last path.
"""

import argparse

import numpy as np
from scipy.stats import chi2

from benchmarks.figures import figure
from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.evaluation.comparison import Comparison, Matcher, compare
from gaze_fusion_ros.evaluation.evaluate import paired_results
from gaze_fusion_ros.evaluation.figures import Errors
from gaze_fusion_ros.evaluation.reference import Trajectory, Truth
from gaze_fusion_ros.simulation.drive import SimulatedDrive, simulate
from gaze_fusion_ros.simulation.vehicle import stamps_ns

SETTINGS = Settings()
GAP_S = 1.0
CASES = (
    ("attentive", True, 0.5),
    ("attentive", False, 1.02),
    ("biased", False, 1.02),
    ("wandering", False, 1.02),
    ("biased", True, 1.02),
    ("wandering", True, 1.02),
)
"""The driver, whether there is a gap, and the most that fused over detector alone may be."""
NEES_SCENARIOS = (
    *("left-turn", "following", "braking-lead", "cut-in"),
    *("crossing-pedestrian", "cyclist", "bend-parked"),
)


def trajectories(drive: SimulatedDrive) -> list[Trajectory]:
    """Return the truth of each actor."""
    truth, stamps = drive.truth, np.array(stamps_ns(drive.truth.times_s))
    return [
        Trajectory(stamps, truth.positions_m[:, i], truth.boxes[:, i], truth.scored[:, i])
        for i in range(len(drive.scene.actors))
    ]


def left_turn(seed: int, driver: str, *, has_gap: bool) -> list[Comparison]:
    """Return the comparisons that count in one run."""
    drive, span_s = simulate("left-turn", seed, driver), (0, 100)
    if has_gap:
        span_s = drive.scene.onset_s, drive.scene.onset_s + GAP_S
        drive = simulate("left-turn", seed, driver, span_s)
    pairs = list(paired_results(SETTINGS, drive.inputs))
    start_ns, end_ns = stamps_ns(np.array(span_s))
    frames = compare(pairs, Truth(trajectories(drive)), SETTINGS.vehicle.front_m)
    return [row for frame in frames if start_ns <= frame.stamp_ns < end_ns for row in frame.rows]


def nees(scenario: str, seed: int) -> list[float]:
    """Return the squared Mahalanobis error of each published position of a scored road user."""
    drive = simulate(scenario, seed)
    truth, matcher, values = Truth(trajectories(drive)), Matcher(), []
    for result in Run(SETTINGS).results(drive.inputs):
        known = truth.at(*[result.stamp_ns] * 3)
        for index, estimate in matcher.update(result, known).items():
            if estimate.user and known[index].is_scored:
                error = estimate.position_m - known[index].position_m
                values.append(error @ np.linalg.solve(estimate.user.covariance[:2, :2], error))
    return values


def print_fusion(seeds: range) -> None:
    """Print a row a case."""
    print("| Gaze | Detections | Frames | Detector, m | Fused, m | Ratio |", end=" ")
    print("Detector, px | Fused, px | Ratio | Target |\n" + "|---" * 10 + "|")
    ratios = {}
    for driver, has_gap, limit in CASES:
        errors = Errors.of([r for seed in seeds for r in left_turn(seed, driver, has_gap=has_gap)])
        detections = "1 s missed" if has_gap else "good"
        cells = [driver, detections, errors.samples]
        for unit in ("m", "px_480x270"):
            alone, fused = getattr(errors.detector, unit), getattr(errors.fused, unit)
            cells += [f"{alone:.2f}", f"{fused:.2f}", f"{fused / alone:.3f}"]
            case = f"{driver} gaze, detections {detections}", limit
            ratios[case] = max(ratios.get(case, 0), fused / alone)
        print("|", " | ".join(map(str, [*cells, limit])), "|", flush=True)
    for (name, limit), ratio in ratios.items():
        figure(f"Simulated left turn, {name}: error fused over alone", ratio, most=limit)


def print_nees(seeds: range) -> None:
    """Print a row a scenario. A true covariance gives a mean of 2."""
    print(
        "| Scenario | Positions | Mean NEES | In 50% ellipse | In 95% ellipse |\n"
        + "|---" * 5
        + "|"
    )
    for scenario in NEES_SCENARIOS:
        values = np.concatenate([nees(scenario, seed) for seed in seeds])
        inside = (f"{(values < chi2.ppf(share, 2)).mean():.2f}" for share in (0.5, 0.95))
        print(f"| {scenario} | {len(values)} | {values.mean():.2f} | {' | '.join(inside)} |")


def main() -> None:
    """Print both tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=50, help="half as many serve for the NEES")
    parser.add_argument("--first-seed", type=int, default=1000, help="lower ones served tuning")
    parser.add_argument("--only", choices=("fusion", "nees"))
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    if options.only != "nees":
        print_fusion(seeds)
    if options.only != "fusion":
        print_nees(seeds[::2])


if __name__ == "__main__":
    main()
