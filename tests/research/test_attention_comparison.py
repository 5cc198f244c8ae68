"""People's attention beside models': the equations, the ANOVA and the command."""

import csv
import json
import shutil
from itertools import product

import cv2
import numpy as np
import pytest
from scipy import stats

from gaze_fusion_ros.adapters.fleet.recipe import folder_for
from gaze_fusion_ros.awareness.phase_maps import PHASES, PhaseMaps
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.experiment.tables import DRIVES
from gaze_fusion_ros.research.attention.anova import repeated_measures
from gaze_fusion_ros.research.attention.comparison import compare
from gaze_fusion_ros.research.attention.correlation import correlation, significance
from gaze_fusion_ros.research.attention.map_sets import Scene, Viewers, read_algorithmic, read_human
from gaze_fusion_ros.research.attention.stills import read_fixations, stills_of
from tests.attention_stills import peak, write_stills
from tests.cli.command import succeeds

pingouin = pytest.importorskip("pingouin")
MAPS = np.random.default_rng(0).random((4, 36, 64))
A, B, C = map(Scene, "abc")


def test_the_correlation_and_its_significance_are_pearsons():
    r = correlation(MAPS[0], MAPS[1])
    expected = stats.pearsonr(MAPS[0].ravel(), MAPS[1].ravel())
    assert (r, significance(r, MAPS[0].size)) == pytest.approx(tuple(expected))


def test_opposite_patterns_count_alike_and_peoples_empty_maps_are_left_out():
    human = {Viewers("all", "all"): {A: MAPS[0], B: MAPS[1], C: 0 * MAPS[2]}}
    model = {A: MAPS[0], B: 1 - MAPS[1], C: MAPS[2]}
    (pair,) = compare(human, {"model": model}, print).with_models
    assert (pair.images, pair.mean_r, pair.mean_absolute_r) == pytest.approx((2, 0, 1))


def test_a_phase_that_one_group_lacks_is_named_and_the_rest_is_still_compared():
    sets = [Viewers("experts", "scanning"), Viewers("experts", "all"), Viewers("novices", "all")]
    maps, notes = dict(zip((A, B, C), MAPS, strict=False)), []
    found = compare(dict.fromkeys(sets, maps), {"model": maps}, notes.append)
    assert [(pair.first, pair.second) for pair in found.between_people] == [("experts", "novices")]
    assert (len(found.with_models), found.effects) == (3, [])
    assert "0, are of novices, scanning with model" in notes[0]


def test_three_factors_agree_with_pingouins_two_and_with_a_paired_test():
    import pandas as pd

    random = np.random.default_rng(1)
    values = random.normal(size=(12, 2, 2, 4)) * [1, 1, 2, 4] + random.normal(size=(2, 2, 4))
    ours = {each.source: each for each in repeated_measures(values, "abc")}
    assert len(ours) == 7

    def two_way(cells):
        columns = pd.MultiIndex.from_product([range(2), range(4)], names=["b", "c"])
        long = pd.DataFrame(cells.reshape(12, -1), columns=columns).melt(ignore_index=False)
        table = pingouin.rm_anova(long.reset_index(), "value", ["b", "c"], "index", effsize="np2")
        return table.rename(columns=lambda name: name.replace("-", "_"))

    # A factor of two levels interacts with the others as its difference varies with them.
    mean, difference = values.mean(axis=1), values[:, 0] - values[:, 1]
    for cells, prefix in ((mean, ""), (difference, "a x ")):
        for row in two_way(cells).itertuples():
            effect = ours[prefix + row.Source.replace("*", "x")]
            found = effect.f, effect.epsilon, effect.p, effect.partial_eta_squared
            assert found == pytest.approx((row.F, row.eps, row.p_GG_corr, row.np2))
    assert ours["c"].epsilon < 0.9
    assert ours["a"].p == pytest.approx(stats.ttest_rel(*values.mean(axis=(2, 3)).T).pvalue)


def write_replay(folder, examined=(120, 60), predicted=None):
    """Unless told otherwise, the prediction is just where this driver examined."""
    cells = {"scanning": [(40, 20, 1.0)], "examining": [(*examined, 3.0)], "re-evaluating": []}
    maps = PhaseMaps(image_size=(640, 360), grid_size=(160, 90), sigma_px=20, cells=cells)
    if predicted is None:
        predicted = [cv2.resize(maps.heat("examining"), (64, 36))]
    folder.mkdir(parents=True)
    (folder / "attention.json").write_text(maps.model_dump_json())
    lines = [{"predicted_attention": {"map": each.tolist()}} for each in predicted]
    (folder / "frames.jsonl").write_text("\n".join(map(json.dumps, lines)))


def compared(human, models):
    return compare(read_human(human, print), read_algorithmic(models), print)


def test_replays_give_their_phases_and_their_mean_prediction(tmp_path):
    write_replay(folder := tmp_path / "town", predicted=MAPS[:2])
    human, town = read_human([f"experts={tmp_path}"], print), Scene("town", "town")
    assert [viewers.phase for viewers in human] == [*PHASES, "all"]
    assert peak(human["experts", "scanning"][town]) == pytest.approx((0.25, 0.22), abs=0.02)
    assert peak(human["experts", "all"][town]) == pytest.approx((0.75, 0.67), abs=0.02)
    for phase in ("Examining", "all"):
        assert list(read_human([f"us/{phase}={folder}"], print)) == [("us", phase.lower())]
    predicted = read_algorithmic([str(folder)])["predicted"][town]
    assert correlation(predicted, MAPS[0] + MAPS[1]) == pytest.approx(1)


def test_two_fleets_are_paired_by_their_bags_names(tmp_path):
    for group, examined in (("experts", (120, 60)), ("novices", (60, 60))):
        write_replay(folder_for("town/bag", group.encode(), tmp_path / group), examined)
    human = [f"{group}/examining={tmp_path / group}" for group in ("experts", "novices")]
    found = compared(human, [str(tmp_path / "experts")])
    assert [list(each) for each in found.correlations.values()] == [["town_bag"]] * 2
    assert [pair.mean_r for pair in found.with_models] == pytest.approx([1, 0], abs=0.03)


def test_a_study_is_repeated_over_participants_and_each_drive_has_its_own_prediction(tmp_path):
    rows = ["participant,condition,trial,task,folder", "p4,phone,1,failed,"]
    for number, label in enumerate(product(("p1", "p2", "p3"), ("baseline", "phone"), "12")):
        write_replay(tmp_path / f"{number}", (20 + 10 * number, 30 + 30 * (label[1] == "phone")))
        rows += [",".join([*label, task, f"{number}"]) for task in ("call", "motorway")]
    (tmp_path / DRIVES).write_text("\n".join(rows))
    found = compared([f"/examining={tmp_path}"], [str(tmp_path)])
    assert [viewers.group for viewers, _ in found.correlations] == ["baseline", "phone"]
    for by_participant in found.correlations.values():
        assert by_participant == pytest.approx({"p1": 1, "p2": 1, "p3": 1}, abs=0.01)
    assert [(pair.images, pair.mean_r < 0.1) for pair in found.between_people] == [(3, True)]


def test_maps_of_any_size_and_depth_keep_their_pattern_and_gain_none(tmp_path):
    np.save(tmp_path / "a.npy", np.full((375, 1242), 0.3))
    cv2.imwrite(str(tmp_path / "b.png"), counts := np.uint16(MAPS[0] * 4))
    np.save(tmp_path / "c.npy", np.tile(np.arange(4.0), (4, 1)))
    maps = read_algorithmic([f"model={tmp_path}"])["model"]
    assert correlation(maps[A], MAPS[0]) == 0
    np.testing.assert_array_equal(maps[B], counts)
    assert np.diff(maps[C]).max() < 0.1  # A coarse map is interpolated, and gets no steps.


def test_two_stills_of_one_name_are_not_taken_for_one(tmp_path):
    write_stills(tmp_path, 1)
    shutil.copytree(tmp_path / "images", tmp_path / "night")
    (tmp_path / "fixations.csv").write_text("image,x,y\n0.jpg,5,5\nnight/0.jpg,9,9")
    with pytest.raises(GazeFusionError, match="Rename one"):
        read_human([str(tmp_path)], print)


@pytest.mark.parametrize(
    ("write", "words"),
    [
        (lambda _: None, "holds no maps"),
        (lambda to: np.save(to / "a.npy", np.array([{}])), "no array of numbers"),
        (lambda to: (to / "a.npy").write_bytes(b""), "is damaged"),
        (lambda to: np.save(to / "a.npy", np.full((2, 2), np.nan)), "finite numbers"),
        (lambda to: cv2.imwrite(str(to / "a.png"), np.uint8([[[0, 0, 9]]])), "is in colour"),
        (lambda to: np.save(to / "other.npy", MAPS[0]), "no name in common"),
    ],
)
def test_what_is_no_map_of_these_images_is_refused(tmp_path, write, words):
    write(tmp_path)
    with pytest.raises(GazeFusionError, match=words):
        compare({Viewers("all", "all"): {A: MAPS[0]}}, read_algorithmic([str(tmp_path)]), print)


def test_the_command_takes_fixations_grey_maps_and_explanations(tmp_path):
    stills, out = write_stills(tmp_path / "stills", 5), tmp_path / "out"
    for name in ("maps", "why"):
        (tmp_path / name).mkdir()
    for still in stills_of(read_fixations(stills / "fixations.csv", print), "drivers"):
        name, heat = still.picture.stem, still.heat()
        cv2.imwrite(str(tmp_path / f"maps/{name}.png"), np.uint8(heat / heat.max() * 255))
        np.save(tmp_path / f"why/{name}.grad-cam++.npy", MAPS[0])
        (tmp_path / f"why/{name}.grad-cam++.png").write_text("only its illustration")
    models = f"--algorithm=@$\\x$={tmp_path}/maps", f"--algorithm={tmp_path}/why"
    assert "group x model: F(1.00, 4.00)" in succeeds(
        "compare", "--human", stills, *models, "--out", out
    )
    with (out / "pairs.csv").open() as file:
        means = {
            (row["first"], row["second"]): float(row["mean_r"]) for row in csv.DictReader(file)
        }
    assert means.pop(("drivers", "'@$\\x$")) > 0.99
    assert ("tourists", "grad-cam++") in means
    assert max(map(abs, means.values())) < 0.1
    assert len((out / "correlations.csv").read_text().splitlines()) == 1 + 2 * 2 * 5
    assert cv2.imread(str(out / "correlations.png")).std() > 0
