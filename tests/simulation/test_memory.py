from dataclasses import replace

import numpy as np

from gaze_fusion_ros.awareness.classifier import Classifier
from gaze_fusion_ros.awareness.estimator import DEFAULT_MODEL
from gaze_fusion_ros.learning.awareness.simulated import (
    SIMULATED,
    simulated_answers,
    train_simulated,
)
from gaze_fusion_ros.simulation.drive import drive_through, simulate
from gaze_fusion_ros.simulation.driver import in_mind
from gaze_fusion_ros.simulation.scenarios import busy_street


def minds(truth, glances, drivers=30):
    return np.array([in_mind(truth, glances, np.random.default_rng(s)) for s in range(drivers)])


def test_a_driver_who_looks_at_everyone_still_keeps_few_in_mind():
    drive = drive_through(busy_street, 1, "attentive")
    count = len(drive.scene.actors)
    truth = replace(drive.truth, visible=np.ones_like(drive.truth.visible))
    in_turn = np.arange(len(drive.glances.times_s)) // 12 % count
    held = minds(truth, replace(drive.glances, attended=in_turn)).sum(axis=2).max(axis=1)
    assert count > 9
    assert set(held) == {5, 6, 7, 8, 9}


def test_some_looks_do_not_register_and_those_that_do_are_forgotten():
    drive = simulate("following", 0, "distracted")
    one_look = np.where(drive.glances.times_s < 0.5, 0, -1)
    shares = minds(drive.truth, replace(drive.glances, attended=one_look))[:, :, 0].mean(axis=0)
    assert 0.6 < shares[10] < 1
    assert shares[-1] < shares[10] / 2


def test_the_periphery_detects_what_is_near_the_gaze():
    def share(driver):
        drive = simulate("following", 0, driver)
        nobody = np.full_like(drive.glances.attended, -1)
        return minds(drive.truth, replace(drive.glances, attended=nobody), 10)[:, 50, 0].mean()

    assert share("attentive") > 0.7 > 0.2 > share("distracted")


def test_the_shipped_model_is_calibrated_on_new_simulated_drives():
    features, scenes, answers = simulated_answers(range(12))
    model, asked = Classifier.load(DEFAULT_MODEL), np.isfinite(answers)
    found = np.concatenate([model.probabilities(features[scenes == s]) for s in np.unique(scenes)])
    assert abs(found[asked].mean() - answers[asked].mean()) < 0.1
    assert ((found >= 0.5) == answers)[asked].mean() > 0.68


def test_a_model_from_simulation_says_so():
    assert SIMULATED in train_simulated(range(4)).parameters.trained_on
