"""From candidates to road users. Boxes here are in an image of 1000 by 1000 pixels."""

import numpy as np
import pytest

from gaze_fusion_ros.detection.classes import Kind, kind_of
from gaze_fusion_ros.detection.plan import Size
from gaze_fusion_ros.detection.suppression import suppress
from gaze_fusion_ros.samples import Label

RIDER, MACHINE = (480, 400, 530, 540), (470, 480, 540, 580)


def found(*candidates):
    rows = np.zeros((len(candidates), 4 + len(Kind)), np.float32)
    for row, ((x1, y1, x2, y2), scores) in zip(rows, candidates, strict=True):
        row[:4] = np.array([(x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1]) / 1000
        row[[4 + kind for kind in scores]] = list(scores.values())
    result = suppress(rows, list(Kind), Size(1000, 1000), 0.1)
    return [
        (Label(label), tuple(box.round()))
        for label, box in zip(result.labels, result.boxes, strict=True)
    ]


@pytest.mark.parametrize(
    ("machine", "label"), [(Kind.BICYCLE, Label.CYCLIST), (Kind.MOTORCYCLE, Label.MOTORCYCLIST)]
)
def test_a_rider_and_the_machine_are_one_road_user(machine, label):
    assert found((RIDER, {Kind.PERSON: 0.9}), (MACHINE, {machine: 0.4})) == [
        (label, (470, 400, 540, 580))
    ]


def test_a_bicycle_without_a_rider_is_left_to_the_tracker():
    assert found((MACHINE, {Kind.BICYCLE: 0.9})) == [(Label.BICYCLE, MACHINE)]


@pytest.mark.parametrize(
    "person",
    [(530, 420, 580, 580), (470, 380, 550, 660), (495, 470, 510, 510)],
    ids=["beside it", "in front of it", "far behind it"],
)
def test_a_person_near_a_parked_bicycle_stays_a_person(person):
    assert found((person, {Kind.PERSON: 0.9}), (MACHINE, {Kind.BICYCLE: 0.9})) == [
        (Label.PERSON, person),
        (Label.BICYCLE, MACHINE),
    ]


def test_one_bicycle_has_one_rider():
    beside = (500, 400, 560, 570)
    result = found(
        (RIDER, {Kind.PERSON: 0.9}), (beside, {Kind.PERSON: 0.5}), (MACHINE, {Kind.BICYCLE: 0.9})
    )
    assert result == [(Label.CYCLIST, (470, 400, 540, 580)), (Label.PERSON, beside)]


def test_a_van_that_is_both_car_and_truck_gets_one_box():
    result = found(
        ((100, 100, 300, 260), {Kind.CAR: 0.3}), ((104, 100, 304, 260), {Kind.TRUCK: 0.9})
    )
    assert result == [(Label.TRUCK, (103, 100, 303, 260))]


def test_a_vehicle_counts_even_if_its_score_is_split_among_the_kinds():
    assert found((MACHINE, {Kind.CAR: 0.07, Kind.BUS: 0.06})) == [(Label.CAR, MACHINE)]


def test_other_families_in_the_same_place_are_kept():
    result = found((RIDER, {Kind.CAR: 0.5, Kind.PERSON: 0.8, Kind.TRAFFIC_LIGHT: 0.3}))
    assert [label for label, _ in result] == [Label.PERSON, Label.CAR, Label.TRAFFIC_LIGHT]


def test_boxes_end_at_the_image_border():
    result = found(
        ((-50, 900, 100, 1100), {Kind.CAR: 0.5}), ((1001, 0, 1100, 100), {Kind.CAR: 0.9})
    )
    assert result == [(Label.CAR, (0, 900, 100, 1000))]


def test_an_empty_road_gives_nothing():
    assert found((RIDER, {Kind.PERSON: 0.01})) == []


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("2", Kind.CAR),
        (" Traffic Light", Kind.TRAFFIC_LIGHT),
        ("motorbike", Kind.MOTORCYCLE),
        ("dog", None),
    ],
)
def test_classes_are_known_by_name_or_coco_number(name, kind):
    assert kind_of(name) is kind
