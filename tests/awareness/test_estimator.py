from dataclasses import dataclass, replace

import numpy as np
import pytest

from benchmarks.fixtures.awareness_stories import (
    awareness_of,
    beside_a_watched_car,
    muted_advisories,
    noticed_share,
    staring,
)
from benchmarks.fixtures.scene import (
    Body,
    Scene,
    Weaving,
    at,
    car_ahead,
    distracted,
    on_bend,
    play,
    seconds,
    watching,
)
from gaze_fusion_ros.awareness.classifier import Classifier
from gaze_fusion_ros.awareness.estimator import DEFAULT_MODEL
from gaze_fusion_ros.config import AwarenessSettings, Settings
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.pipeline import Pipeline
from gaze_fusion_ros.samples import GazePoint, Label
from gaze_fusion_ros.simulation.drive import simulate

FOLLOWING = Scene(Body(speed=10), (car_ahead(25, speed=10),), duration=8, gaze=watching(0, 1, 2))


def awareness(results, t):
    return at(results, t).objects[0].awareness


def with_model(path, **more):
    return Settings(awareness=AwarenessSettings(model=str(path), **more))


def test_awareness_begins_with_a_look_and_fades():
    results = FOLLOWING.run()
    assert awareness(results, 0.9) < 0.1
    assert min(awareness(results, t) for t in (1.5, 2, 4)) >= 0.5
    assert awareness(results, 8) < 0.5


@pytest.mark.parametrize(
    ("away_s", "aware"),
    [((2, 9), False), ((9, 9), False), ((3, 3.6), True)],
    ids=["looks away", "stares", "looks back"],
)
def test_a_lead_that_brakes_must_be_seen_again(away_s, aware):
    def gaze(scene, t):
        return (distracted if away_s[0] <= t < away_s[1] else watching(0, 1))(scene, t)

    lead = car_ahead(25, speed=10, braking=5, brakes_at=2.5)
    results = FOLLOWING.but(others=(lead,), gaze=gaze, duration=4.3).run()
    assert awareness(results, 2.5) >= 0.5
    assert (awareness(results, 4.3) >= 0.5) == aware


@pytest.mark.parametrize("between_edges", [True, False])
def test_a_watched_car_does_not_vouch_for_the_pedestrian_beside_it(between_edges):
    runs = [beside_a_watched_car(seed, between_edges=between_edges) for seed in range(20)]
    pedestrians, cars = np.sum(runs, axis=0)
    assert pedestrians < 2
    assert cars >= 18


@pytest.mark.parametrize(("gaze", "aware"), [(lambda *_: (640, 380), False), (watching(0), True)])
def test_a_car_that_passes_through_a_resting_gaze_was_not_looked_at(gaze, aware):
    crossing = Body(35, -12, speed=9, heading=np.pi / 2)
    results = Scene(Body(), (crossing,), duration=2.5, gaze=gaze).run()
    assert (awareness_of(results, Label.CAR).max() >= 0.5) == aware


@dataclass(frozen=True)
class TurningIn(Body):
    """Rides beside the road, and after 2.4 s straight towards it."""

    def pose(self, t):
        corner_m = self.x + self.speed * min(t, 2.4)
        return Body(corner_m, self.y, self.speed, np.pi / 2 * (t > 2.4)).pose(max(t - 2.4, 0))


@pytest.mark.parametrize(("looks_away_s", "muted"), [(2.2, False), (9, True)])
def test_a_cyclist_who_turns_towards_our_lane_must_be_seen_again(looks_away_s, muted):
    cyclist = TurningIn(43, -15, speed=4, label=Label.CYCLIST, size=(1.8, 0.6, 1.75))
    results = Scene(Body(speed=8), (cyclist,), 5, gaze=watching(0, 1, looks_away_s)).run()
    assert awareness(results, 2.4) >= 0.5
    assert any(result.held_back for result in results) == muted


@pytest.mark.parametrize(
    ("gaze", "muted"),
    [
        (lambda *_: (640, 325), False),
        (lambda scene, t: (640, 362) if t < 0.5 else distracted(scene, t), False),
        (watching(0), False),
        (watching(0, 1), True),
    ],
    ids=["above it", "while it was 130 m off", "on it all along", "after a saccade to it"],
)
def test_a_gaze_that_rests_on_the_road_ahead_is_no_look_at_a_distant_car(gaze, muted):
    results = Scene(Body(speed=20), (car_ahead(130),), duration=3.5, gaze=gaze).run()
    assert any(result.held_back for result in results) == muted


def blinking_stare(scene, t):
    return None if t % 1.5 > 1.3 else scene.centre_px(0, t)


@pytest.mark.parametrize(
    ("ego", "other"),
    [
        (Body(speed=15), car_ahead(80)),
        (Weaving(speed=15), car_ahead(90)),
        (Body(speed=12, curvature=0.012), on_bend(0.012, 28, speed=12)),
    ],
    ids=["a stopped car", "while we sway", "a lead on a bend"],
)
def test_a_stare_is_not_a_look(ego, other):
    results = Scene(ego, (other,), inputs=("poses",), gaze=blinking_stare).run()
    assert awareness_of(results, Label.CAR).max() < 0.5


@dataclass(frozen=True)
class Swerving(Body):
    """Drives straight, and from 2 s on along its curvature."""

    def pose(self, t):
        return Body(2 * self.speed, 0, self.speed, 0, self.curvature * (t > 2)).pose(t - 2)


@pytest.mark.parametrize(
    ("ego", "gaze", "aware"),
    [
        (Body(speed=15, braking=3, brakes_at=2), blinking_stare, True),
        (Body(speed=15, braking=3, brakes_at=2), distracted, False),
        (Body(speed=15, braking=0.8, brakes_at=2), blinking_stare, False),
        (Swerving(speed=15, curvature=0.008), blinking_stare, True),
    ],
    ids=["brakes", "brakes with eyes elsewhere", "coasts", "steers away"],
)
def test_a_driver_who_responds_to_what_they_stare_at_has_noticed_it(ego, gaze, aware):
    results = Scene(ego, (car_ahead(70),), duration=2.7, inputs=("poses",), gaze=gaze).run()
    assert awareness(results, 1.9) < 0.5
    assert (awareness(results, 2.7) >= 0.5) == aware


def test_a_response_counts_for_little_longer_than_it_lasts():
    ego = Body(speed=12, braking=1.6, brakes_at=2)
    results = Scene(ego, (car_ahead(70),), duration=6, inputs=("poses",), gaze=blinking_stare).run()
    assert awareness(results, 2.7) >= 0.5 > awareness(results, 5.5)


def test_a_trackers_jitter_makes_no_saccade_in_a_stare():
    rng = np.random.default_rng(0)

    def jittery(scene, t):
        pixel = blinking_stare(scene, t)
        return None if pixel is None else pixel + rng.normal(0, 14, 2)

    results = FOLLOWING.but(gaze=jittery, duration=20).run()
    assert awareness_of(results, Label.CAR).max() < 0.5


def test_a_look_that_becomes_a_stare_fades():
    results = FOLLOWING.but(gaze=watching(0, 1)).run()
    assert awareness(results, 4) >= 0.5 > awareness(results, 8)


@pytest.mark.parametrize(
    ("left_m", "look_s", "aware"),
    [(5, 0.09, False), (5, 0.19, True), (0, 0.19, False), (0, 0.39, True)],
)
def test_a_look_must_last_a_fixation_and_longer_on_the_path(left_m, look_s, aware):
    others, gaze = (car_ahead(25, y=left_m, speed=10),), watching(0, 2.01 - look_s, 2.01)
    results = FOLLOWING.but(others=others, gaze=gaze, duration=2.5).run()
    assert (awareness(results, 2.5) >= 0.5) == aware


@pytest.mark.parametrize(("frame_hz", "gaze_hz"), [(10, 60), (60, 10), (5, 200)])
def test_a_tracker_that_sticks_on_a_car_is_no_look_at_it(frame_hz, gaze_hz):
    scene = FOLLOWING.but(gaze=distracted, duration=2, frame_hz=frame_hz, gaze_hz=gaze_hz)
    stuck = tuple(scene.centre_px(0, 0))
    results = play(
        replace(item, pixel=stuck) if isinstance(item, GazePoint) and seconds(item) > 1 else item
        for item in scene.stream()
    )
    assert awareness_of(results, Label.CAR).max() < 0.5


def test_a_blink_changes_nothing_and_lost_gaze_is_unknown():
    def gaze(scene, t):
        return None if 2 <= t < 2.45 or t >= 4 else scene.centre_px(0, t)

    results = FOLLOWING.but(gaze=gaze, duration=5).run()
    assert [awareness(results, t) for t in (2.4, 2.6)] == pytest.approx(
        [awareness(results, 2)] * 2, abs=0.05
    )
    assert awareness(results, 5) is None


@pytest.mark.parametrize("scenario", ["cyclist", "cut-in", "left-turn"])
def test_only_the_attentive_driver_has_noticed_the_hazard(scenario):
    assert np.nanmean([noticed_share(scenario, seed, "attentive") for seed in range(4)]) > 0.5
    assert noticed_share(scenario, 0, "distracted") == 0


def test_a_stare_never_mutes_the_advisory_for_a_stopped_car():
    drives = (staring(simulate("stopped-lead", seed).inputs, seed) for seed in range(6))
    muted = [each for drive in drives for each in muted_advisories(play(drive))]
    assert muted
    assert not any(muted)


def test_the_default_model_needs_no_pixels_so_a_recording_of_boxes_replays_alike():
    used = Classifier.load(DEFAULT_MODEL).parameters.features
    assert not [name for name in used if "contrast" in name or "light" in name]


@pytest.mark.parametrize(("gate", "aware"), [({"gate": False}, True), ({}, False)])
def test_a_users_own_model_needs_a_look_unless_the_gate_is_off(tmp_path, gate, aware):
    parameters = Classifier.load(DEFAULT_MODEL).parameters
    credulous = parameters.model_copy(update={"bias": 30.0, "trained_on": "people"})
    Classifier(credulous).save(tmp_path / "m.json")
    pipeline = Pipeline(with_model(tmp_path / "m.json", **gate))
    (tmp_path / "m.json").unlink()
    pipeline.start_afresh()  # As after a jump in time: no frame reads the file.
    results = play(FOLLOWING.but(gaze=distracted, duration=1).stream(), pipeline)
    assert (awareness(results, 1) >= 0.5) == aware


def test_a_missing_model_is_refused_before_the_first_frame(tmp_path):
    with pytest.raises(GazeFusionError, match=r"none\.json: No such file.*awareness\.model"):
        Pipeline(with_model(tmp_path / "none.json"))
