"""The pictures, the loss, the schedule and the transfer of classes."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.fixtures.networks import write_small_model
from gaze_fusion_ros.detection.classes import Kind
from gaze_fusion_ros.detection.darknet.model import load_model, read_stored, weights_bytes
from gaze_fusion_ros.detection.plan import Size
from gaze_fusion_ros.evaluation.images.labels import ClassMap
from gaze_fusion_ros.learning.detector.loss import Loss, TrainableNetwork, complete_iou_loss
from gaze_fusion_ros.learning.detector.mosaic import TrainingPicture, TrainingPictures
from gaze_fusion_ros.learning.detector.outputs import transferred
from gaze_fusion_ros.learning.detector.recipe import TrainingRecipe

EXACT = (torch.device("cpu"), torch.float32)


@pytest.fixture
def small(tmp_path):
    return load_model(str(write_small_model(tmp_path)))


def test_weights_are_written_as_they_were_read(small):
    assert weights_bytes(read_stored(small.weights, small.network)) == small.weights.read_bytes()


def test_boxes_stay_on_their_objects_through_mosaic_mirror_and_zoom(small, blocks):
    pictures, random, checked = TrainingPictures(blocks, small.network), np.random.default_rng(0), 0
    for _ in range(20):
        picture = pictures.draw(random, mosaic_share=0.5)
        _, green, red = picture.pixels.transpose(2, 0, 1).astype(int)
        masks = {Kind.CAR: red - green > 50, Kind.PERSON: green - red > 50}
        for box, kind in zip(picture.boxes.round().astype(int), picture.kinds, strict=True):
            assert masks[kind][box[1] + 1 : box[3] - 1, box[0] + 1 : box[2] - 1].mean() > 0.9
            checked += 1
        stray = masks[Kind.CAR] | masks[Kind.PERSON]
        for box in np.vstack([picture.boxes, picture.unjudged]).round().astype(int):
            stray[max(box[1] - 1, 0) : box[3] + 1, max(box[0] - 1, 0) : box[2] + 1] = False
        assert stray.mean() < 0.002
    assert checked > 30


def test_ciou_adds_distance_and_shape_to_the_missing_overlap():
    centres, sizes = torch.tensor([[2.0, 1], [3, 2]]), torch.tensor([[4.0, 2], [2, 4]])
    overlaps, losses = complete_iou_loss(centres, sizes, torch.tensor([[0.0, 0, 4, 2]] * 2))
    shape = 4 / math.pi**2 * (math.atan(2) - math.atan(0.5)) ** 2
    assert overlaps.tolist() == pytest.approx([1, 1 / 3])
    assert losses.tolist() == pytest.approx([0, 2 / 3 + 2 / 32 + shape**2 / (2 / 3 + shape)])


def test_an_unjudged_region_teaches_nothing_and_an_empty_one_does(small):
    start = transferred(small, [Kind.CAR], ClassMap())
    network = TrainableNetwork(start.network, start.stored, 0, EXACT)
    loss, nothing = Loss(network, start.kinds, Size(64, 64), 0.005), np.empty((0, 4))
    empty = TrainingPicture(np.zeros((64, 64, 3), np.uint8), nothing, np.empty(0, int), nothing)
    rows = torch.zeros_like(network.predict(empty.pixels[None]))
    assert loss(rows, [empty]) == pytest.approx(rows.shape[1] * math.log(2))
    assert loss(rows, [replace(empty, unjudged=np.array([[-99.0, -99, 199, 199]]))]) == 0


def test_the_learning_rate_ramps_up_and_falls_along_a_cosine():
    rates = [
        TrainingRecipe(steps=100, learning_rate=1).rate_at(step) for step in (0, 4, 25, 50, 99)
    ]
    assert rates == pytest.approx([0.2, 1, 0.85, 0.5, 0.01], abs=0.01)


def test_a_class_starts_as_the_mean_of_the_coco_classes_that_map_onto_it(small):
    pictures = np.random.default_rng(0).integers(0, 255, (2, 64, 64, 3), np.uint8)

    def predict(network, stored):
        return TrainableNetwork(network, stored, 0, EXACT).predict(pictures).detach().numpy()

    start = transferred(small, [Kind.CYCLIST, Kind.CAR], ClassMap.parse(["truck,bus=car"]))
    before = predict(small.network, read_stored(small.weights, small.network))
    coco = before[..., 5:]
    expected = np.dstack([before[..., :5], coco[..., :2].mean(2), coco[..., [2, 5, 7]].mean(2)])
    np.testing.assert_allclose(predict(start.network, start.stored), expected, atol=1e-4)
