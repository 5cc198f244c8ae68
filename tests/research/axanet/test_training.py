from dataclasses import replace

import pytest
import torch

from gaze_fusion_ros.detection.classes import Kind
from gaze_fusion_ros.research.axanet.boxes import box_loss, is_hit
from gaze_fusion_ros.research.axanet.encoder import GRID, Encoded
from gaze_fusion_ros.research.axanet.examples import UNKNOWN, Inputs, Targets
from gaze_fusion_ros.research.axanet.network import AGGREGATIONS, Answer, Answers, AxANet
from gaze_fusion_ros.research.axanet.training import (
    accuracies,
    best_constant,
    folds,
    loss,
    predict,
    train,
)

CELLS = GRID[0] * GRID[1]


def unlabelled(count):
    classes, boxes = torch.full((count,), UNKNOWN), torch.full((count, 4), torch.nan)
    return Targets(classes, boxes, classes, classes, boxes)


def three_cars(count):
    """Return pictures in which only the attention map tells which car is the hazard."""
    torch.manual_seed(0)
    boxes = torch.tensor([[x, 0.5, 0.1, 0.2] for x in (1 / 6, 3 / 6, 5 / 6)])
    scores = torch.eye(len(Kind) + 1)[[Kind.CAR] * 3]
    encoded, hazards = Encoded(torch.zeros(CELLS, 8), boxes, scores), torch.randint(3, (count,))
    maps = torch.eye(3)[hazards, None].numpy()
    inputs = Inputs.joined([Inputs.of(encoded, each) for each in maps])
    return inputs, replace(unlabelled(count), hazard_box=boxes[hazards])


def test_the_box_loss_is_mean_square_error_and_giou():
    a, b = torch.tensor([[0.2, 0.2, 0.2, 0.2], [0.3, 0.3, 0.2, 0.2]])
    shared, union, hull = 0.01, 0.07, 0.09

    assert box_loss(a, b) == pytest.approx(0.005 + 1 - shared / union + (hull - union) / hull)
    assert box_loss(a, a) == pytest.approx(0, abs=1e-6)


def test_box_accuracy_gives_nothing_for_a_box_that_covers_everything():
    true, whole, dot = torch.tensor([[0.2, 0.2, 0.2, 0.2], [0.5, 0.5, 1, 1], [0.29, 0.11, 0, 0]])

    assert is_hit(dot, true)
    assert not is_hit(whole, true)


def test_the_loss_is_the_papers_once_a_cell_is_picked_and_has_no_term_without_a_label():
    boxes = torch.tensor([[[0.2, 0.2, 0.2, 0.2], [0.3, 0.3, 0.2, 0.2]]])
    answer = Answer(torch.tensor([[0.25, 0.75]]).log(), torch.tensor([[1.0, 0]]).log(), boxes)
    answers = Answers(answer, answer, answer)
    targets = replace(unlabelled(1), anomaly=torch.tensor([0]), anomaly_box=boxes[:, 1])

    assert loss(answers, unlabelled(1)) == 0
    assert loss(answers, targets) == pytest.approx(box_loss(*boxes[0]) - answer.logits[0, 0])


def test_attention_finds_a_hazard_that_the_picture_alone_does_not_give_away():
    inputs, targets = three_cars(96)
    constant = best_constant(targets[:64], 32)

    network = train(inputs[:64], targets[:64], 0, "mean", epochs=8, seed=0)

    assert accuracies(predict(network, inputs[64:]), targets[64:]) == {"hazard_box": 1}
    assert 0.2 < accuracies(constant, targets[64:])["hazard_box"] < 0.5


@pytest.mark.parametrize("aggregation", ["none", *AGGREGATIONS])
def test_the_map_reaches_the_answer_through_every_aggregation(aggregation):
    inputs, _ = three_cars(2)
    network = AxANet(8, 0, aggregation).eval()

    one, other = (network(replace(inputs, maps=m)).hazard for m in (inputs.maps, 1 - inputs.maps))

    assert torch.equal(one.log_weights, other.log_weights) == (aggregation == "none")


def test_no_clip_is_split_between_folds():
    clips = [f"clip {number % 7}" for number in range(40)]

    dealt = folds(clips, 3).tolist()

    assert len(set(zip(clips, dealt, strict=True))) == 7
    assert set(dealt) == {0, 1, 2}
