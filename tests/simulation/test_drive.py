from itertools import pairwise

import numpy as np
import pytest

from gaze_fusion_ros.geometry.box_motion import box_motions
from gaze_fusion_ros.samples import Frame
from gaze_fusion_ros.simulation.drive import simulate
from gaze_fusion_ros.simulation.noise import lasting_noise
from gaze_fusion_ros.simulation.scenarios import SCENARIOS

UNEVENTFUL = ("straight", "turning", "following", "bend-parked")


def boxes(drive):
    return [item.detections.boxes.tolist() for item in drive.inputs if isinstance(item, Frame)]


@pytest.mark.parametrize("name", SCENARIOS)
def test_only_conflicts_end_in_an_impact_and_the_target_is_detected(name):
    for seed in range(3):
        drive = simulate(name, seed)
        assert (drive.scene.impact_s is None) == (name in UNEVENTFUL)
        assert drive.truth.scored[:, 0].any()
        assert sum(map(bool, boxes(drive))) >= 5


def test_the_seed_alone_decides_the_boxes():
    first = boxes(simulate("left-turn", 1))
    assert first == boxes(simulate("left-turn", 1, "wandering")) != boxes(simulate("left-turn", 2))


def test_a_gap_removes_only_its_own_boxes():
    whole, gapped = (
        boxes(simulate("left-turn", 1)),
        boxes(simulate("left-turn", 1, missed_s=(4, 5))),
    )
    assert gapped == [*whole[:39], *[[]] * 10, *whole[49:]]


def test_the_braking_lead_is_hit_when_kinematics_says():
    scene = simulate("braking-lead", 0).scene
    assert scene.impact_s - scene.onset_s == pytest.approx((2 * 30 / 2.943) ** 0.5, abs=0.03)


@pytest.mark.parametrize(("driver", "share"), [("attentive", 1), ("distracted", 0)])
def test_only_an_attentive_driver_follows_the_hazard(driver, share):
    assert (simulate("cyclist", 0, driver).glances.attended[-120:] == 0).mean() == share


def flows(drive):
    return [item.flow for item in drive.inputs if isinstance(item, Frame)]


def test_the_flow_measures_growth_far_better_than_the_boxes_but_not_exactly():
    drive = simulate("slower-lead", 0)
    true, by_flow, by_boxes = drive.truth.boxes[:, 0], [], []
    growths = np.diff(np.log(true[:, 3] - true[:, 1]))
    steps = zip(true, flows(drive)[1:], pairwise(boxes(drive)), growths, strict=False)
    for box, flow, (earlier, later), growth in steps:
        motion = box_motions(box[None], flow.before, flow.after, flow.noise_px)
        if motion.is_known[0] and earlier and later:
            heights = [each[0][3] - each[0][1] for each in (earlier, later)]
            by_flow.append(abs(np.log(motion.scales[0, 1]) - growth))
            by_boxes.append(abs(np.log(heights[1] / heights[0]) - growth))
    assert len(by_flow) > 30
    assert 0.001 < np.median(by_flow) < np.median(by_boxes) / 4


def test_the_flow_follows_a_missed_target_for_a_second():
    counts = [len(flow.before) for flow in flows(simulate("braking-lead", 1, missed_s=(3, 5)))[1:]]
    assert np.median(counts[29:38]) > 15
    assert not any(counts[40:49])


def test_without_flow_the_boxes_are_the_same():
    bare = simulate("cyclist", 1, with_flow=False)
    assert not any(flows(bare))
    assert boxes(bare) == boxes(simulate("cyclist", 1))


def test_the_child_differs_from_the_crossing_pedestrian_in_height_alone():
    child, adult = (simulate(name, 3) for name in ("child", "crossing-pedestrian"))
    assert child.scene.actors[0].size_m[2] == 1.15
    assert child.scene.impact_s == adult.scene.impact_s
    assert np.array_equal(child.truth.positions_m, adult.truth.positions_m)


def test_noise_has_the_asked_variance_and_memory():
    noise = lasting_noise(np.random.default_rng(0), (2000, 50), 0.1, 0.7, 1.0)
    assert noise.var() == pytest.approx(1, abs=0.05)
    assert (noise[5:] * noise[:-5]).mean() == pytest.approx(0.7 * np.exp(-0.5), abs=0.05)
