import csv
from urllib.parse import unquote

import pytest

from benchmarks.fixtures.browser import CHROMIUM, chromium, opened
from gaze_fusion_ros.adapters.fleet import schedule
from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.experiment.comparison import Group
from gaze_fusion_ros.experiment.run import run_study
from gaze_fusion_ros.experiment.tables import TABLES
from tests.adapters.test_fleet import in_this_process
from tests.cli.test_replay import approach

ODD = "=<b>2</b>"
STUDY = f"""participant,condition,bag,age,region
p1,seen,seen,31,Ohio
p1,missed,missed,31,Ohio
{ODD},seen,seen,-4,
{ODD},missed,bad.mcap,-4,
"""


def rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def run(folder, tasks=",,early,0,2\n,,late,2,4.3\n", settings=None):
    (folder / "tasks.csv").write_text(f"participant,condition,task,start_s,end_s\n{tasks}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(schedule, "in_processes", in_this_process)
        return run_study(folder / "study.csv", folder / "out", settings)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    approach(folder / "seen", looks_at_it=True)
    approach(folder / "missed", looks_at_it=False)
    (folder / "bad.mcap").write_text("no bag at all")
    (folder / "study.csv").write_text(STUDY)
    assert run(folder).failed == 1
    return folder


def test_every_row_of_every_table_says_whose_it_is_and_text_stays_text(folder):
    run(folder)
    for name in TABLES:
        found = rows(folder / "out" / name)
        assert {(r["participant"], r["age"], r["study_region"]) for r in found} == {
            ("p1", "31", "Ohio"),
            (f"'{ODD}", "-4", ""),
        }
        assert all(row["condition"] and row["task"] for row in found)
    drives = rows(folder / "out/drives.csv")
    assert [row["task"] for row in drives] == ["early", "late"] * 4
    assert [row["alerts"] for row in drives] == ["0", "1"] * 3 + ["", ""]
    assert "no MCAP" in drives[-1]["failure"]


def test_a_changed_task_table_replays_nothing_and_loses_no_row(folder):
    study = run(folder, ",,middle,3,60\n,,never,70,80\n")
    assert [drive.whole.row.state for drive in study.drives] == ["up to date"] * 3 + ["failed"]
    middle, never, *_ = rows(folder / "out/drives.csv")
    assert (middle["duration_s"], never["duration_s"]) == ("1.300", "")
    assert "the drive from 0.0 to 4.3 s" in middle["remarks"]
    assert [row["task"] for row in rows(folder / "out/road_users.csv")] == ["no task"] * 3
    assert {row["task"] for row in rows(folder / "out/glance_measures.csv")} == {"middle"}


def test_a_conflict_that_calls_for_no_warning_is_not_serious(folder, tmp_path):
    (tmp_path / "study.csv").write_text(f"participant,condition,bag,end_s\np,a,{folder}/seen,2.5\n")
    counts = []
    for limit_s in (4.0, 2.0):
        (drive,) = run(tmp_path, "", settings_from({"warnings.advisory_ttc_s": limit_s})).drives
        counts.append((drive.whole.row.conflicts, drive.whole.row.serious_conflicts))
    assert counts == [(1, 1), (1, 0)]


def test_another_threshold_for_long_glances_replays_nothing(folder):
    counts = []
    for limit_s in (1, 30):
        first, *_ = run(folder, "", settings_from({"study.long_glance_s": limit_s})).drives
        assert first.whole.row.state == "up to date"
        counts.append(sum(area.long_glances for area in first.whole.measures.areas))
    assert counts == [1, 0]


def test_edited_areas_are_kept(folder):
    (folder / "out/areas.yaml").write_text("gaze: {regions: 'mirror: 30, 40, -5, 5'}")
    run(folder)
    assert "mirror" in (folder / "out/areas.yaml").read_text()
    assert (folder / "out/areas.png").exists()


def test_one_recording_serves_two_rows_and_its_times_stay_those_of_the_task_table(folder, tmp_path):
    bag = folder / "seen"
    table = f"participant,condition,bag,start_s,end_s\np,a,{bag},,2\np,b,{bag},2,\n"
    (tmp_path / "study.csv").write_text(table)
    run(tmp_path, ",a,early,0,1.9\n,b,late,2,4.3\n")
    drives = rows(tmp_path / "out/drives.csv")
    assert [(row["start_s"], row["end_s"]) for row in drives] == [
        ("0.000", "1.900"),
        ("2.000", "4.300"),
    ]
    assert min(float(row["gaze_coverage"]) for row in drives) > 0.9
    assert [row["task"] for row in rows(tmp_path / "out/road_users.csv")] == ["early", "late"]


def test_the_interval_is_students():
    group = Group("phone", {"a": 1, "b": 2, "c": 6})
    assert (group.mean, group.sd, group.margin) == pytest.approx(
        (3, 7**0.5, 4.303 * (7 / 3) ** 0.5), 1e-3
    )


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_the_page_shows_each_participant_and_leads_to_their_reports(folder):
    run(folder)
    with chromium() as browser, opened(browser, folder / "out/study.html", width=360) as page:
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert f"{ODD}, missed failed" in page.locator(".notice").first.inner_text()
        chart = page.locator("#task-1 .chart", has_text="Road users looked at")
        dots = {dot.text_content(): dot for dot in chart.locator("circle").all()}
        assert list(dots) == ["p1, seen: 100 %", "p1, missed: 0.00 %", f"{ODD}, seen: 100 %"]
        seen, missed, odd = (dot.bounding_box()["x"] for dot in dots.values())
        assert missed + 100 < seen == odd
        dots["p1, missed: 0.00 %"].click()
        assert page.locator("tbody:target a[href$=html]").all_inner_texts() == ["seen", "missed"]
        links = page.locator("a:not([href^='#'])").evaluate_all("a => a.map(e => e.pathname)")
    assert sum(link.endswith("report.html") for link in links) == 3
    assert all(folder.joinpath(unquote(link)).is_file() for link in links)


def test_a_blurred_study_is_not_written_beside_unblurred_reports(folder):
    with pytest.raises(GazeFusionError, match="unblurred pictures"):
        run(folder, settings=settings_from({"outputs.blur": True}))
    assert (folder / "out/drives.csv").exists()


def test_the_results_of_a_participant_who_has_withdrawn_are_pointed_out(folder):
    (folder / "fewer.csv").write_text("\n".join(STUDY.splitlines()[:3]))
    notes = []
    run_study(folder / "fewer.csv", folder / "out", report=notes.append)
    assert sum("belongs to no row" in note for note in notes) == 1


def test_a_damaged_video_is_called_a_video(tmp_path):
    (tmp_path / "a.mp4").write_text("no video")
    (tmp_path / "study.csv").write_text("participant,condition,video\np,c,a.mp4\n")
    assert run(tmp_path, "").drives[0].whole.row.failure.startswith("Cannot read the video: ")
