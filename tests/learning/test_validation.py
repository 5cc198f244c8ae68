from dataclasses import replace

import numpy as np
import pytest

from gaze_fusion_ros.learning.awareness.study import Study
from gaze_fusion_ros.learning.awareness.validation import (
    METHODS,
    Row,
    Validation,
    best_threshold,
    held_out,
    validate,
)
from tests.learning.study import DWELL, study


@pytest.fixture(scope="module")
def made_up():
    features, scenes, answers, _ = study(90)
    return Study(features, scenes, answers, features[:, DWELL] > 7, scenes // 30, scenes % 3)


def test_nothing_from_the_test_fold_enters_its_model_or_threshold(made_up):
    fold = made_up.pauses == 0
    kept = made_up.scenes == 0
    features, answers = made_up.features.copy(), made_up.answers.copy()
    features[fold & ~kept] = np.random.default_rng(1).normal(0, 500, features[fold & ~kept].shape)
    answers[fold] = 1 - answers[fold]
    spoilt = replace(made_up, features=features, answers=answers)

    before, after = (np.array(held_out(s, s.pauses, METHODS[-1])) for s in (made_up, spoilt))

    assert np.array_equal(before[:, kept], after[:, kept])
    assert (before[:, ~fold] != after[:, ~fold]).all()


def test_only_the_methods_with_the_telling_feature_beat_chance(made_up):
    table = validate(made_up, made_up.drivers, components=30).table
    aucs = {row.method.partition(" (")[0]: row.auc for row in table[3:]}
    assert max(aucs["Baseline 3"], aucs["Method 1"]) < 0.6
    assert min(aucs[n] for n in ("Baseline 2", "Method 2", "Method 1+2", "Method 1+2+3")) > 0.75


def test_a_fold_that_holds_every_aware_answer_cannot_be_left_out(made_up):
    answers = np.where(made_up.drivers == 0, made_up.answers, 0)
    result = validate(replace(made_up, answers=answers), made_up.drivers)
    assert "all answers are the same" in result.impossible_because


def test_the_threshold_gets_most_answers_right():
    probabilities = np.array([0.1, 0.2, 0.3, 0.3, 0.5, 0.6, 0.9])
    assert best_threshold(probabilities, np.array([0, 1, 0, 0, 1, np.nan, 1])) == pytest.approx(0.4)


@pytest.mark.parametrize(("accuracy", "is_no_better"), [(0.7, True), (0.8, False)])
def test_a_model_is_held_against_the_fixation_rule(accuracy, is_no_better):
    rule = Row(method="Baseline 1 (fixation rule)", accuracy=0.75)
    table = [rule, Row(method=METHODS[-1].name, accuracy=accuracy)]
    assert Validation(folds=2, table=table).is_no_better_than_the_rule == is_no_better
