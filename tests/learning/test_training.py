import csv
import json
import shutil

import cv2
import numpy as np
import pytest

from gaze_fusion_ros.adapters.replay import replay
from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.awareness.classifier import Classifier
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.learning.awareness.study import read_answers
from gaze_fusion_ros.learning.awareness.training import FILES, train
from tests.cli.command import fails, succeeds
from tests.learning.pauses import HEADER, write_drive

START_S = 0.345808896


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    bags = [folder / f"d{driver}" for driver in range(2)]
    rows = [row for n, bag in enumerate(bags) for row in write_drive(bag, n, START_S + 100 * n)]
    return bags, rows


def table(folder, rows, header=HEADER):
    (folder / "answers.csv").write_text("\n".join([header, *rows]) + "\n")
    return folder / "answers.csv"


def changed(row, **cells):
    return ",".join((dict(zip(HEADER.split(","), row.split(","), strict=True)) | cells).values())


def trained(folder, drives, rows, header=HEADER):
    return train(drives, table(folder, rows, header), folder / "out", components=5, force=True)


def test_the_command_gives_a_model_the_table_and_the_curves(study, tmp_path):
    bags, rows = study
    out = tmp_path / "out"
    command = "train", "awareness", *bags, "--answers", table(tmp_path, rows), "--out", out
    said = succeeds(*command)
    assert "Leave one pause out, 3 folds" in said
    assert "Leave one driver out, 2 folds" in said
    assert {path.name for path in out.iterdir()} == {*FILES, ".gaze-fusion-outputs"}
    model = Classifier.load(out / "model.json").parameters
    assert model.trained_on == "24 answers in answers.csv (drivers: 2, pauses: 3)"
    by_driver = json.loads((out / "validation.json").read_text())["leave_one_out"]["driver"]
    chance, rule, *_, full = by_driver["table"]
    assert (chance["accuracy"], rule["accuracy"]) == (0.5, 1.0)
    assert full["auc"] > 0.9
    assert (full["roc"][0], full["roc"][-1]) == ([0, 0], [1, 1])
    assert cv2.imread(str(out / "roc.png")).std() > 10

    before = (out / "model.json").read_bytes()
    assert "--force" in fails(*command)
    with pytest.raises(GazeFusionError, match="needs both kinds"):
        trained(tmp_path, bags, rows[:1])
    assert (out / "model.json").read_bytes() == before


def test_a_replay_folder_stands_for_its_bag_and_settings(study, tmp_path, monkeypatch):
    bags, rows = study
    shutil.copytree(bags[0], tmp_path / "bag")
    monkeypatch.chdir(tmp_path)
    replay("bag", "seeing")
    replay("bag", "blind", settings_from({"topics.gaze": "none"}))
    monkeypatch.chdir(tmp_path.parent)
    report = trained(tmp_path, [tmp_path / "seeing"], rows[:12])
    assert report == trained(tmp_path, bags[:1], rows[:12])
    assert report.leave_one_out["driver"].impossible_because == "there is only one"
    with pytest.raises(GazeFusionError, match="the gaze was absent"):
        trained(tmp_path, [tmp_path / "blind"], rows[:12])
    shutil.rmtree(tmp_path / "bag")
    with pytest.raises(GazeFusionError, match="no longer there"):
        trained(tmp_path, [tmp_path / "seeing"], rows[:12])


def test_every_answer_that_is_not_used_is_reported_with_its_line(tmp_path):
    rows = write_drive(tmp_path / "bag", 0, START_S, lost_from_s=7)
    stamp_ns = int(rows[0].split(",")[0])
    odd = {
        "repeats": rows[0],
        "overlaps the box": changed(rows[0], y1="1", y2="20"),
        "fits its road user better": changed(rows[0], y1="195"),
        "no drive has a frame": changed(rows[0], stamp_ns=str(stamp_ns + 60 * 10**9)),
        "seems rounded": changed(rows[0], stamp_ns=str(round(stamp_ns, -9))),
        "is empty": changed(rows[0], aware=""),
    }
    unused = trained(tmp_path, [tmp_path / "bag"], [*rows, *odd.values()]).unused
    assert unused.pop("the gaze was lost at the pause") == [10, 11, 12, 13]
    for line, (expected, (cause, lines)) in enumerate(zip(odd, unused.items(), strict=True), 14):
        assert expected in cause
        assert lines == [line]
    with (tmp_path / "out/matches.csv").open() as file:
        matches = list(csv.DictReader(file))
    assert [bool(match["id"]) for match in matches] == [True] * 8 + [False] * 10
    assert int(matches[0]["frame_stamp_ns"]) == stamp_ns


def test_drives_with_the_same_stamps_need_a_name(tmp_path):
    bags = [tmp_path / "p1.bags", tmp_path / "p10.bags"]
    rows = [write_drive(bag, n, START_S, pauses=1) for n, bag in enumerate(bags)]
    with pytest.raises(GazeFusionError, match="column called drive"):
        trained(tmp_path, bags, rows[0] + rows[1])
    with pytest.raises(GazeFusionError, match="differ in driver or pause"):
        trained(tmp_path, bags[:1], rows[0] + rows[1])
    named = [f"{row},{bag.stem}" for bag, own in zip(bags, rows, strict=True) for row in own]
    report = trained(tmp_path, bags, named, HEADER + ",drive")
    assert not report.unused
    assert report.leave_one_out["driver"].table[1].accuracy == 1


def test_contradicting_answers_are_refused(study, tmp_path):
    bags, rows = study
    both = [changed(rows[0], aware=word) for word in ("yes", "no")]
    with pytest.raises(GazeFusionError, match=r"lines 2 and 3 .* contradict"):
        trained(tmp_path, bags[:1], both)


def test_a_table_saved_by_a_spreadsheet_gives_the_same_model(study, tmp_path):
    bags, rows = study
    trained(tmp_path, bags, rows)
    lines = ["Stamp [ns];X1;Y1;X2;Y2;Aware;Driver;Pause;Notes"]
    for number, row in enumerate(reversed(rows)):
        stamp, *box, aware, driver, pause = row.split(",")
        stamp = f"{float(stamp):.14E}".replace(".", ",") if number % 2 else stamp[:15] + "0000"
        names = (driver.upper(), f"0{pause}") if number % 3 else (driver, pause)
        cells = stamp, *(f"{edge},0" for edge in box), ("No", "YES")[int(aware)], *names, "sûr"
        lines.append(";".join(cells))
    (tmp_path / "answers.csv").write_bytes("\r\n".join([*lines, ";;;;;;;;"]).encode("utf-8-sig"))
    train(bags, tmp_path / "answers.csv", tmp_path / "again", components=5)
    for name in ("model.json", "validation.json"):
        assert (tmp_path / "again" / name).read_bytes() == (tmp_path / "out" / name).read_bytes()


ROW = "1317042272345808896,10,20,30,40,yes,anna,1"


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (changed(ROW, stamp_ns="1.31704E+18"), "line 3 .* rounded by a spreadsheet"),
        (changed(ROW, stamp_ns=""), "Line 3 .* has no stamp_ns"),
        (changed(ROW, aware="maybe"), "line 3 .* 'maybe' under aware is no answer"),
        (changed(ROW, driver=""), "line 3 .* under driver is missing"),
        (changed(ROW, x2="5"), "line 3 .* is not beyond x1"),
        (changed(ROW, y2="inf"), "line 3 .* is not beyond y1"),
        (ROW[:30], "Line 3 .* cut off"),
    ],
)
def test_a_damaged_row_is_refused_with_its_line_and_cause(tmp_path, row, cause):
    with pytest.raises(GazeFusionError, match=cause):
        read_answers(table(tmp_path, [ROW, row]))


def test_stamps_may_be_in_seconds(tmp_path):
    path = table(tmp_path, [changed(ROW, stamp_ns="1317042272.346")], HEADER.replace("_ns", "_s"))
    (answer,) = read_answers(path)
    assert (answer.stamp_ns, answer.aware) == (1317042272346000000, True)
    assert np.array_equal(answer.box, [10, 20, 30, 40])
