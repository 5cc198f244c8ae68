"""From a detector's classes to road users.

COCO knows people, bicycles and motorcycles, but no riders. A two-wheeler with a person on it
becomes one road user, and one without is left to the tracker, as its rider may have been missed.
"""

from enum import IntEnum

import numpy as np
from scipy.optimize import linear_sum_assignment

from gaze_fusion_ros.geometry.boxes import area, intersection
from gaze_fusion_ros.samples import Detections, Label
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints


class Kind(IntEnum):
    """A class that a detector may report. Each shares its value with a `Label`."""

    PERSON = Label.PERSON
    CYCLIST = Label.CYCLIST
    MOTORCYCLIST = Label.MOTORCYCLIST
    CAR = Label.CAR
    TRUCK = Label.TRUCK
    BUS = Label.BUS
    TRAFFIC_LIGHT = Label.TRAFFIC_LIGHT
    BICYCLE = Label.BICYCLE
    MOTORCYCLE = Label.MOTORCYCLE


COCO_CLASSES = 80
_KINDS = {kind.name.lower(): kind for kind in Kind} | {
    "0": Kind.PERSON,
    "1": Kind.BICYCLE,
    "2": Kind.CAR,
    "3": Kind.MOTORCYCLE,
    "5": Kind.BUS,
    "7": Kind.TRUCK,
    "9": Kind.TRAFFIC_LIGHT,
    "motorbike": Kind.MOTORCYCLE,
    "pedestrian": Kind.PERSON,
    "van": Kind.CAR,
}

_MIN_SEATED_SHARE = 0.15
"""A rider's legs lie over the machine, so at least this share of the rider's box does."""
_MAX_OFF_CENTRE = 0.5
"""How far a rider's centre may be from the machine's, in widths of the wider of the two."""
_HEIGHT_RATIO = (0.7, 3.0)
"""A rider's height over the machine's. Outside this range they are at different distances."""


def kind_of(name_or_coco_number: str) -> Kind | None:
    """Return the kind of a class, or None for one that we have no use for."""
    return _KINDS.get(name_or_coco_number.strip().lower().replace(" ", "_").replace("-", "_"))


def road_users(boxes: Floats, scores: Floats, kinds: Ints) -> Detections:
    """Join each rider with the machine. A machine stays only if nobody could sit on it."""
    is_machine = kinds >= Kind.BICYCLE
    if not is_machine.any():
        return Detections(boxes, scores, kinds)
    boxes, scores, labels = boxes.copy(), scores.copy(), kinds.copy()
    people, machines = np.flatnonzero(kinds == Kind.PERSON), np.flatnonzero(is_machine)
    seating = _seating(boxes[people], boxes[machines])
    fit = seating * scores[people, None] * scores[machines]
    rows, columns = linear_sum_assignment(fit, maximize=True)
    seated = fit[rows, columns] > 0
    riders, ridden = people[rows[seated]], machines[columns[seated]]

    boxes[riders, :2] = np.minimum(boxes[riders, :2], boxes[ridden, :2])
    boxes[riders, 2:] = np.maximum(boxes[riders, 2:], boxes[ridden, 2:])
    scores[riders] = np.maximum(scores[riders], scores[ridden])
    labels[riders] = np.where(kinds[ridden] == Kind.BICYCLE, Label.CYCLIST, Label.MOTORCYCLIST)
    stays = ~is_machine
    stays[machines] = ~seating.any(axis=0)
    return Detections(boxes, scores, labels)[stays]


def without_machines(found: Detections) -> Detections:
    """Leave out the two-wheelers that show no rider. Most are parked, and so are no road users."""
    return found[found.labels < Label.BICYCLE]


def are_ridden(machines: Floats, people: Floats) -> Bools:
    """Tell for each box of a two-wheeler whether one of these people could sit on it."""
    return np.asarray(_seating(people, machines).any(axis=0))


def _seating(people: Floats, machines: Floats) -> Floats:
    """Return how well each person (rows) sits on each machine (columns); 0 where not at all."""
    share = intersection(people, machines) / area(people)[:, None]
    left, top, right, bottom = people.T[:, :, None]
    its_left, its_top, its_right, its_bottom = machines.T
    height, its_height = bottom - top, its_bottom - its_top
    off_centre = abs(left + right - its_left - its_right) / 2
    plausible = (
        (share >= _MIN_SEATED_SHARE)
        & (off_centre <= _MAX_OFF_CENTRE * np.maximum(right - left, its_right - its_left))
        & (height >= _HEIGHT_RATIO[0] * its_height)
        & (height <= _HEIGHT_RATIO[1] * its_height)
        & (top < its_top)
        # Feet well below the wheels belong to someone who stands in front of the machine.
        & (bottom <= its_bottom + 0.25 * its_height)
    )
    return np.where(plausible, share, 0.0)
