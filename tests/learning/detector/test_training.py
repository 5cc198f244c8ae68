"""Whole runs of `train detector`, on networks small enough for seconds."""

import json

import cv2
import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from benchmarks.fixtures.networks import write_small_model
from gaze_fusion_ros.cli.commands import app
from gaze_fusion_ros.detection.backends import Job
from gaze_fusion_ros.detection.backends.choice import RUNTIMES
from gaze_fusion_ros.detection.classes import Kind
from gaze_fusion_ros.detection.darknet.forward import CandidateFinder
from gaze_fusion_ros.detection.darknet.model import load_model, read_stored
from gaze_fusion_ros.detection.plan import Plan, Size
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.evaluation.images.labels import ClassMap
from gaze_fusion_ros.learning.detector.outputs import Outputs, transferred
from gaze_fusion_ros.learning.detector.recipe import TrainingRecipe
from gaze_fusion_ros.learning.detector.training import Trainer
from tests.labelled_images import write_blocks

_LAYER = (
    "[convolutional]\nbatch_normalize=1\nfilters=16\nsize=3\nstride={}\npad=1\nactivation=leaky\n"
)
LEAST_CFG = (
    "[net]\nwidth=102\nheight=102\n"
    + "".join(_LAYER.format(stride) for stride in (2, 2, 2, 1, 1))
    + "[convolutional]\nfilters=6\nsize=1\nactivation=linear\n"
    + "[yolo]\nmask=0\nanchors=20,24\nclasses=1\nscale_x_y=2\n"
)


def command(*arguments):
    """Run it in this process, since each new one would load torch again."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def small(tmp_path):
    return load_model(str(write_small_model(tmp_path)))


@pytest.fixture
def fine_tune(blocks_folder, small):
    options = ("--model", small.weights, "--steps", 4, "--batch", 2)
    return lambda out, *more: command(
        "train", "detector", blocks_folder, *options, "--out", out, *more
    )


def test_a_network_learns_from_scratch_to_find_unseen_objects(tmp_path, blocks_folder):
    cfg, out = tmp_path / "least.cfg", tmp_path / "new/blocks"
    cfg.write_text(LEAST_CFG)
    options = ("--from-scratch", "--steps", 150, "--batch", 8, "--learning-rate", 0.02)
    result = command("train", "detector", blocks_folder, "--model", cfg, "--out", out, *options)
    assert "step 147 of 150: loss" in result.stderr
    assert "warning: the labels have no cyclist, motorcyclist, truck, bus" in result.stderr
    unseen = write_blocks(tmp_path / "unseen", 10, seed=1)
    scores = json.loads(command("evaluate", unseen, "--model", out, "--json").stdout)
    assert min(scores["classes"][name]["ap50"] for name in ("car", "person")) > 0.9
    table = command("evaluate", unseen, "--model", out).stdout.splitlines()
    assert table[-1].split()[:3] == ["mean", "20", f"{100 * scores['mean']['ap50']:.1f}"]


@pytest.mark.parametrize("runtime", [r for r in RUNTIMES if r.device == "cpu"], ids=str)
def test_the_exported_models_boxes_equal_the_trained_networks(runtime, tmp_path, small, blocks):
    if obstacle := runtime.obstacle():
        pytest.skip(obstacle)
    start = transferred(small, [Kind.PERSON, Kind.CAR], ClassMap())
    trainer, outputs = (
        Trainer(start, blocks, TrainingRecipe(steps=3, batch=2)),
        Outputs(tmp_path / "mine"),
    )
    for _ in range(3):
        trainer.step()
    network = trainer.network
    outputs.finish(start, network.stored(), {})
    image = cv2.imread(str(blocks[0].path))
    size = Size(*image.shape[1::-1])
    plan = Plan(load_model(str(outputs.weights)), size, size, "fp32")
    network.is_learning, network.dtype = False, torch.float32
    rgb = torch.tensor(image[None, ..., ::-1].copy())
    expected = CandidateFinder(network, plan)(rgb).detach().numpy()
    exported = runtime.load(Job(plan, "cpu")).run(image)
    assert exported.shape == expected.shape
    assert abs(expected[:, None] - exported).max(axis=2).min(axis=1).max() < 1e-4


def test_the_first_layers_stay_as_they_are_and_the_rest_learn(tmp_path, small, fine_tune):
    fine_tune(tmp_path / "mine")
    mine = load_model(str(tmp_path / "mine"))
    before, after = (read_stored(each.weights, each.network) for each in (small, mine))
    same = [i for i in before if np.array_equal(before[i].vectors, after[i].vectors)]
    assert same == [i for i in before if np.array_equal(before[i].kernels, after[i].kernels)]
    assert same == [0, 1, 3]


def test_a_stopped_run_resumes_to_the_very_same_weights(tmp_path, fine_tune, monkeypatch):
    fine_tune(tmp_path / "whole")
    fine_tune(tmp_path / "other", "--seed", 1)
    out, step = tmp_path / "stopped", Trainer.step

    def step_until_ctrl_c(trainer):
        if len(trainer.losses) == 2:
            raise KeyboardInterrupt
        step(trainer)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "step", step_until_ctrl_c)
        assert "--resume" in fine_tune(out).stderr
    with pytest.raises(GazeFusionError, match="Go on with --resume"):
        fine_tune(out)
    with pytest.raises(GazeFusionError, match="whose seed is 0, not 1"):
        fine_tune(out, "--resume", "--seed", 1)
    assert "from step 3 of 4" in fine_tune(out, "--resume").stderr
    whole, other, stopped = (
        (tmp_path / f"{name}.weights").read_bytes() for name in ("whole", "other", "stopped")
    )
    assert stopped == whole != other
    with pytest.raises(GazeFusionError, match="That run has finished"):
        fine_tune(out, "--resume")


def test_the_input_side_of_training_goes_with_the_model(tmp_path, fine_tune):
    fine_tune(tmp_path / "mine", "--side-px", 96)
    assert load_model(str(tmp_path / "mine")).network.side_px == 96


def test_no_model_is_replaced_without_force(tmp_path, fine_tune):
    weights = tmp_path / "mine.weights"
    fine_tune(weights, "--seed", 1)
    earlier = weights.read_bytes()
    with pytest.raises(GazeFusionError, match=r"mine\.weights\. .*--force"):
        fine_tune(weights)
    assert weights.read_bytes() == earlier
    fine_tune(weights, "--force")
    assert list(load_model(str(weights)).kinds.values()) == [Kind.PERSON, Kind.CAR]


def test_not_even_force_replaces_the_start(small, fine_tune):
    with pytest.raises(GazeFusionError, match="the model that it starts from"):
        fine_tune(small.weights, "--force")


def test_a_damaged_checkpoint_and_an_impossible_place_are_named(tmp_path, small, fine_tune):
    (tmp_path / "mine.checkpoint.npz").write_bytes(b"PK\x03\x04 cut short")
    with pytest.raises(GazeFusionError, match="is damaged"):
        fine_tune(tmp_path / "mine", "--resume")
    with pytest.raises(GazeFusionError, match="is a folder"):
        fine_tune(tmp_path)
    with pytest.raises(GazeFusionError, match="is a file"):
        fine_tune(small.weights / "mine")
