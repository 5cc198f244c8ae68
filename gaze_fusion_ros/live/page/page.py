"""The page as the node sees it, and what each of its addresses answers."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from functools import partial
from http import HTTPStatus
from pathlib import Path
from queue import SimpleQueue
from typing import Annotated, NamedTuple, get_args

import cv2
import orjson
from pydantic import BaseModel, StringConstraints, ValidationError

from gaze_fusion_ros.config import Settings, StudyMode
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.live.page.driver import DriverView
from gaze_fusion_ros.live.page.server import Reply, Routes, Server, refusal
from gaze_fusion_ros.live.status import Report
from gaze_fusion_ros.results import FrameResult
from gaze_fusion_ros.samples import Frame
from gaze_fusion_ros.support.arrays import Image

_ASSETS = Path(__file__).with_name("assets")
_ADDRESSES = {"driver.html": "/", "operator.html": "/operator"}
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_PICTURE_EVERY_S = 0.1  # However many look.
_NEXT_RESULT_S = 0.15
_JPEG_QUALITY = 80
_NODE_ANSWERS_S = 3.0
_NAME_CHARACTERS = 200
_LISTED_MARKERS = 20
_MODES = get_args(StudyMode)


class _ModeRequest(BaseModel):
    mode: StudyMode


class _MarkerRequest(BaseModel):
    name: Annotated[
        str,
        StringConstraints(strip_whitespace=True, max_length=_NAME_CHARACTERS, pattern=r"^\P{Cc}+$"),
    ]


class _Command(NamedTuple):
    run: Callable[[], None]
    outcome: Future[Reply]


class Page:
    """Serves both views until it is closed. No method but `close` waits for anything.

    `set_mode` and `mark` do what the operator asks. They are called within `update`, and refuse
    by raising `GazeFusionError`. `draw` gives the overlay, and is called only for a browser.
    """

    def __init__(
        self,
        settings: Settings,
        *,
        set_mode: Callable[[StudyMode], None],
        mark: Callable[[str], None],
        draw: Callable[[Frame, FrameResult], Image],
    ) -> None:
        self._set_mode, self._mark = set_mode, mark
        self._driver, self._overlay = DriverView(settings), _Overlay(draw)
        self._mode = settings.warnings.mode
        self._reports: Sequence[Report] = ()
        self._markers: deque[dict[str, object]] = deque(maxlen=_LISTED_MARKERS)
        self._marker_count = 0
        self._commands: SimpleQueue[_Command] = SimpleQueue()
        routes: Routes = {
            **{("GET", _ADDRESSES.get(p.name, f"/{p.name}")): _asset(p) for p in _ASSETS.iterdir()},
            ("GET", "/driver.json"): self._driver_state,
            ("GET", "/operator.json"): self._operator_state,
            ("GET", "/overlay.jpg"): self._overlay.picture,
            ("POST", "/mode"): self._ask_for_mode,
            ("POST", "/marker"): self._ask_for_marker,
        }
        self._server = Server(settings.page.port, routes)

    @property
    def url(self) -> str:
        """The address of the driver's view. The operator's is `operator` below it."""
        return self._server.url

    def warn(self, result: FrameResult) -> None:
        """Take a result for the driver, as soon as its warnings are out."""
        self._driver.warn(result)

    def offer(self, frame: Frame, result: FrameResult) -> None:
        """Take the newest frame, in case an operator looks."""
        self._overlay.offer(frame, result)

    def update(self, reports: Sequence[Report], settings: Settings) -> None:
        """Take the node's diagnostics and settings, and carry out what the operator has asked."""
        self._reports, self._mode = tuple(reports), settings.warnings.mode
        self._driver.update(reports, settings)
        while not self._commands.empty():
            run, outcome = self._commands.get()
            if outcome.set_running_or_notify_cancel():
                outcome.set_result(_outcome_of(run))

    def close(self) -> None:
        """Stop serving."""
        self._server.close()

    def _driver_state(self, query: bytes) -> Reply:
        return _json(self._driver.state(int(query[:18]) if query.isdigit() else None))

    def _operator_state(self, _: bytes) -> Reply:
        return _json(
            {
                "has_picture": self._driver.is_current and self._overlay.newest is not None,
                "mode": self._mode,
                "reports": self._reports,
                "markers": list(self._markers),
            }
        )

    def _ask_for_mode(self, body: bytes) -> Reply:
        try:
            mode = _ModeRequest.model_validate_json(body).mode
        except ValidationError:
            return refusal(HTTPStatus.BAD_REQUEST, f"The mode is one of {', '.join(_MODES)}.")
        return self._ask(partial(self._set_mode, mode))

    def _ask_for_marker(self, body: bytes) -> Reply:
        try:
            name = _MarkerRequest.model_validate_json(body).name
        except ValidationError:
            reason = f"A marker's name is one line of 1 to {_NAME_CHARACTERS} characters."
            return refusal(HTTPStatus.BAD_REQUEST, reason)
        return self._ask(partial(self._add_marker, name))

    def _add_marker(self, name: str) -> None:
        self._mark(name)
        self._marker_count += 1
        self._markers.appendleft(
            {"number": self._marker_count, "time": time.strftime("%H:%M:%S"), "name": name}
        )

    def _ask(self, run: Callable[[], None]) -> Reply:
        """Hand a command to the node's thread. One that is reported as not done never will be."""
        outcome: Future[Reply] = Future()
        self._commands.put(_Command(run, outcome))
        wait([outcome], _NODE_ANSWERS_S)
        if outcome.cancel():
            reason = "The node does not answer, so nothing was done."
            return refusal(HTTPStatus.SERVICE_UNAVAILABLE, reason)
        return outcome.result()


class _Overlay:
    """Draws on a browser's own thread, one picture at a time, and shares it among all."""

    def __init__(self, draw: Callable[[Frame, FrameResult], Image]) -> None:
        self.newest: tuple[Frame, FrameResult] | None = None
        self._draw, self._lock, self._offered = draw, threading.Lock(), threading.Event()
        self._picture = refusal(HTTPStatus.NOT_FOUND, "There is no result yet.")
        self._drawn: tuple[Frame, FrameResult] | None = None
        self._due_s = 0.0

    def offer(self, frame: Frame, result: FrameResult) -> None:
        self.newest = frame, result
        self._offered.set()

    def picture(self, _: bytes) -> Reply:
        with self._lock:
            if time.monotonic() < self._due_s:
                return self._picture
            # Just after a result, the worker has the longest time to spare.
            self._offered.clear()
            self._offered.wait(_NEXT_RESULT_S)
            if (newest := self.newest) and newest is not self._drawn:
                self._due_s = time.monotonic() + _PICTURE_EVERY_S
                quality = [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY]
                jpeg = cv2.imencode(".jpg", self._draw(*newest), quality)[1]
                self._picture, self._drawn = Reply(jpeg.tobytes(), "image/jpeg"), newest
            return self._picture


def _asset(path: Path) -> Callable[[bytes], Reply]:
    reply = Reply(path.read_bytes(), f"{_TYPES[path.suffix]}; charset=utf-8")
    return lambda _: reply


def _json(state: object) -> Reply:
    return Reply(orjson.dumps(state, default=str), "application/json")


def _outcome_of(run: Callable[[], None]) -> Reply:
    try:
        run()
    except GazeFusionError as error:
        return refusal(HTTPStatus.CONFLICT, str(error))
    return Reply()
