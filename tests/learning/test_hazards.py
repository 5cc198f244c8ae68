import json
import math

import numpy as np
import pytest

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.scene import Body, Scene, car_ahead, seconds
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.learning.tracker import hazard_training
from gaze_fusion_ros.learning.tracker.clips import Clip, Outcome
from gaze_fusion_ros.learning.tracker.hazard_training import (
    FREE,
    fit_hazards,
    left_out,
    train_hazards,
)
from gaze_fusion_ros.learning.tracker.search_space import SearchSpace
from gaze_fusion_ros.parameters import StageParameters
from tests.in_process import in_process

BUNDLED = StageParameters.model_validate({})
CRASH = Scene(Body(speed=10), (car_ahead(52),), duration=5)
HEADER = "clip,frame,x1,y1,x2,y2\n"


def clip_of(scene, *, is_crash, parameters=BUNDLED):
    party = {10 * t: scene.box(0, t) for t in range(6)} if is_crash else None
    return Clip.of(scene.stream(), Settings(), parameters, party)


@pytest.fixture(scope="module")
def bags(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bags")
    quiet = [entry for entry in build.approach() if entry[0] != "/gaze"][:40]
    return [
        build.write_bag(folder / name, entries)
        for name, entries in (("Crash", build.approach()), ("quiet", quiet))
    ]


def test_a_clip_is_warned_of_as_in_a_replay():
    results = CRASH.run()
    first_s, alert_s = (
        next(5 - seconds(r) for r in results if any(w.level in levels for w in r.warnings))
        for levels in (("advisory", "alert"), ("alert",))
    )
    assert first_s > alert_s
    outcome = clip_of(CRASH, is_crash=True).outcome(BUNDLED.hazards)
    assert outcome == pytest.approx((first_s, alert_s, 0))
    assert clip_of(CRASH, is_crash=False).outcome(BUNDLED.hazards).nuisances == 1


@pytest.mark.parametrize("is_simulated", [True, False])
def test_no_number_of_nuisances_buys_a_later_warning(is_simulated):
    """The user calls a real conflict quiet, and the fit may all but switch the warnings off."""
    slow = {"longest_delay_share": 1, "alert_delay_s": 1, "advisory_delay_s": 1}
    start = StageParameters.model_validate({"hazards": slow})
    space = SearchSpace(start, "hazards", {"alert_delay_s": 50, "advisory_delay_s": 50}, (), 16)
    nuisance = clip_of(CRASH.but(duration=3), is_crash=False)
    crash = clip_of(CRASH, is_crash=True)
    unwarned = Clip(Settings(), crash.moments[:1], [set()])

    def fit(crashes, simulated):
        return fit_hazards([*[nuisance] * 8, *crashes], simulated, space, "")

    assert not fit([], [unwarned]).fitted[0].nuisances
    guarded = fit([], [crash]) if is_simulated else fit([crash], [unwarned])
    before, after = (crash.outcome(each.hazards) for each in (start, guarded.parameters))
    assert after.lead_s >= (before.lead_s - 0.1 if is_simulated else 1)


def test_a_fit_mends_thresholds_that_are_too_low():
    passing = Scene(Body(speed=10), (car_ahead(40, y=2.3),))
    low = {"conflict_probability": 0.03, "advisory_probabilities": [0.03, 0.03]}
    start = StageParameters.model_validate({"hazards": low})
    space = SearchSpace(start, "hazards", {"advisory_probabilities": 20}, (), 8)
    clips = [clip_of(passing.but(seed=seed), is_crash=False) for seed in range(3)]
    fit = fit_hazards(clips, [clip_of(CRASH, is_crash=True)], space, "")
    assert sum(o.nuisances for o in fit.held_out) < sum(o.nuisances for o in fit.start)


def test_a_clip_left_out_has_no_say_in_its_own_parameters():
    def quiet(*nuisances):
        return [Outcome(math.nan, math.nan, count) for count in nuisances]

    assert [o.nuisances for o in left_out([quiet(5, 0), quiet(0, 1)], np.zeros(2))] == [5, 1]


def test_the_command_fits_to_a_table_from_a_spreadsheet(bags, tmp_path, monkeypatch):
    monkeypatch.setattr(hazard_training, "SCENARIOS", ["cyclist", "straight"])
    rows = [("crash", n, *map(round, build.box_at(55 - n, 0))) for n in (10, 25, 35, 43)]
    text = HEADER + "".join(",".join(map(str, row)) + "\r\n" for row in rows)
    (table := tmp_path / "crashes.csv").write_text(text.replace(",", ";"), "utf-8-sig")
    out, options = tmp_path / "fitted.json", ("--free", "yield_share", "--trials", 2)
    printed = in_process("train", "tracker", *bags, "--crashes", table, *options, "--out", out)
    assert "Warned 1 s ahead 1 1 1" in " ".join(printed.split())
    assert json.loads(out.read_text())["fitted_to"] == "Crash, quiet"


@pytest.mark.parametrize(
    ("rows", "remedy"),
    [
        ("other,5,0,0,9,9", "names none of the drives"),
        ("crash,1.5,0,0,9,9", "no frame's number"),
        ("crash,500,0,0,9,9", "but it has 44"),
        ("crash,5,0,0,9,9", "End it at the impact"),
        ("crash,5,50,50,9,9", "and not its size"),
        ("crash,5,0,0,9,9\ncrash,5,0,0,9,9", "only the road user that is hit"),
        ("crash,43,0.4,0.4,0.6,0.6", "No track matches"),
    ],
)
def test_a_bad_table_is_refused_with_the_remedy(bags, tmp_path, rows, remedy):
    (table := tmp_path / "crashes.csv").write_text(f"{HEADER}{rows}\n")
    with pytest.raises(GazeFusionError, match=remedy):
        train_hazards(bags, table, Settings(), 16)


def test_a_parameter_of_the_warnings_is_not_the_trackers():
    with pytest.raises(GazeFusionError, match="Add --warnings"):
        SearchSpace(BUNDLED, "tracking", {}, list(FREE), 16)
