"""When the live overlay is drawn. The bench's pictures are their frames' stamps."""

import threading

from benchmarks.fixtures import bag_builder as build
from gaze_fusion_ros.formats.ros.outputs import WARNINGS
from gaze_fusion_ros.live.publishers import OVERLAY
from tests.live.bench import drive, until, working

LAST_NS = build.stamp_ns(4.3)


def test_nothing_is_drawn_while_nobody_subscribes():
    drawn = []
    with working({}) as (worker, wire):
        wire.draw = lambda *what: drawn.append(what)
        drive(worker, wire, build.approach())
    assert not drawn


def test_a_stuck_drawing_holds_up_no_warning_and_is_followed_by_the_newest_frame():
    may_go_on = threading.Event()
    with working({}) as (worker, wire):
        wire.heard.add(OVERLAY)
        wire.draw = lambda _frame, result, _name: may_go_on.wait(60) and result.stamp_ns
        drive(worker, wire, build.approach())
        assert len(wire.sent[WARNINGS]) == 44
        assert not wire.sent[OVERLAY]
        may_go_on.set()
        until(lambda: LAST_NS in wire.sent[OVERLAY])
    assert len(wire.sent[OVERLAY]) <= 3
    assert "overlay" not in [thread.name for thread in threading.enumerate()]


def test_a_drawing_that_fails_is_reported_once_and_costs_only_its_picture(capsys):
    with working({}) as (worker, wire):
        wire.heard.add(OVERLAY)
        failures = []

        def draw(_frame, result, _name):
            if result.stamp_ns < LAST_NS:
                failures.append(result)
                raise ValueError("a bug")
            return result.stamp_ns

        wire.draw = draw
        drive(worker, wire, build.approach())
        until(lambda: wire.sent[OVERLAY])
    assert len(wire.sent[WARNINGS]) == 44
    assert capsys.readouterr().err.count("ValueError: a bug") == bool(failures)
