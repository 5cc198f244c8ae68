from dataclasses import replace

import numpy as np
import pytest

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.research.planner.examples import constant_velocity, simulated_examples
from gaze_fusion_ros.research.planner.expert import score
from gaze_fusion_ros.research.planner.network import Planner, train
from gaze_fusion_ros.support.torch_threads import one_thread
from tests.in_process import in_process


@pytest.fixture(scope="module", autouse=True)
def _one_thread():
    with one_thread():
        yield


@pytest.fixture(scope="module")
def examples():
    return simulated_examples(3)[0]


def test_the_planner_learns_to_beat_constant_velocity(examples):
    planner = train(examples, 60, 0, with_attention=True)
    learnt, trivial = (
        score(plan(examples.observations), examples.futures)
        for plan in (planner.plan, constant_velocity)
    )
    assert learnt["L2 3 s, m"] < 0.7 * trivial["L2 3 s, m"]


@pytest.mark.parametrize("with_attention", [False, True])
def test_a_stored_planner_plans_the_same_and_only_the_control_ignores_the_map(
    examples, tmp_path, with_attention
):
    planner, seen = train(examples, 5, 0, with_attention=with_attention), examples.observations
    planner.write(tmp_path)
    stored = Planner.read(tmp_path)
    assert np.array_equal(stored.plan(seen), planner.plan(seen))
    elsewhere = [replace(each, attention=np.roll(each.attention, 20, 1)) for each in seen]
    assert np.array_equal(stored.plan(elsewhere), stored.plan(seen)) != with_attention


def test_the_command_scores_and_stores_a_planner_and_keeps_it(tmp_path):
    command = "train", "planner", "--out", tmp_path, "--drives", 1, "--steps", 2, "--no-attention"
    assert "Collisions 3 s, %" in in_process(*command)
    assert not Planner.read(tmp_path).with_attention
    with pytest.raises(GazeFusionError, match="add --force"):
        in_process(*command)
    (tmp_path / "planner.safetensors").write_bytes(b"cut")
    with pytest.raises(
        GazeFusionError, match=r"planner\.safetensors: .* `gaze-fusion train planner`"
    ):
        Planner.read(tmp_path)
