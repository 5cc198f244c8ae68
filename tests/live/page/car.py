"""A page, and a stand-in for the node that feeds it."""

import http.client
import json
import math
import threading
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

from benchmarks.fixtures.scene import CAMERA, detections
from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.display.overlay import draw_overlay
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.live.page.page import Page
from gaze_fusion_ros.live.status import Report
from gaze_fusion_ros.results import DriverWarning, FrameResult, Status
from gaze_fusion_ros.samples import Frame, Label


def warning(level, side, bearing_deg):
    return DriverWarning(
        1, level, 2.0, "crossing", Label.PERSON, math.radians(bearing_deg), side, 9
    )


def result(*warnings, camera="ok", sources=()):
    return FrameResult(0, Status("absent", "absent", camera, sources), None, None, (), warnings)


class Car:
    """Its `result` is sent at each `tick`, unless it is None."""

    def __init__(self, values):
        self._values = {"page.port": 0} | values
        self.settings = settings_from(self._values)
        self.frame, self.result = Frame(0, CAMERA, detections()), result()
        self.reports = [Report("camera", "OK", "listening to /image", {"rate_hz": 20.0})]
        self.is_recording, self.markers, self.drawings = True, [], 0
        self.page = Page(self.settings, set_mode=self.set_mode, mark=self._mark, draw=self._draw)
        self.port = urlsplit(self.page.url).port

    def tick(self):
        if sent := self.result:
            self.page.warn(sent)
            self.page.offer(self.frame, sent)
        recording = [Report("recording", "OK", "writing drive.mcap")] * self.is_recording
        self.page.update([*self.reports, *recording], self.settings)

    def set_mode(self, mode):
        self.settings = settings_from(self._values | {"warnings.mode": mode})

    def request(self, path, body=None, **headers):
        """Return the status, the content and the headers. A body is sent as our own page would."""
        own = {} if body is None else {"Origin": self.page.url.rstrip("/")}
        sent = {k.replace("_", "-"): v for k, v in (own | headers).items() if v is not None}
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            connection.request("GET" if body is None else "POST", path, body, sent)
            answer = connection.getresponse()
            return answer.status, answer.read(), answer.headers

    def driver_state(self):
        return json.loads(self.request("/driver.json")[1])

    def _mark(self, name):
        if not self.is_recording:
            raise GazeFusionError("Nothing is being recorded.")
        self.markers.append(name)

    def _draw(self, frame, shown):
        self.drawings += 1
        return draw_overlay(frame, shown)


@contextmanager
def parked(values=None):
    car = Car(values or {})
    with closing(car.page):
        yield car


@contextmanager
def driving(values=None):
    """The car ticks by itself."""
    with parked(values) as car:
        has_stopped = threading.Event()

        def drive():
            while not has_stopped.wait(0.03):
                car.tick()

        car.tick()
        thread = threading.Thread(target=drive)
        thread.start()
        try:
            yield car
        finally:
            has_stopped.set()
            thread.join()
