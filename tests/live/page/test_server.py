"""The page's addresses, over a real socket."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.live.page import driver, page, server
from tests.live.bench import until
from tests.live.page.car import Car, driving, parked, result, warning

MARKER = json.dumps({"name": "lap 2"})


@pytest.fixture(scope="module")
def car():
    with driving() as started:
        yield started


def test_it_listens_on_loopback_only(car):
    assert car.page._server.socket.getsockname() == ("127.0.0.1", car.port)  # noqa: SLF001


def test_a_taken_port_is_named_and_a_closed_page_frees_its_own():
    with parked() as first:
        first.request("/")
        with pytest.raises(GazeFusionError, match=rf"port {first.port} \(.*in use.*page\.port"):
            Car({"page.port": first.port})
    with parked({"page.port": first.port}) as second:
        assert second.request("/")[0] == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.test", "Origin": "http://other.test"},
        {"Host": "localhost.other.test:80", "Origin": "http://localhost.other.test:80"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "same-site"},
        {"Sec_Fetch_Site": "cross-site"},
    ],
)
def test_a_request_from_another_site_is_refused(car, headers):
    for path, body in ("/operator.json", None), ("/overlay.jpg", None), ("/marker", MARKER):
        assert car.request(path, body, **headers)[0] == 403
    assert "lap 2" not in car.markers


def test_a_change_needs_an_origin_and_a_post(car):
    assert car.request("/mode", '{"mode": "shadow"}', Origin=None)[0] == 403
    assert car.request('/mode?{"mode":"shadow"}')[0] == 404
    assert car.settings.warnings.mode == "gaze-aware"


def test_a_tunnel_from_another_port_of_localhost_is_served(car):
    assert car.request("/", Host="localhost:9000")[0] == 200


@pytest.mark.parametrize("path", ["/", "/operator", "/overlay.jpg", "/../page.py"])
def test_no_answer_may_be_framed_embedded_or_shared(car, path):
    status, _, headers = car.request(path)
    assert status == (404 if ".." in path else 200)
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
    assert headers["Cross-Origin-Resource-Policy"] == "same-origin"
    assert "Access-Control-Allow-Origin" not in headers


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("/mode", '{"mode": "loud"}', 400, b"gaze-aware, gaze-blind, shadow"),
        ("/mode", "shadow", 400, b"The mode is one of"),
        ("/marker", '{"name": " "}', 400, b"1 to 200 characters"),
        ("/marker", '{"name": "two\\nlines"}', 400, b"one line"),
        ("/marker", '{"name": "\\ud800"}', 400, b"one line"),
        ("/marker", json.dumps({"name": "x" * 201}), 400, b"1 to 200 characters"),
        ("/marker", "x" * 3000, 413, b"at most 2048 bytes"),
    ],
    ids=range(7),
)
def test_a_bad_request_is_refused_with_the_reason(car, path, body, status, words):
    answer = car.request(path, body)
    assert (answer[0], words in answer[1]) == (status, True)


def test_a_command_that_the_node_did_not_take_in_time_is_never_carried_out(monkeypatch):
    monkeypatch.setattr(page, "_NODE_ANSWERS_S", 0)
    with parked() as car:
        assert car.request("/marker", MARKER)[0] == 503
        car.tick()
        assert car.markers == []


def test_nothing_is_drawn_unless_someone_looks_and_then_once_for_all():
    with parked() as car:
        car.tick()
        for path in "/", "/driver.json", "/operator.json":
            car.request(path)
        assert car.drawings == 0
        pictures = {car.request("/overlay.jpg")[1] for _ in range(3)}
        assert (car.drawings, len(pictures)) == (1, 1)


def test_a_new_hazard_ends_the_drivers_wait(monkeypatch):
    monkeypatch.setattr(driver, "_HEARTBEAT_S", 600)
    with parked({"live.timeout_s": 10}) as car, ThreadPoolExecutor() as browser:
        car.tick()
        waiting = browser.submit(car.request, f"/driver.json?{car.driver_state()['changes']}")
        car.result = result(warning("alert", "right", -30))
        car.tick()
        assert json.loads(waiting.result()[1])["hazards"] == [
            {"level": "alert", "bearing_deg": -45}
        ]


def test_a_picture_that_is_stuck_holds_up_neither_the_node_nor_the_driver(monkeypatch):
    has_begun, may_end = threading.Event(), threading.Event()
    draw = Car._draw  # noqa: SLF001
    monkeypatch.setattr(Car, "_draw", lambda *a: (has_begun.set(), may_end.wait(), draw(*a))[2])
    with parked({"live.timeout_s": 10}) as car, ThreadPoolExecutor() as browser:
        car.tick()
        picture = browser.submit(car.request, "/overlay.jpg")
        has_begun.wait()
        car.result = result(warning("alert", "right", -30))
        car.tick()
        shows = car.driver_state()["shows"]
        may_end.set()
        assert (shows, picture.result()[0]) == ("hazard", 200)


def test_connections_are_bounded_and_silent_ones_lose_their_places(monkeypatch):
    monkeypatch.setattr(server, "MOST_CONNECTIONS", 2)
    monkeypatch.setattr(server._Handler, "timeout", 600)  # noqa: SLF001

    def is_served():
        try:
            return car.request("/")[0] == 200
        except ConnectionError:
            return False

    with parked() as car, ExitStack() as silent:
        for _ in range(2):
            silent.enter_context(socket.create_connection(("127.0.0.1", car.port)))
        assert not is_served()
        silent.close()
        until(is_served)
        monkeypatch.setattr(server._Handler, "timeout", 0.01)  # noqa: SLF001
        with socket.create_connection(("127.0.0.1", car.port), timeout=30) as idle:
            assert idle.recv(1) == b""
