"""The fit, its folds, and the plausibility that it maximises."""

from dataclasses import astuple, replace
from itertools import islice
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import torch
from scipy.stats import pearsonr

from gaze_fusion_ros.config import DetectorSettings
from gaze_fusion_ros.detection.detector import Detector
from gaze_fusion_ros.research.explanation.comparison import plausibility
from gaze_fusion_ros.research.explanation.gradients import Explainer
from gaze_fusion_ros.research.explanation.methods import HagTerms, hag_xai
from gaze_fusion_ros.research.explanation.parameters import INITIAL, HagParameters
from gaze_fusion_ros.research.explanation.training import GAP_S, Examples, Pair, fit, folds_of
from gaze_fusion_ros.simulation.pictures.training import labelled_images


@pytest.fixture(scope="module")
def terms():
    explainer = Explainer(Detector(DetectorSettings(model="demo", input_side_px=480)))
    jpegs = (np.frombuffer(each.jpeg, np.uint8) for each in islice(labelled_images(0), 8))
    return [HagTerms.of(explainer.backpropagate(cv2.imdecode(j, cv2.IMREAD_COLOR))) for j in jpegs]


def map_of(terms, parameters):
    heat = hag_xai(terms, torch.tensor(astuple(parameters)))
    return heat / heat.max()


def identifiable(p):
    return (
        p.activation_negative_slope / p.activation_positive_slope,
        p.gradient_negative_slope / p.gradient_positive_slope,
        p.gradient_variance,
        p.map_variance,
    )


@pytest.mark.parametrize(
    "known",
    [
        HagParameters(2.0, 0.8, 0.5, 0.3, 3.0, 8.0, 0.4, 1.0),
        HagParameters(0.7, -0.35, 1.5, -0.6, 0.6, 1.5, 2.0, 7.0),
    ],
)
def test_training_recovers_known_parameters_and_their_maps_of_unseen_images(terms, known):
    fitted = fit([Pair(each, map_of(each, known)) for each in terms[:6]])
    assert identifiable(fitted) == pytest.approx(identifiable(known), rel=0.01)
    for unseen in terms[6:]:
        assert (map_of(unseen, fitted) - map_of(unseen, known)).abs().max() < 0.002
        assert (map_of(unseen, INITIAL) - map_of(unseen, known)).abs().max() > 0.1


def test_the_amplitudes_and_the_slopes_lengths_do_not_show_in_the_map(terms):
    known = HagParameters(1.0, 0.4, 1.0, 0.6)
    scaled = replace(HagParameters(3.0, 1.2, 0.5, 0.3), gradient_amplitude=2.0, map_amplitude=0.1)
    assert torch.allclose(map_of(terms[0], known), map_of(terms[0], scaled), atol=1e-4)


def test_plausibility_is_pearsons_r_and_the_error_of_maps_with_a_peak_of_one():
    heat, gaze = np.random.default_rng(0).random((2, 9, 16))
    scores = plausibility(5 * heat, gaze)
    assert scores.pcc == pytest.approx(pearsonr(heat.ravel(), gaze.ravel())[0])
    assert scores.rmse**2 == pytest.approx(np.mean((heat / heat.max() - gaze / gaze.max()) ** 2))
    assert plausibility(0 * heat, gaze).pcc == 0


@pytest.mark.parametrize(
    ("lengths", "by"), [([40], "time"), ([30, 8, 12], "time"), ([9, 30, 4, 8, 12, 5, 7], "drive")]
)
def test_each_moment_is_held_out_once_and_never_beside_one_that_is_trained_on(lengths, by):
    examples = [
        SimpleNamespace(drive=drive, time_s=step / 2)
        for drive, length in enumerate(lengths)
        for step in range(length)
    ]
    folds_by, folds = folds_of(examples)
    assert (folds_by, len(folds)) == (by, 5)
    assert sorted(id(e) for fold in folds for e in fold.held_out) == sorted(map(id, examples))
    for fold in folds:
        assert len(fold.training) > len(examples) / 2
        pairs = [(a, b) for a in fold.training for b in fold.held_out if a.drive == b.drive]
        assert all(by == "time" and abs(a.time_s - b.time_s) > GAP_S for a, b in pairs)


def test_a_long_drive_is_thinned_evenly_to_fit_the_memory():
    examples, made = Examples(budget_bytes=20), []

    def make():
        made.append(SimpleNamespace(number=examples.offered, size_bytes=1))
        return made[-1]

    for _ in range(1000):
        examples.offer(make)
    assert [example.number for example in examples.kept] == list(range(0, 1000, 64))
    assert len(made) < 100
