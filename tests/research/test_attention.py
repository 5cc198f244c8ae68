"""Training the generator of predicted attention."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.scene import CAMERA, detections
from gaze_fusion_ros.detection.attention.features import FeatureSource
from gaze_fusion_ros.detection.attention.predictor import AttentionPredictor
from gaze_fusion_ros.research.attention.clips import ClipStore
from gaze_fusion_ros.research.attention.training import Split, train
from gaze_fusion_ros.results import Gaze
from gaze_fusion_ros.samples import Frame
from tests.attention_drives import IMAGES, filmed
from tests.cli.command import fails, succeeds
from tests.formats.test_result_bag import CYCLIST, FULL

SOURCE = FeatureSource(
    model="mine", model_sha256="0", layer=1, is_int8=False, input_side_px=0, focus=False
)


def drive(seed, seconds, rate_hz=10, phase="examining"):
    """Two things stand out in the features, and the driver watches the one in channel 0."""
    random, intrinsics = np.random.default_rng(seed), CAMERA.lens
    watched = replace(CYCLIST, gaze_spot=(0.5, 0.5), phase=phase)
    for tick in range(seconds * rate_hz):
        if tick % 5 == 0:
            (row, column), other = random.integers((9, 16), size=(2, 2))
        cells = random.normal(0, 0.05, (9, 16, 4)).astype(np.float32)
        cells[row, column, 0] = cells[other[0], other[1], 1] = 1
        pixel = (column + 0.5) / 16 * intrinsics.width, (row + 0.5) / 9 * intrinsics.height
        stamp_ns, gaze = tick * 10**9 // rate_hz, Gaze(pixel, 2.0, "fixation")
        frame = Frame(stamp_ns, CAMERA, detections(), features=cells)
        yield frame, replace(FULL, stamp_ns=stamp_ns, gaze=gaze, objects=(watched,))


def stored(folder, *drives, capacity=100):
    store = ClipStore(folder, "examining", capacity, seed=0)
    for each in drives:
        store.add_drive(each)
    return store


def test_the_generator_learns_what_is_watched_and_the_mean_map_cannot(tmp_path):
    pytest.importorskip("torch")
    store = stored(tmp_path, drive(0, 20, rate_hz=5), drive(1, 6, rate_hz=5))
    trained = train(store, SOURCE, 50, 0, lambda *_: None)
    assert trained.correlation > 0.6
    assert trained.mean_map_correlation < 0.1
    assert AttentionPredictor(trained.content, "").card.step_s == pytest.approx(0.2)


def test_only_the_chosen_phase_is_kept_at_ten_steps_a_second(tmp_path):
    store = stored(tmp_path, drive(0, 3, phase="re-evaluating"), drive(1, 3, rate_hz=30))
    assert [(clip.drive, len(clip.targets())) for clip in store.clips] == [(1, 10)] * 3


def test_a_long_drive_is_sampled_from_end_to_end_into_bounded_room(tmp_path):
    store = stored(tmp_path, drive(0, 100), capacity=10)
    numbers = [clip.number for clip in store.clips]
    assert len(numbers) == len(list(tmp_path.iterdir())) == 10
    assert min(numbers) < 33 < 66 < max(numbers)


def test_whole_drives_are_held_out_or_else_an_end_with_a_gap_before_it(tmp_path):
    split = Split.of(stored(tmp_path, *(drive(seed, 2) for seed in range(5))).clips, "")
    assert {clip.drive for clip in split.training} == {0, 1, 2, 3}
    assert {clip.drive for clip in split.held_out} == {4}
    split = Split.of(stored(tmp_path, drive(0, 10)).clips, "")
    assert split.held_out[0].stamps_ns[0] - split.training[-1].stamps_ns[-1] > 10**9


def test_the_command_writes_a_file_that_a_replay_runs_without_torch(tmp_path):
    pytest.importorskip("torch")
    bag, out = build.write_bag(tmp_path / "bag", filmed("left-turn", 0)), tmp_path / "new/mine.onnx"
    said = succeeds("train", "attention", bag, "--out", out, "--model", "demo", "--steps", 2)
    assert "of the end of" in said
    assert "mean map" in said
    assert sorted(out.parent.iterdir()) == [out.with_name(".gaze-fusion-outputs"), out]
    arguments = bag, "--out", tmp_path / "out", "--model", "demo"
    result = without_torch("replay", *arguments, "--set", f"predicted_attention.model={out}")
    assert result.returncode == 0, result.stderr
    assert '"phase":"examining","map"' in (tmp_path / "out/frames.jsonl").read_text()


def without_torch(*arguments):
    script = (
        "import sys; sys.modules['torch'] = None; import gaze_fusion_ros.cli.main as m; m.main()"
    )
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_without_torch_the_help_shows_and_training_names_the_extra(tmp_path):
    assert "--phase" in without_torch("train", "attention", "--help").stdout
    result = without_torch("train", "attention", tmp_path, "--out", tmp_path / "mine.onnx")
    assert "pip install '.[torch]'" in result.stderr


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        (build.approach(), "holds boxes"),
        ([*build.rig(), (IMAGES, build.compressed_image(0))], "has no gaze"),
        (
            [*build.rig(), ("/gaze", build.gaze(0, 9, 9)), (IMAGES, build.compressed_image(0))],
            "was examining in 0 stretches",
        ),
    ],
    ids=["boxes", "no gaze", "not the phase"],
)
def test_a_drive_with_nothing_to_learn_is_refused(tmp_path, entries, words):
    pytest.importorskip("torch")
    bag = build.write_bag(tmp_path / "bag", entries)
    assert words in fails(
        "train", "attention", bag, "--out", tmp_path / "a.onnx", "--model", "demo"
    )
    assert list(tmp_path.iterdir()) == [bag]
