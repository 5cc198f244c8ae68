"""`explain BAG`, `replay --explain` and `train explanation`, from the bag to the files."""

import json
import subprocess
import sys
from dataclasses import asdict

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.browser import CHROMIUM, chromium, opened
from gaze_fusion_ros.cli.commands import app
from gaze_fusion_ros.detection.darknet.model import load_model
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.research.explanation import training
from gaze_fusion_ros.research.explanation.outputs import parameters_for
from gaze_fusion_ros.research.explanation.parameters import INITIAL
from gaze_fusion_ros.support import extras
from gaze_fusion_ros.support.explanation_method import Method
from tests.cli.command import json_lines
from tests.research.explained_drives.conftest import car_box

DEMO = ("--model", "demo", "--set", "detector.input_side_px=640", "--set", "detector.focus=false")


def run(*arguments):
    """In this process, which spares each test the loading of torch."""
    return CliRunner().invoke(app, [*map(str, arguments), *DEMO], catch_exceptions=False)


def explained(bag, out, *options):
    return json_lines(run("explain", bag, "--out", out, *options).stdout)


def parameter_file(path, **changes):
    fields = {"format_version": 1, "model": "demo", "model_sha256": load_model("demo").sha256}
    fields |= {"drives": 1, "moments": 9, "folds_by": "time", "held_out": []}
    path.write_text(json.dumps(fields | {"parameters": asdict(INITIAL)} | changes))
    return path


def test_each_warning_is_explained_on_its_road_user_and_unlike_a_gaze_elsewhere(bags, tmp_path):
    lines = explained(bags("distracted"), tmp_path)
    assert [line["warning"]["level"] for line in lines] == ["advisory", "alert"]
    for line in lines:
        heat, (x1, y1, x2, y2) = np.load(line["map"]), car_box(line["time_s"])
        row, column = np.unravel_index(heat.argmax(), heat.shape)
        assert x1 <= column <= x2
        assert y1 <= row <= y2
        assert (line["objects"], line["road_user"]) == (1, line["warning"]["id"])
        assert abs(line["pcc"]) < 0.05
        assert cv2.imread(line["picture"]).shape == (360, 2 * 640 + 4, 3)


def test_a_gaze_on_the_warned_car_is_like_its_explanation_more_than_that_of_all(bags, tmp_path):
    bag = bags("attentive")
    one = explained(bag, tmp_path)[-1]
    with pytest.raises(GazeFusionError, match=r"already holds .* add --force"):
        explained(bag, tmp_path, "--all-objects")
    every = explained(bag, tmp_path, "--all-objects", "--force")[-1]
    assert every["objects"] > 1
    assert one["pcc"] > max(every["pcc"], 0.6)


def test_moments_by_time_without_gaze_have_no_plausibility(bags, tmp_path):
    lines = explained(bags(None), tmp_path, "--at", 0.7, "--every", 2, "--method", "grad-cam")
    assert [line["time_s"] for line in lines] == [0, 0.7, 2]
    assert {(line["pcc"], line["rmse"], line["gaze_s"]) for line in lines} == {(None, None, 0)}


def test_a_road_user_that_is_not_in_the_frame_has_an_empty_map(bags, tmp_path):
    options = "--at", 1, "--object", 99, "--faithfulness"
    result = run("explain", bags("attentive"), "--out", tmp_path, *options)
    (line,) = json_lines(result.stdout)
    assert "99 is detected in none of these moments" in result.stderr
    assert (line["objects"], line["pcc"], line["insertion_auc"]) == (0, None, None)
    assert not np.load(line["map"]).any()


def test_a_drive_without_warnings_says_so(bags, tmp_path):
    result = run("explain", bags("attentive", ticks=40), "--out", tmp_path / "out")
    assert "has no warnings, so nothing is written" in result.stderr
    assert not result.stdout
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--at", "60"], "ends 0.7 s after its first frame"),
        (["--at", "nan"], "--at takes"),
        (["--every", "0"], "--every takes"),
        (["--object", "1", "--all-objects"], "either --object or"),
        (["a.png"], "either images, or one bag"),
        (["--method", "grad-cam", "--parameters", "a.json"], "grad-cam has no parameters"),
    ],
)
def test_impossible_choices_are_refused(bags, tmp_path, options, message):
    with pytest.raises(GazeFusionError, match=message):
        explained(bags(None, ticks=40), tmp_path, *options)


@pytest.mark.parametrize(
    "command",
    [["explain"], ["train", "explanation"], ["replay", "--report", "--explain", "hag-xai"]],
)
def test_a_bag_without_images_and_missing_torch_are_refused(command, tmp_path, monkeypatch):
    bag, out = build.write_bag(tmp_path / "bag", build.approach()), tmp_path / "out.json"
    with pytest.raises(GazeFusionError, match="no camera images"):
        run(*command, bag, "--out", out)
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    with pytest.raises(GazeFusionError, match="torch is not installed"):
        run(*command, bag, "--out", out)
    assert not out.exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 2}, "from a later release"),
        ({"format_version": "1"}, "format_version: Input should be 1"),
        ({"model": "other", "model_sha256": "0" * 64}, "trained for other .* detector is demo"),
        ({"parameters": {"map_variance": 1}}, "missing or unknown: activation_negative_slope"),
        ({"parameters": asdict(INITIAL) | {"map_variance": 0}}, "map_variance must be above 0"),
        ({"parameters": asdict(INITIAL) | {"map_variance": float("nan")}}, "map_variance"),
        (None, "Invalid JSON"),
    ],
)
def test_a_damaged_or_foreign_parameter_file_is_refused(bags, tmp_path, changes, message):
    file = parameter_file(tmp_path / "hag.json", **changes or {})
    if changes is None:
        file.write_bytes(file.read_bytes()[:50])
    with pytest.raises(GazeFusionError, match=message):
        explained(bags(None, ticks=10), tmp_path, "--parameters", file)


@pytest.mark.parametrize(
    ("pcc", "rmse", "said"),
    [(0.3, 0.2, "no better than"), (0.3, 0.1, "0.300, against 0.320"), (0.4, 0.1, None)],
)
def test_parameters_that_did_worse_on_held_out_moments_say_so(tmp_path, pcc, rmse, said):
    rows = [
        {"method": "hag-xai, trained", "pcc": pcc, "rmse": rmse},
        {"method": "hag-xai, initial", "pcc": 0.32, "rmse": 0.16},
    ]
    file, notes = parameter_file(tmp_path / "hag.json", held_out=rows), []
    parameters_for(file, Method.HAG_XAI, load_model("demo"), notes.append)
    assert [said in note for note in notes] == ([True] if said else [])


def test_detected_objects_that_the_slopes_blank_out_are_counted(bags, images, tmp_path):
    flat = asdict(INITIAL) | {"gradient_positive_slope": 0}
    file = parameter_file(tmp_path / "hag.json", parameters=flat)
    cv2.imwrite(str(image := tmp_path / "street.png"), images[0])
    for source, options in ((image, ()), (bags(None, ticks=10), ("--at", 0))):
        (usual,) = explained(source, tmp_path / "usual", *options)
        (blank,) = explained(source, tmp_path / "blank", *options, "--parameters", file)
        assert usual["blank_objects"] == 0 < blank["objects"] == blank["blank_objects"]


def test_trained_parameters_fit_the_gaze_better_and_serve_bags_and_images(
    bags, images, tmp_path, monkeypatch
):
    monkeypatch.setattr(training, "_MOST_PASSES", 8)
    drives, file = [bags("attentive") for _ in range(5)], tmp_path / "hag.json"
    printed = run("train", "explanation", *drives, drives[0], "--out", file, "--every", 2).stdout
    assert "10 moments, held out by drive" in printed
    scores = {row["method"]: row["pcc"] for row in json.loads(file.read_text())["held_out"]}
    assert len(scores) == 6
    assert scores["hag-xai, trained"] > scores["hag-xai, initial"] + 0.02

    cv2.imwrite(str(image := tmp_path / "street.png"), images[20])
    for source, options in ((image, ()), (drives[0], ("--at", 2))):
        initial = run("explain", source, "--out", tmp_path / "initial", *options)
        trained = run("explain", source, "--out", tmp_path / "new", *options, "--parameters", file)
        assert "not trained" in initial.stderr
        assert "not trained" not in trained.stderr
        maps = [np.load(json.loads(each.stdout)["map"]) for each in (initial, trained)]
        assert np.abs(maps[0] - maps[1]).max() > 0.1


@pytest.mark.parametrize("driver", [None, "attentive"])
def test_training_needs_gaze_and_moments_that_lie_apart(bags, tmp_path, driver):
    with pytest.raises(GazeFusionError, match="too few, or too close together"):
        run("train", "explanation", bags(driver), "--out", tmp_path / "hag.json", "--every", 0.3)


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_the_report_shows_what_explain_finds_and_changes_no_result(bags, tmp_path):
    bag, plain, out = bags("attentive"), tmp_path / "plain", tmp_path / "out"
    file = parameter_file(tmp_path / "hag.json", parameters=asdict(INITIAL) | {"map_variance": 1})
    run("replay", bag, "--out", plain, "--report")
    run("replay", bag, "--out", out, "--report", "--explain", "hag-xai", "--parameters", file)
    assert (out / "frames.jsonl").read_bytes() == (plain / "frames.jsonl").read_bytes()
    assert '<figure class="explained' not in (plain / "report.html").read_text()
    alert = explained(bag, tmp_path / "maps", "--parameters", file)[-1]
    with chromium() as browser, opened(browser, out / "report.html") as page:
        figure = page.locator(".event.alert .explained")
        assert "hag-xai, trained" in figure.inner_text()
        assert f"(PCC) {alert['pcc']:.2f}" in figure.inner_text()
        left, right = (image.bounding_box() for image in figure.locator("img").all())
        assert left["y"] == right["y"]
        figure.locator("button").last.click()
        assert page.locator("#enlarged img").get_attribute("alt") == "Where the driver looked"


def test_a_plain_report_loads_no_torch(bags, tmp_path):
    code = "import sys; from gaze_fusion_ros.cli.commands import app; app(standalone_mode=False); "
    code += "sys.exit('torch' in sys.modules)"
    arguments = "replay", bags(None, ticks=10), "--out", tmp_path, "--report", *DEMO
    subprocess.run([sys.executable, "-c", code, *arguments], check=True)
    assert (tmp_path / "report.html").exists()
