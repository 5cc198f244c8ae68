from decimal import Decimal

import numpy as np
import pytest

from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.experiment.design import read_design
from tests.adapters.test_fleet import touch
from tests.formats.eye_trackers.files import write_video
from tests.importing import ride


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **settings):
        (tmp_path / "study.csv").write_text(text, encoding)
        return read_design(tmp_path / "study.csv", settings_from(settings), tmp_path / "out")

    touch(tmp_path, "a.mp4", "gaze.csv", "one/a.mp4", *(f"card/{n}.mp4" for n in "abcdef"))
    return read


def test_a_german_spreadsheet_gives_files_times_settings_and_other_columns(read, tmp_path):
    (drive,) = read(
        "Fahrstudie\n\nParticipant;Condition;Video;Gaze;Start (s);End (s);offset_s;wall_clock;"
        "camera.height_m;Dioptres;Years driving;remarks\n"
        "Jörg;none;one\\a.mp4;gaze.csv;1,5;1:30;-0,25;nein;1,4;-1,75;007\n;;;;\n",
        "utf-16",
    )
    assert drive.label == ("Jörg", "none", "1")
    files = drive.files
    assert (files.road, files.gaze) == ((tmp_path / "one/a.mp4",), tmp_path / "gaze.csv")
    assert (files.start_s, files.end_s, files.offset_s, files.wall_clock) == (1.5, 90, -0.25, False)
    assert drive.settings.camera.height_m == 1.4
    assert drive.carried == {"dioptres": Decimal("-1.75"), "years_driving": "007", "remarks": None}


def test_a_cell_overrules_the_rows_config_and_that_the_commands_settings(read, tmp_path):
    (tmp_path / "van.yaml").write_text("vehicle: {width_m: 2.1, front_m: 4.5}")
    van, car = read(
        "participant,condition,video,config,vehicle.width_m\n1,van,a.mp4,van.yaml,2.2\n1,car,a.mp4",
        **{"vehicle.front_m": 3.0, "vehicle.rear_m": 0.5},
    )
    sizes = [(v.width_m, v.front_m, v.rear_m) for v in (van.settings.vehicle, car.settings.vehicle)]
    assert sizes == [(2.2, 4.5, 0.5), (1.82, 3.0, 0.5)]


@pytest.mark.parametrize(
    ("cell", "names"),
    [(";".join(f"card/{n}.mp4" for n in "bacdef"), "bacdef"), ("one", "a"), ("card/c*", "c")],
)
def test_a_cell_may_hold_a_list_a_folder_or_a_pattern(read, cell, names):
    (drive,) = read(f"participant,condition,video\np,c,{cell}\n")
    assert [path.stem for path in drive.files.road] == list(names)


def test_a_name_typed_on_a_mac_is_the_same_participant(read):
    one, other = read("participant,condition,video\nJ\u00f6rg,a,a.mp4\nJo\u0308rg,b,a.mp4\n")
    assert one.label.participant == other.label.participant


def test_a_name_is_spelt_as_where_it_first_occurs(read):
    drives = read("participant,condition,video\n01,Phone,a.mp4\n1,None,a.mp4\n2,phone ,a.mp4\n")
    assert [drive.label[:2] for drive in drives] == [
        ("01", "Phone"),
        ("01", "none"),
        ("2", "Phone"),
    ]


@pytest.mark.parametrize(
    ("title", "meant"),
    [
        *(("gaez", "gaze"), ("gaze_file", "gaze"), ("start", "start_s"), ("ofset_s", "offset_s")),
        *(("end_ms", "end_s"), ("video2", "video"), ("fov", "camera.fov_deg")),
        *(("camera.hieght_m", "camera.height_m"), ("camrea.height_m", "camera.height_m")),
    ],
)
def test_a_misspelt_column_is_refused(read, title, meant):
    with pytest.raises(GazeFusionError, match=f"line 1 .*'{title}'.* {meant}"):
        read(f"participant,condition,video,{title}\np,c,a.mp4,1\n")


def test_usual_columns_of_a_study_are_not_taken_for_slips(read):
    titles = "age sex gender group order road road_condition participant_age driving.years date"
    (drive,) = read(f"participant,condition,video,{titles.replace(' ', ',')}\np,c,a.mp4\n")
    assert len(drive.carried) == 10


def test_every_fault_is_told_at_once_with_its_line(read):
    with pytest.raises(GazeFusionError) as error:
        read(
            "participant,condition,video,start_s,end_s,vehicle.width_m,offset_s\n"
            "p1,c,absent.mp4\nP1,c,a.mp4\n,c,a.mp4\np2,c,a.mp4,5,2\np3,c,a.mp4,,,9\n"
            "p4,c,card\np5,c,a.mp4,,,,soon\np6,c\n"
        )
    told = {int(each.lower().split("line ")[1][0]): each for each in str(error.value).splitlines()}
    causes = "absent.mp4", "line 2", "participant is empty", "start_s and end_s", "vehicle.width_m"
    for line, cause in enumerate((*causes, "6 drives", "'soon'", "a video or a bag"), 2):
        assert cause in told[line]


def test_letters_that_cannot_be_read_are_refused(read):
    with pytest.raises(GazeFusionError, match="UTF-8"):
        read("participant,condition,video\nJörg,c,a.mp4\n", "cp1252")


def test_tracks_under_another_title_are_not_merely_copied(read):
    with pytest.raises(GazeFusionError, match=r"'GPS' .* Call it track"):
        read("participant,condition,video,GPS\np,c,a.mp4,p.gpx\n")


def test_a_folder_of_split_files_is_opened_again_only_once_it_has_changed(read, tmp_path):
    street = [frame[::2, ::2].copy() for frame in ride.street(np.arange(30) / 10)]
    (tmp_path / "split").mkdir()
    paths = [write_video(tmp_path / f"split/{n}.mp4", street[n : n + 15], 10) for n in (0, 15)]
    table = "participant,condition,video\np,c,split\n"
    first = read(table)
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr("av.open")
        assert read(table) == first
    assert first[0].files.road == tuple(paths)
    write_video(paths[1], street[:15], 10)
    with pytest.raises(GazeFusionError, match="2 drives"):
        read(table)
