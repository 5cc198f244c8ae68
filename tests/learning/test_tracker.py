import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.fixtures.scene import Body, Scene, car_ahead
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.learning.tracker.scoring import Annotations, Score, kernel_score, score_drive
from gaze_fusion_ros.learning.tracker.training import smoothed_minimum, train_tracker
from tests.in_process import in_process


@pytest.fixture(scope="module")
def drives(tmp_path_factory):
    folders = [tmp_path_factory.mktemp("drive") for _ in range(2)]
    for seed, folder in enumerate(folders):
        in_process("simulate", "cyclist", "--seed", seed, "--detector", "large", "--out", folder)
    return folders


def starting_from(path, **tracking):
    path.write_text(json.dumps({"tracking": tracking}))
    return Settings.model_validate({"tracking": {"parameters_file": str(path)}})


def test_a_fit_shrinks_a_covariance_that_is_too_wide_on_drives_left_out(drives, tmp_path):
    settings = starting_from(tmp_path / "start.json", shape_sigma_m=1.5)
    fit = train_tracker(drives, settings, 4, ["shape_sigma_m"])
    assert fit.parameters.tracking.shape_sigma_m < 1.2
    assert Score.pooled(fit.held_out).loss < Score.pooled(fit.start).loss


def test_a_drive_left_out_is_scored_with_what_the_others_alone_give(drives, tmp_path):
    free = ["range_bias_share", "bias_time_s"]
    both = train_tracker(drives, Settings(), 4, free)
    other = train_tracker(drives[1:], Settings(), 4, free)
    assert not other.held_out
    assert other.factors != both.factors
    settings = starting_from(tmp_path / "other.json", **other.parameters.model_dump()["tracking"])
    assert train_tracker(drives[:1], settings, 4, free).start[0].loss == both.held_out[0].loss


def test_the_command_writes_a_file_that_a_replay_takes(drives, tmp_path):
    out = tmp_path / "fitted.json"
    free = ("--free", "range_bias_share", "--trials", 2)
    assert "Left out" in in_process("train", "tracker", *drives, *free, "--out", out)
    setting = f"tracking.parameters_file={out}"
    in_process("replay", drives[0] / "bag", "--set", setting, "--out", tmp_path / "replay")


def test_bad_input_is_refused_with_the_remedy(drives, tmp_path):
    def refusal(folders, trials=16, free=()):
        with pytest.raises(GazeFusionError) as error:
            train_tracker(folders, Settings(), trials, free)
        return str(error.value)

    assert "named twice" in refusal([drives[0]] * 2)
    assert "holds bag and truth.csv" in refusal([drives[0] / "bag"])
    assert "--free bias_time_s" in refusal(drives, free=["bias_time"])
    assert "vote_memory is too near its limit" in refusal(drives, free=["vote_memory"])
    assert "--trials 16 or more" in refusal(drives, trials=3)
    shutil.copytree(drives[0] / "bag", tmp_path / "bag")
    for row, remedy in (
        ("5,0,1,0,0,9,9,20,0", "header stamp"),
        ("5,0,1,0,0,9,9,nan,0", "write 0 under scored"),
        ("5,0,0,0,0,9,9,20,0", "no row with 1 under scored"),
        ("5,0,1,50,50,9,9,20,0", "corners, and not its size"),
        ("5,0,1,0,0,9,9,456000,5428000", "in base_link"),
        ("5,0,1,0,0,9,9,20,0\n5,0,1,20,0,29,9,20,0", "an id of its own"),
    ):
        (tmp_path / "truth.csv").write_text(f"stamp_ns,id,scored,x1,y1,x2,y2,x,y\n{row}\n")
        assert remedy in refusal([tmp_path])
    stamp_ns = min(Annotations.read(drives[0] / "truth.csv").rows_at)
    (tmp_path / "truth.csv").write_text(
        f"stamp_ns,id,scored,x1,y1,x2,y2,x,y\n{stamp_ns},0,1,0.4,0.4,0.6,0.6,20,0\n"
    )
    assert "No track matches" in refusal([tmp_path])


@pytest.mark.parametrize("kept", [slice(None, None, 5), slice(10, 30)], ids=["keyframes", "a part"])
def test_tracks_in_frames_that_nobody_annotated_are_not_false(drives, tmp_path, kept):
    shutil.copytree(drives[0] / "bag", tmp_path / "bag")
    header, *rows = (drives[0] / "truth.csv").read_text().splitlines(keepends=True)
    stamps = sorted({row.split(",")[0] for row in rows})[kept]
    (tmp_path / "truth.csv").write_text(
        header + "".join(row for row in rows if row.split(",")[0] in stamps)
    )
    (score,) = train_tracker([tmp_path], Settings(), 2, ["bias_time_s"]).start
    assert score.figures()["Precision"] > 0.9


def test_misses_false_tracks_and_switches_cost_one_each():
    results = Scene(Body(speed=10), (car_ahead(25),), duration=1).run()[-3:]
    users = [result.objects[0] for result in results]
    states = np.full((3, 3, 2), np.nan)
    states[:, 0] = [user.position_m for user in users]
    rows_at = {result.stamp_ns: [row] for row, result in enumerate(results)}
    boxes = np.array([user.box for user in users])
    truth = Annotations(rows_at, ["car"] * 3, np.ones(3, bool), boxes, states)
    exact = [replace(user, covariance=1e-9 * np.eye(4)) for user in users]

    def cost(*last):
        frames = zip(results, [exact[:1], exact[1:2], last], strict=True)
        return score_drive([replace(r, objects=tuple(o)) for r, o in frames], truth).cost

    ghost = replace(exact[2], id=99, box=np.array([0.0, 0, 300, 300]))
    costs = cost(exact[2]), cost(), cost(exact[2], ghost), cost(replace(exact[2], id=98))
    assert costs == pytest.approx((0, 1, 1, 1), abs=1e-6)
    assert score_drive([], truth).loss == 1


def test_the_kernel_score_is_least_for_the_true_covariance():
    errors = np.random.default_rng(0).normal(0, 0.7, (5000, 2))
    scores = [
        kernel_score(errors, sigma**2 * np.eye(2), np.ones(1)).mean() for sigma in (0.55, 0.7, 0.9)
    ]
    assert np.argmin(scores) == 1


def test_the_minimum_is_found_through_noise_and_an_idle_parameter_stays():
    rng = np.random.default_rng(0)
    points = np.vstack([np.zeros(2), rng.uniform(-1, 1, (40, 2))])
    costs = 10 + (points[:, 0] - 0.4) ** 2 + rng.normal(0, 0.02, len(points))
    assert smoothed_minimum(points, costs) == pytest.approx([0.4, 0], abs=0.2)
