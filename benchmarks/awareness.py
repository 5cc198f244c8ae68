"""Awareness in simulation and under real blinks, and its speed.

Name methods, such as `classifier fixation_rule`, to score each on the real drives too.
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.figures import figure
from benchmarks.fixtures.awareness_stories import beside_a_watched_car, muted_advisories, staring
from benchmarks.fixtures.scene import Body, Scene, play
from benchmarks.glance_statistics import Event, is_blink, read_drives
from benchmarks.pipeline import traffic
from benchmarks.reference import DRIVES, GAZE_FUSION, run, score
from gaze_fusion_ros.awareness.classifier import Classifier
from gaze_fusion_ros.awareness.estimator import DEFAULT_MODEL, load_method
from gaze_fusion_ros.awareness.features import FeatureWindow
from gaze_fusion_ros.config import AwarenessSettings, TrackingSettings
from gaze_fusion_ros.learning.awareness.fit import scene_rows
from gaze_fusion_ros.learning.awareness.simulated import simulated_answers
from gaze_fusion_ros.parameters import load_parameters
from gaze_fusion_ros.results import AWARE
from gaze_fusion_ros.simulation.drive import simulate
from gaze_fusion_ros.simulation.scenarios import SCENARIOS

# The gate's constants were chosen on other seeds.
SEEDS = range(200, 230)


def print_drives() -> None:
    """Replay and score the drives with each method that the command line names."""
    boxes, town = sorted(DRIVES.glob("boxes-*")), [DRIVES / "town"]
    for method in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as folder:
            files = {}
            for drive in boxes + town:
                out, setting = Path(folder, drive.name), f"awareness.method={method}"
                run(*GAZE_FUSION, "replay", drive / "bag", "--out", out, "--set", setting)
                files[drive] = out / "frames.jsonl", drive / "truth.csv"
            for name, drives in (("all", boxes + town), ("town", town)):
                figures = score("drive", *(path for drive in drives for path in files[drive]))
                print(method, name, {k: v for k, v in figures.items() if k.startswith("aware")})


def print_simulated() -> None:
    """Print the model's fit to new simulated drivers, then the watched neighbour."""
    features, scenes, answers = simulated_answers(range(40))
    model, asked = Classifier.load(DEFAULT_MODEL), np.isfinite(answers)
    found = np.concatenate([model.probabilities(features[rows]) for rows in scene_rows(scenes)])
    found, answers = found[asked], answers[asked]
    print(
        f"{len(answers)} simulated answers: {answers.mean():.2f} aware, "
        f"accuracy {((found >= 0.5) == answers).mean():.2f}, "
        f"AUC {roc_auc_score(answers, found):.2f}, "
        f"{(np.bincount(scenes) > 7).mean():.2f} of the scenes with over 7 tracks"
    )
    muted = []
    for edges, towards in ((True, True), (False, True), (True, False)):
        runs = [beside_a_watched_car(s, between_edges=edges, towards=towards) for s in SEEDS]
        print(f"between edges {edges}, bias towards {towards}: pedestrian, car", np.sum(runs, 0))
        muted.append(np.mean(runs, 0)[0])
    figure("Awareness: share of pedestrians muted beside a watched car", max(muted), most=0.1)


def print_muted() -> None:
    """Print how many advisories a simulated driver is spared: an attentive one, and a stare."""
    attentive, stared = [], []
    for scenario in (name for name in SCENARIOS if simulate(name, 0).scene.impact_s):
        looks, stares = [], []
        for seed in SEEDS:
            inputs = simulate(scenario, seed).inputs
            looks += muted_advisories(play(inputs))
            stares += muted_advisories(play(staring(inputs, seed)))
        print(
            f"{scenario}: muted when attentive {sum(looks)} of {len(looks)}, "
            f"and in a stare {sum(stares)} of {len(stares)}"
        )
        attentive, stared = attentive + looks, stared + stares
    figure("Awareness: advisories muted for an attentive driver", np.mean(attentive), least=0.5)
    figure("Awareness: advisories muted by a stare", np.mean(stared), most=0.05)


def awareness_under(blinks: list[Event]) -> np.ndarray:
    """Watch a car, blink as in a real drive, and return the awareness after 1 s."""
    spans_s = np.array([(e.start_s, e.start_s + e.duration_s) for e in blinks])
    spans_s += 2 - spans_s[0, 0]

    def gaze(scene: Scene, t: float) -> np.ndarray | None:
        return None if ((spans_s[:, 0] <= t) & (t < spans_s[:, 1])).any() else scene.centre_px(0, t)

    # It keeps to the next lane, as gaze that rests straight ahead is a stare, blinks or not.
    scene = Scene(Body(speed=10), (Body(25, 3.5, speed=10),), spans_s.max() + 1, gaze=gaze)
    return np.array([result.objects[0].awareness for result in scene.run()[10:]], float)


def print_blinks() -> None:
    """Print what the real blinks do to the awareness of a watched car."""
    blinks = [list(filter(is_blink, events)) for events in read_drives()]
    found = np.concatenate(list(map(awareness_under, blinks)))
    print(
        f"{sum(map(len, blinks))} real blinks in {len(found)} frames: "
        f"least awareness {np.nanmin(found):.2f}, unknown in {np.isnan(found).sum()}"
    )
    figure("Awareness: least of a watched car under real blinks", np.nanmin(found), least=AWARE)


def print_speed() -> None:
    """Print the CPU time of features, classifier and gate, with and without an image."""
    for count in (20, 200):
        calls = _feature_calls(traffic(count).stream())
        for pixels in (None, np.zeros((720, 1280, 3), np.uint8)):
            best_ms = 1e3 * min(_cpu_time_s(calls, pixels) for _ in range(7)) / len(calls)
            with_image = pixels is not None
            print(f"{count} road users, image {with_image}: {best_ms:.3f} ms")
            if count == 20 and with_image:
                figure("Awareness: ms with 20 road users", best_ms, most=0.5)


def _feature_calls(stream: list) -> list[tuple]:
    spying = mock.patch.object(
        FeatureWindow, "update", autospec=True, side_effect=FeatureWindow.update
    )
    with spying as spy:
        play(stream)
    return [call.args[1:] for call in spy.call_args_list]


def _cpu_time_s(calls: list[tuple], pixels: np.ndarray | None) -> float:
    window, estimator = (
        FeatureWindow(),
        load_method(AwarenessSettings(), load_parameters(TrackingSettings()).look_gate)(),
    )
    calls = [(replace(frame, image=pixels), *rest) for frame, *rest in calls]
    started_s = time.process_time()
    for frame, tracks, gaze_state, ego in calls:
        features = window.update(frame, tracks, gaze_state, ego)
        estimator.update(frame.stamp_ns, tracks, gaze_state, features, ego)
    return time.process_time() - started_s


if __name__ == "__main__":
    print_drives()
    print_speed()
    print_simulated()
    print_muted()
    print_blinks()
