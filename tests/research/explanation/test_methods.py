import shutil
from dataclasses import astuple

import numpy as np
import pytest
import torch
from scipy.signal import convolve2d

from benchmarks.fixtures.networks import SMALL_CFG, write_random_weights
from gaze_fusion_ros.detection.classes import Kind
from gaze_fusion_ros.detection.darknet.model import BUNDLED
from gaze_fusion_ros.detection.plan import Size
from gaze_fusion_ros.detection.suppression import suppress
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.research.explanation.gradients import BackwardPass, HeadGradients, trace
from gaze_fusion_ros.research.explanation.methods import (
    CELL_PX,
    HagTerms,
    faithfulness,
    hag_xai,
    heat_map,
    pixel_ranks,
)
from gaze_fusion_ros.research.explanation.parameters import HagParameters
from gaze_fusion_ros.samples import Label
from gaze_fusion_ros.support.explanation_method import Method
from tests.research.explanation.street import demo_explainer, explainer_of, street


def test_the_explained_scores_are_the_reported_ones():
    image, backward = street()
    detector = demo_explainer().detector
    found = detector.detect_in_one_view(image)
    np.testing.assert_array_equal(backward.found.boxes, found.boxes)
    assert sum(len(head.gradients) for head in backward.heads) == len(found)
    # With a flat map and one step, deletion starts from the whole image and ends on noise.
    everywhere = type(found)(np.array([[0, 0, *backward.image_size]]), found.scores[:1], [0])
    whole = BackwardPass(everywhere, backward.targets, (), backward.image_size, backward.input_size)
    areas = faithfulness(detector, image, whole, np.ones((2, 2)), steps=1)
    assert astuple(areas) == pytest.approx([found.scores.mean() / 2] * 2, abs=0.01)


def test_a_rider_is_explained_by_the_surer_of_person_and_machine():
    kinds, size = [Kind.PERSON, Kind.BICYCLE, Kind.CAR], Size(100, 100)
    candidates = np.array(
        [
            [0.5, 0.5, 0.1, 0.3, 0.0, 0.0, 0.05],
            [0.5, 0.45, 0.1, 0.2, 0.4, 0.0, 0.0],
            [0.5, 0.57, 0.1, 0.16, 0.0, 0.8, 0.0],
        ]
    )
    found = suppress(candidates, kinds, size, 0.1)
    assert found.labels.tolist() == [Label.CYCLIST]
    rows, targets = trace(found, candidates, kinds, size)
    assert rows.tolist() == [2]
    assert targets.confidences(candidates) == pytest.approx([0.8])
    assert targets.confidences(candidates[:2]) == pytest.approx([0])


def test_an_object_that_only_the_band_found_is_not_traced_to_its_surer_neighbour():
    kinds, size = [Kind.CAR], Size(100, 100)
    candidates = np.array([[0.58, 0.5, 0.1, 0.1, 0.6], [0.5, 0.5, 0.1, 0.1, 0.01]])
    found = suppress(np.array([[0.5, 0.5, 0.1, 0.1, 0.6]]), kinds, size, 0.1)
    assert trace(found, candidates, kinds, size)[0].tolist() == [1]


@pytest.mark.parametrize("method", [Method.FULLGRAD_CAM, Method.HAG_XAI])
def test_one_objects_map_peaks_on_that_object(method):
    image, backward = street()
    cell_px = 16 * backward.image_size.width / backward.input_size.width
    for number, box in enumerate(backward.found.boxes):
        one = demo_explainer().backpropagate(image, backward.found[np.array([number])])
        heat = heat_map(one, method)
        peak = np.unravel_index(heat.argmax(), heat.shape)[::-1]
        assert (box[:2] - cell_px < peak).all()
        assert (peak < box[2:] + cell_px).all()


def test_the_maps_change_when_the_weights_are_randomised(tmp_path):
    image, backward = street()
    for ending in ("cfg", "names"):
        shutil.copy(BUNDLED / f"demo.{ending}", tmp_path)
    random = explainer_of(write_random_weights(tmp_path / "demo.cfg"), min_score=0.1)
    own, same_boxes = random.backpropagate(image), random.backpropagate(image, backward.found)
    for method in Method:
        trained = heat_map(backward, method).ravel()
        assert np.corrcoef(trained, heat_map(own, method).ravel())[0, 1] < 0.5, method
        # Even when it is told where the objects are, which fixes much of a map.
        assert abs(trained - heat_map(same_boxes, method).ravel()).max() > 0.2, method


def test_hag_xai_is_the_papers_equation_and_has_gradients():
    random, grid = np.random.default_rng(0), Size(30, 12)
    activations = random.normal(0.3, 1, (5, 12, 30))
    gradients, cells = random.normal(0.3, 1, (2, 5)), np.zeros((2, 12, 30))
    cells[0, 1, 2] = cells[1, 7, 20] = 1
    head = HeadGradients(*(torch.tensor(x).float() for x in (activations, gradients, cells)))
    size = Size(grid.width * CELL_PX, grid.height * CELL_PX)
    values = HagParameters(0.8, -0.3, 1.2, 0.4, 2.0, 5.0, 0.7, 1.5)

    def smoothed(x, amplitude, variance):
        squares = np.add.outer(*[np.arange(-10, 11) ** 2] * 2)
        return convolve2d(x, amplitude * np.exp(-squares / (2 * variance)), "same")

    expected = np.zeros((12, 30))
    for gradient, cell in zip(gradients, cells, strict=True):
        total = sum(
            smoothed(np.where(g > 0, 1.2, 0.4) * g * cell, 2, 5) * np.where(a > 0, 0.8, -0.3) * a
            for g, a in zip(gradient, activations, strict=True)
        ).clip(0)
        expected += total / total.sum()

    parameters = torch.tensor(astuple(values), requires_grad=True)
    found = hag_xai(HagTerms.of(BackwardPass(None, None, (head,), size, size)), parameters)
    np.testing.assert_allclose(found.detach(), smoothed(expected, 0.7, 1.5), atol=1e-5)
    found.square().sum().backward()
    assert (parameters.grad[[0, 1, 2, 3, 5, 6, 7]].abs() > 1e-4).all()


def test_a_real_map_is_more_faithful_than_a_random_or_an_inverted_one():
    (image, backward), detector = street(), demo_explainer().detector
    heat = heat_map(backward, Method.HAG_XAI)
    real = faithfulness(detector, image, backward, heat, steps=10)
    for other in (np.random.default_rng(0).random(heat.shape), 1 - heat):
        areas = faithfulness(detector, image, backward, other, steps=10)
        assert real.insertion_auc > areas.insertion_auc + 0.05
        assert real.deletion_auc < areas.deletion_auc - 0.05


def test_pixels_without_heat_follow_outwards_from_those_with_it():
    heat = np.array([[0, 0, 0, 0.2, 0.9, 0.5]])
    assert pixel_ranks(heat).tolist() == [[5, 4, 3, 2, 0, 1]]


def test_a_head_that_reads_several_cells_is_refused(tmp_path):
    cfg = tmp_path / "wide.cfg"
    cfg.write_text(SMALL_CFG.replace("filters=255\nsize=1", "filters=255\nsize=3"))
    with pytest.raises(GazeFusionError, match=r"wide cannot be explained.*size=1"):
        explainer_of(write_random_weights(cfg))
