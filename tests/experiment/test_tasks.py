from types import SimpleNamespace

import pytest

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.experiment.design import DriveLabel
from gaze_fusion_ros.experiment.tasks import WHOLE_DRIVE, read_tasks, windows_of
from gaze_fusion_ros.formats.summary import DriveMarker

KEYS = [DriveLabel(participant, condition, "1") for participant in "12" for condition in "ab"]


@pytest.fixture
def read(tmp_path):
    def read(rows, heading="participant,condition,task,start_s,end_s"):
        (tmp_path / "tasks.csv").write_text(f"{heading}\n{rows}")
        return read_tasks(tmp_path / "tasks.csv", [SimpleNamespace(key=key) for key in KEYS])

    return read


def markers(*names):
    return [DriveMarker(name=name, time_s=number) for number, name in enumerate(names)]


def spans(windows):
    return [(each.task, each.start_s, each.end_s) for each in windows]


def test_a_participants_own_row_overrules_the_conditions_and_that_everyones(read):
    rules = read(",,radio,1.0E+01,20\n,B,Radio,11,21\n02,,radio,0:12,0:22.5\n")
    assert [spans(windows_of(key, rules, [])) for key in KEYS] == [
        [("radio", *times)] for times in ((10, 20), (11, 21), (12, 22.5), (12, 22.5))
    ]


def test_a_task_that_is_done_twice_is_numbered_in_time(read):
    windows = windows_of(KEYS[0], read("radio,30,40\nradio,1,2", "task,start_s,end_s"), [])
    assert [(each.start_s, each.repetition) for each in windows] == [(1, 1), (30, 2)]


@pytest.mark.parametrize(
    "pair",
    [
        *(("radio.begin", "radio.end"), ("Radio start", "radio stop"), ("RadioStart", "RadioEnd")),
        *(("start radio", "end radio"), ("radio IntervalStart", "radio IntervalEnd")),
    ],
)
def test_a_trackers_events_make_windows(pair):
    events = markers("recording.begin", pair[0], "weekend", pair[1], "recording.end")
    assert spans(windows_of(KEYS[0], [], events)) == [("radio", 1, 3)]


def test_without_tasks_the_window_is_the_drive():
    assert windows_of(KEYS[0], [], markers("RecordingStart", "horn", "bend")) == [WHOLE_DRIVE]


def test_a_start_or_an_end_that_was_forgotten_is_told_and_not_guessed():
    events = markers("a.begin", "a.begin", "a.end", "a.end", "b.end")
    whole, *faulty = windows_of(KEYS[0], [], events)
    assert spans([whole]) == [("a", 1, 2)]
    assert [each.fault.partition(" s has")[0] for each in faulty] == [
        "Its start at 0.0",
        "Its end at 3.0",
        "Its end at 4.0",
    ]


def test_a_table_may_name_events(read):
    rules = read(",,call,Ring,hang up\n,,lap,line,line\n,,rest,hang up,9\n,,lost,ring,bye\n")
    *found, lost = windows_of(KEYS[0], rules, markers("ring", "hang_up", "line", "line"))
    assert spans(found) == [("call", 0, 1), ("rest", 1, 9), ("lap", 2, 3)]
    assert "no event 'bye'" in lost.fault


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        *(("3,,t,1,2", "3 has no drive"), (",,t,2,1", "not end after"), (",,t,1,", "is empty")),
        *((",,t,1,20 s", "is no number"), (",,ok,0,1", "repeats line 2")),
    ],
)
def test_a_faulty_row_is_refused_with_its_line(read, row, cause):
    with pytest.raises(GazeFusionError, match=f"line 3 .*{cause}"):
        read(f",,ok,0,1\n{row}\n")


def test_a_misspelt_participant_column_does_not_give_everyone_the_row(read):
    with pytest.raises(GazeFusionError, match="Write participant"):
        read("1,t,1,2", "particpant,task,start_s,end_s")


def test_participants_under_another_title_do_not_give_everyone_every_row(read):
    with pytest.raises(GazeFusionError, match="'Subject' seems to name participants"):
        read("1,t,1,2\n2,t,3,4", "Subject,task,start_s,end_s")
    assert read("raining,t,1,2", "remark,task,start_s,end_s")
