import numpy as np
import pytest

from tests.cli.command import fails, json_lines, succeeds
from tests.formats.eye_trackers import files


def test_events_are_in_the_tables_own_seconds_whatever_its_labels_say(tmp_path):
    times_s = np.arange(10, 11.5, 0.002)
    azimuths = np.interp(times_s, [10.5, 10.54], [0, 10])
    azimuths[(times_s > 11) & (times_s < 11.2)] = np.nan
    rows = "".join(f"{t:.3f},{a:.3f},0,pursuit\n" for t, a in zip(times_s, azimuths, strict=True))
    (tmp_path / "gaze.csv").write_text(f"time_s,azimuth_deg,elevation_deg,label\n{rows}")

    events = json_lines(succeeds("events", tmp_path / "gaze.csv"))

    assert [e["kind"] for e in events] == ["fixation", "saccade", "fixation", "lost", "fixation"]
    assert [e["start_s"] for e in events] == pytest.approx([10, 10.5, 10.54, 11, 11.2], abs=0.03)
    assert events[0].keys() == {"kind", "start_s", "end_s"}


def test_a_trackers_folder_gives_events_on_its_clock(tmp_path):
    assert json_lines(succeeds("events", files.pupil_core(tmp_path)))[0]["start_s"] == -5


def test_what_is_no_recording_is_one_message(tmp_path):
    assert "holds none of gaze.pldata" in fails("events", tmp_path)
    assert "No such file" in fails("events", tmp_path / "absent.csv")
    assert "no tracker's recording" in fails("events", files.write_video(tmp_path / "scene.mp4"))
