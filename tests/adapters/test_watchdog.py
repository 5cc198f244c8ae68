import threading
import time
from contextlib import nullcontext

import pytest

from gaze_fusion_ros.adapters.fleet import watchdog
from gaze_fusion_ros.adapters.fleet.replay import replay_fleet
from gaze_fusion_ros.adapters.fleet.watchdog import Heartbeat, Watch, Watchdog
from gaze_fusion_ros.adapters.replay import Output
from tests.adapters.test_fleet import short_bag


def hangs_or_crawls(bag, _settings):
    def write(_frame, _result):
        threading.Event().wait(None if bag.name == "hangs" else 0.1)

    return [Output("slow", lambda _: nullcontext(write), shows_images=False)]


def test_a_hung_drive_is_stopped_and_one_that_takes_longer_than_the_limit_is_not(tmp_path, capfd):
    short_bag(tmp_path / "drives/hangs")
    short_bag(tmp_path / "drives/crawls", frames=40)
    fleet = replay_fleet(
        tmp_path / "drives", tmp_path / "out", jobs=2, time_limit_s=3, outputs_for=hangs_or_crawls
    )
    crawls, hangs = fleet.rows.values()
    assert crawls.state == "replayed"
    assert "no progress for 3 s" in hangs.failure
    assert "Traceback" not in capfd.readouterr().err  # The worker that is left is stopped idle.


@pytest.mark.parametrize(
    ("work", "is_hung"), [("nothing", True), ("reading", False), ("an engine", False)]
)
def test_long_work_before_the_first_frame_is_no_hang(tmp_path, monkeypatch, work, is_hung):
    monkeypatch.setattr(watchdog, "POLL_S", 0.01)
    (video := tmp_path / "video").write_bytes(bytes(2**21))
    watch, verdicts = Watch(tmp_path / "sign", limit_s=0.15), []
    dog = Watchdog(watch)
    with Heartbeat(may_build_engine=work == "an engine").written_to(watch):
        for _ in range(40):
            time.sleep(0.01)
            if work == "reading":
                video.read_bytes()
            verdicts.append(dog.is_hung())
    assert any(verdicts) == is_hung


def test_the_time_for_which_the_command_was_suspended_does_not_count(tmp_path, monkeypatch):
    (tmp_path / "sign").write_text("12 3")
    dog = Watchdog(Watch(tmp_path / "sign", limit_s=600))
    dog.is_hung()
    later_s = time.monotonic() + 3600
    monkeypatch.setattr(time, "monotonic", lambda: later_s)
    assert not dog.is_hung()
