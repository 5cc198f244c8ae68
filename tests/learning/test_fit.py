import json
import subprocess
import sys

import numpy as np
import pytest
from scipy.stats import rankdata
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import LinearSVC

from gaze_fusion_ros.awareness.classifier import Classifier
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.learning.awareness.fit import fit
from gaze_fusion_ros.learning.awareness.validation import predict
from tests.learning.study import DWELL, study


@pytest.fixture(scope="module")
def model():
    return fit(*study(600)[:3], trained_on="made-up answers")


def test_a_stored_model_infers_what_scikit_learn_does(tmp_path):
    features, scenes, answers, _ = study()
    asked = ~np.isnan(answers)
    first = make_pipeline(
        MinMaxScaler(clip=True), PCA(11), LinearSVC(class_weight="balanced", dual=False)
    ).fit(features[asked], answers[asked])

    def second_inputs(features, scenes):
        scores = first.decision_function(features)
        ranks = np.concatenate([rankdata(-scores[scenes == s]) for s in np.unique(scenes)])
        return np.column_stack([scores, np.tanh(ranks - 7)])

    second = LogisticRegression().fit(second_inputs(features, scenes)[asked], answers[asked])
    fit(features, scenes, answers, components=11).save(tmp_path / "model.json")
    new, new_scenes, _, _ = study(seed=1)
    new = 1.2 * new - 1  # Partly beyond the range that was trained on.

    got = predict(Classifier.load(tmp_path / "model.json"), new, new_scenes)

    assert got == pytest.approx(
        second.predict_proba(second_inputs(new, new_scenes))[:, 1], abs=1e-7
    )


def test_probabilities_are_calibrated_on_new_scenes(model):
    features, scenes, _, truth = study(300, seed=1)
    got = predict(model, features, scenes)
    for low in (0.0, 0.2, 0.4, 0.6, 0.8):
        band = (got >= low) & (got < low + 0.2)
        assert got[band].mean() == pytest.approx(truth[band].mean(), abs=0.05)


def test_a_road_user_is_forgotten_among_more_than_seven_that_had_longer_looks(model):
    scene = np.full((11, 30), 5.0)
    scene[1:, DWELL] = 9.0
    assert model.probabilities(scene)[0] < model.probabilities(scene[:3])[0] - 0.15


def test_equal_road_users_get_equal_probabilities_and_an_empty_scene_none(model):
    assert len(set(model.probabilities(np.full((13, 30), 4.3)))) == 1
    assert model.probabilities(np.empty((0, 30))).shape == (0,)


def test_road_users_without_an_answer_are_ranked_and_not_learnt_from():
    features, scenes, answers, _ = study()
    changed = features.copy()
    changed[np.isnan(answers), DWELL] = 1000.0
    before, after = (fit(f, scenes, answers).parameters for f in (features, changed))
    second_stage = {"score_weight", "memory_weight", "bias"}
    assert before.model_dump(exclude=second_stage) == after.model_dump(exclude=second_stage)
    assert before.memory_weight != pytest.approx(after.memory_weight, abs=0.01)


def test_answers_of_one_kind_are_refused():
    features, scenes, answers, _ = study()
    with pytest.raises(GazeFusionError, match="needs both kinds"):
        fit(features, scenes, answers * 0)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 2, "new": 1}, "from a later release"),
        ({"features": ["g_blinks"] * 30}, "no feature g_blinks"),
        ({"lowest": [0.0]}, "one number for each feature"),
        ({"svm_weights": [1.0]}, "svm_weights needs one number"),
        ({"lowest": [99.0] * 30}, "lowest exceeds highest"),
        ({"bias": float("nan")}, "bias: Input should be a finite number"),
    ],
)
def test_a_damaged_model_is_refused_with_the_cause(model, tmp_path, change, cause):
    path = tmp_path / "model.json"
    path.write_text(json.dumps(model.parameters.model_dump() | change))
    with pytest.raises(GazeFusionError, match=cause):
        Classifier.load(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "No such file"), (b"\x80\x04pickle", "Invalid JSON"), (b"{}", "another kind of file")],
)
def test_another_file_is_refused_with_the_cause(tmp_path, content, cause):
    path = tmp_path / "model.json"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(GazeFusionError, match=cause):
        Classifier.load(path)


def test_scikit_learn_is_imported_only_on_use():
    code = "import sys, gaze_fusion_ros.learning.awareness.fit; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
