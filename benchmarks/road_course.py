"""Warnings on simulated bends, with simulated boxes and the lane marks of the drawn pictures."""

import argparse
from dataclasses import replace

import numpy as np

from benchmarks.figures import figure
from benchmarks.warning_times import FIRST_SEED, count, warnings_of
from gaze_fusion_ros.samples import Frame, GazePoint
from gaze_fusion_ros.simulation.drive import SimulatedDrive, simulate
from gaze_fusion_ros.simulation.pictures.film import Film
from gaze_fusion_ros.vision.flow import FlowImage
from gaze_fusion_ros.vision.lane_marks import find_lane_marks


def with_lane_marks(drive: SimulatedDrive, seed: int) -> list:
    """Return the drive's inputs, with the marks that each frame's picture shows."""
    greys = (FlowImage.of(shot.image).grey for shot in Film(drive, seed).road_shots())
    return [
        replace(each, lane_marks=find_lane_marks(each, next(greys)))
        if isinstance(each, Frame)
        else each
        for each in drive.inputs
    ]


def outcomes(scenario: str, seed: int) -> list[tuple[bool, bool, float]]:
    """Return whether it advised and alerted, and how early, without pictures and with them."""
    drive, rows = simulate(scenario, seed, "distracted", with_flow=True), []
    left_s = (drive.scene.impact_s or 0) - drive.truth.times_s
    for inputs in drive.inputs, with_lane_marks(drive, seed):
        frames = warnings_of([each for each in inputs if not isinstance(each, GazePoint)])
        alerts_s = left_s[[count([warnings], "alert") > 0 for warnings in frames]]
        rows.append((count(frames, "advisory") > 0, len(alerts_s) > 0, max(alerts_s, default=0)))
    return rows


def main() -> None:
    """Print the shares of runs with a warning, and the alert's time."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    seeds = range(FIRST_SEED, FIRST_SEED + parser.parse_args().seeds)
    parked, stopped = (
        np.array([outcomes(scenario, seed) for seed in seeds])
        for scenario in ("bend-parked", "bend-stopped")
    )
    for column, name in enumerate(("without pictures", "with pictures")):
        advised, alerted, _ = parked[:, column].mean(axis=0)
        print(
            f"{name}: bend-parked advises in {advised:.0%} of the runs and alerts in {alerted:.0%};"
            f" bend-stopped alerts at a median of {np.median(stopped[:, column, 2]):.1f} s"
        )
    figure(
        "bend-parked with pictures: share of runs with an alert", parked[:, 1, 1].mean(), most=0.1
    )
    figure("bend-stopped with pictures: latest alert, s", stopped[:, 1, 2].min(), least=1.2)


if __name__ == "__main__":
    main()
