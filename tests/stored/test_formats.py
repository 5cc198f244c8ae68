"""Every kind of file that commit 3690f80 stored still opens whole.

The samples are never written again. Where a format changes, migrate it when it is read.
"""

import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from mcap.reader import make_reader

from gaze_fusion_ros.adapters.fleet.recipe import Recipe
from gaze_fusion_ros.adapters.fleet.replay import replay_fleet
from gaze_fusion_ros.awareness.classifier import Parameters
from gaze_fusion_ros.awareness.phase_maps import PhaseMaps
from gaze_fusion_ros.detection.calibration_table import CalibrationTable
from gaze_fusion_ros.eye.calibration.model import Calibration
from gaze_fusion_ros.formats.bags.bag import Bag
from gaze_fusion_ros.formats.summary import Summary
from gaze_fusion_ros.research.explanation.outputs import ParameterFile
from tests.cli.command import gaze_fusion, json_lines
from tests.in_process import in_process
from tests.references.drives import values
from tests.stored.write_samples import PLACE

pytestmark = pytest.mark.usefixtures("stored")
RECORDINGS = "boxes.mcap", "pictures.mcap", "glasses.mcap"
BLOCKS = "detect detector/blocks/images/0.png --min-score 0.3 --set detector.device=cpu"


def run(command):
    return in_process(*command.split())


def read(path):
    return json.loads(Path(path).read_bytes())


def replayed(arguments):
    run(f"replay {arguments} --out new --force")
    return read("new/summary.json"), json_lines(Path("new/frames.jsonl").read_text())


def assert_holds(new, old):
    """Fields may have been added since, and none may be lost or changed."""
    new, old = dict(values(new)), dict(values(old))
    assert old
    assert {path: new.get(path, "absent") for path in old} == old


def messages_in(path):
    """Return each topic's count, by the MCAP library alone."""
    with (next(path.glob("*.mcap")) if path.is_dir() else path).open("rb") as file:
        summary = make_reader(file).get_summary()
    counts = summary.statistics.channel_message_counts
    return {summary.channels[number].topic: count for number, count in counts.items()}


def contents(folder):
    files = filter(Path.is_file, folder.rglob("*"))
    return {path.relative_to(folder): path.read_bytes() for path in files}


@pytest.mark.parametrize(
    ("pattern", "form"),
    [
        ("replay/summary.json", Summary),
        ("replay/attention.json", PhaseMaps),
        ("fleet/*/recipe.json", Recipe),
        ("pupils.json", Calibration),
        ("vendor.json", Calibration),
        ("awareness/model.json", Parameters),
        ("hag.json", ParameterFile),
        ("detector/mine.int8.json", CalibrationTable),
    ],
)
def test_a_json_file_is_read_with_every_value(pattern, form):
    (path,) = Path().glob(pattern)
    assert_holds(
        json.loads(form.model_validate_json(path.read_bytes()).model_dump_json()), read(path)
    )


@pytest.mark.parametrize("name", ["simulated/bag", "imported", "replay/results_bag", *RECORDINGS])
def test_every_message_of_a_bag_is_read(name):
    with Bag(Path(name)) as bag:
        counts = {topic: len(list(bag.messages(topic))) for topic, _ in bag.recorded()}
        assert not bag.losses
    assert counts == messages_in(Path(name))


@pytest.mark.parametrize(("bag", "count"), [("simulated/bag", 56), ("imported", 10)])
def test_a_simulated_or_imported_bag_replays_with_all_its_inputs(bag, count):
    summary, _ = replayed(bag)
    assert summary["status"] == {name: {"ok": count} for name in summary["status"]}
    assert (summary["skipped"], summary["losses"]) == ({}, [])


def test_a_simulated_drive_is_scored_against_its_truth():
    assert "fused" in run("evaluate simulated/bag --truth simulated/truth.csv").lower()


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_recording_replays_each_frame_with_its_settings_and_without_its_files(name):
    Path("vendor.json").unlink()
    with Bag(Path(name)) as bag:
        driven = list(bag.messages("/gaze_fusion/status"))
    summary, frames = replayed(name)
    stamps = [status.header.stamp for status in driven]
    assert [frame["stamp_ns"] for frame in frames] == [at.sec * 10**9 + at.nanosec for at in stamps]
    assert (summary["skipped"], summary["losses"], summary["backend"]) == ({}, [], None)
    assert frames[-1]["status"]["gaze"] == "ok"
    assert_holds(summary["settings"], {"vehicle": {"front_m": 5 if "boxes" in name else 3.65}})


def test_a_recording_gives_the_levels_of_warning_that_the_driver_got():
    with Bag(Path("boxes.mcap")) as bag:
        driven = [each.warnings for each in bag.messages("/gaze_fusion/warnings")]
    levels = {("advisory", "alert")[each.level - 1] for warnings in driven for each in warnings}
    _, frames = replayed("boxes.mcap")
    assert {each["level"] for frame in frames for each in frame["warnings"]} == levels
    assert len(levels) == 2


def test_a_replay_writes_every_field_column_and_topic_that_it_did():
    def fields(records):
        paths = (path for path, _ in values(records))
        return {tuple(key for key in path if isinstance(key, str)) for path in paths}

    def lost(new, old):
        """A null stands for whatever may be in its place."""
        return {was for was in fields(old) if all(now[: len(was)] != was for now in fields(new))}

    summary, frames = replayed("simulated/bag")
    assert not lost(summary, read("replay/summary.json"))
    assert not lost(frames, json_lines(Path("replay/frames.jsonl").read_text()))
    assert messages_in(Path("replay/results_bag")).keys() <= set(
        messages_in(Path("new/results_bag"))
    )
    replay_fleet("simulated", "new")
    for table in "replay/conflicts.csv", "replay/glances.csv", *Path("fleet").glob("*.csv"):
        old, new = (
            path.read_text("utf-8-sig").splitlines()[0].split(",")
            for path in (Path(table), Path("new", Path(table).name))
        )
        assert set(old) <= set(new)


def test_a_replay_folder_stands_for_its_bag_and_settings_in_a_training():
    summary = Path("replay/summary.json")
    summary.write_text(summary.read_text().replace(PLACE, str(Path.cwd())))
    frames = json_lines(Path("replay/frames.jsonl").read_text())[-12::2]
    rows = [
        [frame["stamp_ns"], *frame["objects"][0]["box"], number % 2, "p01", 1]
        for number, frame in enumerate(frames)
    ]
    lines = ["stamp_ns,x1,y1,x2,y2,aware,driver,pause", *(",".join(map(str, r)) for r in rows)]
    Path("answers.csv").write_text("\n".join(lines))
    run("train awareness replay --answers answers.csv --components 1 --out new")
    assert read("new/model.json")["trained_on"].startswith("6 answers")


def test_a_fleet_keeps_the_results_of_the_earlier_software_whole():
    # A bag's folder is named after the bag's path, which is another one here.
    replay_fleet("simulated", "named")
    name = next(Path("named").glob("*/recipe.json")).parent.name
    folder = next(Path("fleet").glob("*/recipe.json")).parent.rename(Path("fleet", name))
    before = contents(folder)
    assert not replay_fleet("simulated", "fleet").failed
    assert contents(Path("fleet/earlier", name, "1")) == before
    assert read(folder / "summary.json")["frames"] == 56


@pytest.mark.parametrize(
    "command", ["replay simulated/bag --out replay", "simulate cut-in --out simulated"]
)
def test_force_replaces_an_earlier_folder(command):
    folder = Path(command.split()[-1])
    before = contents(folder)
    run(f"{command} --force")
    assert contents(folder) != before


@pytest.mark.parametrize("name", ["settings.yaml", "car.yaml"])
def test_every_value_of_a_settings_file_is_taken(name):
    assert_holds(
        yaml.safe_load(run(f"settings --config {name}")), yaml.safe_load(Path(name).read_text())
    )


def test_an_awareness_model_is_used():
    def awareness(options):
        _, frames = replayed(f"simulated/bag --set awareness.gate=false {options}")
        return [track["awareness"] for frame in frames for track in frame["objects"]]

    own = awareness("--set awareness.model=awareness/model.json")
    assert None not in own
    assert own != awareness("")


def test_an_attention_generator_predicts_each_frame():
    model = "--set predicted_attention.model=attention.onnx"
    _, frames = replayed(f"pictures.mcap {model} --set detector.device=cpu")
    sums = [np.sum(frame["predicted_attention"]["map"]) for frame in frames]
    assert sums == pytest.approx([1] * 4, abs=0.02)


def test_trained_explanation_parameters_are_used():
    pytest.importorskip("torch")
    maps = []
    for out, options in ("own", "--parameters hag.json"), ("initial", ""):
        run(f"explain pictures.mcap --model demo --at 0.2 --out {out} {options}")
        maps += [np.load(path) for path in Path(out).glob("*.npy")]
    assert not np.allclose(*maps)


@pytest.mark.parametrize(("precision", "margin_px"), [("fp32", 0.1), ("int8", 2)])
def test_a_trained_detector_finds_what_it_found(precision, margin_px):
    one_view = "--set detector.focus=false"  # As the stored boxes were found.
    found = run(f"{BLOCKS} --model detector/mine --set detector.precision={precision} {one_view}")
    new, old = (
        {each["class"]: each["box"] for each in reversed(detections)}
        for detections in (json.loads(found)["detections"], read("detector/found.json"))
    )
    assert old
    assert new == {name: pytest.approx(box, abs=margin_px) for name, box in old.items()}


def test_an_exported_detector_finds_what_it_found():
    found = run("detect detector/blocks/images/0.png --model exported/detr --min-score 0.1")
    new, old = (
        dict(values(json.loads(found)["detections"])),
        dict(values(read("exported/found.json"))),
    )
    assert old
    assert new == pytest.approx(old, abs=0.11)


def test_a_stopped_training_goes_on_from_its_checkpoint():
    pytest.importorskip("torch")
    train = "train detector detector/blocks --from-scratch --model detector/start.cfg --batch 2"
    result = gaze_fusion(*f"{train} --steps 4 --out detector/stopped --resume".split())
    assert "from step 3 of 4" in result.stderr
    assert read("detector/stopped.training.json")["steps"] == 4
