"""The thread that takes live messages through the same `Run` as a replay."""

from __future__ import annotations

import threading
import time
import traceback
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache

from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.config import DetectorSettings, Settings
from gaze_fusion_ros.errors import BadMessageError, GazeFusionError
from gaze_fusion_ros.formats.bags.codec import Decoder
from gaze_fusion_ros.formats.bags.storage import Topic
from gaze_fusion_ros.formats.calibration_file import read_calibration
from gaze_fusion_ros.formats.camera_delay import CameraDelay
from gaze_fusion_ros.formats.ros.inputs import InputConverter
from gaze_fusion_ros.formats.ros.outputs import WARNINGS
from gaze_fusion_ros.formats.ros.rig import Rig
from gaze_fusion_ros.formats.ros.topics import IMAGE_TYPES, is_rectified
from gaze_fusion_ros.geometry.camera import Intrinsics
from gaze_fusion_ros.live.inbox import RIG_ROLES, Arrival, Gate, Inbox
from gaze_fusion_ros.live.publishers import Publishers, Serialiser
from gaze_fusion_ros.live.recorder import DriveLog
from gaze_fusion_ros.results import FrameResult, Status
from gaze_fusion_ros.samples import Frame, Input, Skipped
from gaze_fusion_ros.support.feedback import Note

INTERNAL_ERROR = "internal error"
_IMAGE_ROLES = ("camera", "scene")
_HELD = 1000  # Samples kept for the first frame, which uses only the last half second's.
_STOPPING_S = 2.0  # Enough to finish a frame. Nobody waits for an engine.

_decoder = cache(Decoder)


class Worker:
    """Does all that may take time, so that receiving and watching never wait.

    Its public attributes are for other threads to read. `note` is told what a user should know.
    """

    def __init__(self, settings: Settings, wire: Serialiser, note: Note) -> None:
        self.gate, self.inbox = Gate(), Inbox()
        self.run = Run(settings, report=self._report, attention="live")
        self.rig = Rig(settings, rectified=False)
        self.activity: str | None = "waiting for the camera"
        """What the detector is busy with or lacks, until it is ready."""
        self.status: Status | None = None
        self.ego_faults: tuple[str, ...] = ()
        self.last_result_ns: int | None = None
        self.failure: GazeFusionError | None = None
        """Why no result will ever come."""
        self._settings, self._note = settings, note
        self._camera: Topic | None = None
        self._may_begin = threading.Event()
        self._prepared_for: tuple[Intrinsics, int] | None = None
        self._held: deque[Arrival] | None = deque(maxlen=_HELD)
        self._frame_arrived_ns = 0
        self._sent: dict[str, object] = {}
        """The messages of the frame in hand, by topic."""
        self._delay = CameraDelay()
        with ExitStack() as resources:
            self.outlets = Publishers(settings, wire)
            resources.callback(self.outlets.close)
            self.log = DriveLog(settings, wire) if settings.recording.folder else None
            if self.log:
                resources.callback(self.log.recorder.close)
            self._resources = resources.pop_all()
        self._thread = threading.Thread(target=self._work, name="worker", daemon=True)
        self._thread.start()

    def use_camera(self, topic: Topic) -> None:
        """Name the road camera. Messages wait until then, as its name says which lens applies."""
        self._camera = topic
        self._may_begin.set()

    def receive(self, arrival: Arrival) -> None:
        """Take a message, without waiting."""
        self.outlets.has_odometry_input |= arrival.role == "odometry"
        if not self.gate.admits(arrival):
            return
        self.inbox.put(arrival)
        if self.log and arrival.role in _IMAGE_ROLES:
            self.log.add_image(arrival)

    def use_calibration(self, settings: Settings) -> None:
        """Change to the gaze calibration that these settings name, or raise `GazeFusionError`."""
        self.run.glasses.use(read_calibration(settings.gaze))

    def stop(self) -> None:
        """Finish the frame in hand and the recording."""
        self.inbox.close()
        self._may_begin.set()
        self._thread.join(_STOPPING_S)
        self._resources.close()

    def _work(self) -> None:
        try:
            self._look_for_detector()
            self._may_begin.wait()
            if camera := self._camera:
                self.rig = Rig(self._settings, rectified=is_rectified(camera.name))
                if self.log:
                    has_file = self._settings.camera.calibration_file
                    self.log.begin(camera.name, self.rig.intrinsics() if has_file else None)
                self._process_all(camera)
        except GazeFusionError as error:
            self.failure = error
        finally:
            if not (self.failure or self.inbox.is_closed):
                self.failure = GazeFusionError("the worker has crashed, as shown above.")

    def _look_for_detector(self) -> None:
        """Say early if there is none. Unless one was asked for, boxes may come from elsewhere."""
        try:
            self.run.find_detector()
        except GazeFusionError as error:
            if self._settings.detector != DetectorSettings():
                raise
            self.activity = f"images cannot be used, as {error}"

    def _process_all(self, camera: Topic) -> None:
        converter = InputConverter(self.rig)
        self.activity = "waiting for the camera model" if camera.type in IMAGE_TYPES else None
        self._prepare(camera)
        while not self.inbox.is_closed:
            with self._surviving():
                for frame, result in self.run.frames(self._inputs(converter, camera), self._warn):
                    # An output that fails at every frame must leave the tracks to be warned of.
                    with self._surviving():
                        self._send(frame, result)
                return
            self.run.pipeline.start_afresh()

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        """Count and report a bug that one message sets off, so that the drive can go on."""
        try:
            yield
        except GazeFusionError:
            raise
        except Exception as error:  # noqa: BLE001
            if INTERNAL_ERROR not in self.run.skipped:
                self._note(traceback.format_exc())
            self.run.skipped.add(Skipped(INTERNAL_ERROR, repr(error)))

    def _inputs(self, converter: InputConverter, camera: Topic) -> Iterator[Input]:
        """Yield what the core takes. Samples are held until the rig can place a frame, and them."""
        for arrival in self.inbox:
            if arrival.role == "camera":
                self._frame_arrived_ns = arrival.arrived_ns
                inputs = self._convert(converter, arrival)
                if self._held is not None and not isinstance(inputs[-1], Skipped):
                    self._prepare(camera)  # Only an image may have named the camera's frame.
                    held, self._held = self._held, None
                    yield from (item for each in held for item in self._convert(converter, each))
                yield from inputs
            elif arrival.role in RIG_ROLES:
                yield from self._convert(converter, arrival)
                self._prepare(camera)
            elif self._held is None:
                yield from self._convert(converter, arrival)
            elif arrival.role != "scene":
                self._held.append(arrival)

    def _convert(self, converter: InputConverter, arrival: Arrival) -> list[Input]:
        if self.log and arrival.role not in _IMAGE_ROLES:
            self.log.add_input(arrival)
        try:
            message = _decoder(arrival.topic)(arrival.data)
        except BadMessageError as error:
            return [Skipped(error.cause, error.detail)]
        if arrival.role == "tf_static":
            self.outlets.localisation.add(message, static=True)
        elif arrival.role == "scene":
            self.rig.scene.set_topic(arrival.topic.name)
        on_host_ns = arrival.arrived_ns + time.time_ns() - time.monotonic_ns()
        inputs = converter.convert(arrival.role, message)
        return [self._delay.noted_in(item, arrival.role, on_host_ns) for item in inputs]

    def _prepare(self, camera: Topic) -> None:
        """Load the detector as soon as the upright size is known. Frames are dropped meanwhile."""
        with suppress(BadMessageError):
            placed = self.rig.camera()
            upright = placed.lens, placed.quarter_turns
            if camera.type in IMAGE_TYPES and upright != self._prepared_for:
                self.run.prepare(placed)
                self._prepared_for, self.activity = upright, None

    def _warn(self, result: FrameResult) -> None:
        self._sent = {}
        with self._surviving():
            self._sent[WARNINGS] = self.outlets.warn(result)
            self.ego_faults = result.ego_faults
            self.status, self.last_result_ns = result.status, time.monotonic_ns()
            waited_ns = self.last_result_ns - self._frame_arrived_ns
            self.run.stopwatch.add("arrival to warnings", waited_ns)

    def _send(self, frame: Frame, result: FrameResult) -> None:
        with self.run.stopwatch.timing("output"):
            sent = self._sent | dict(self.outlets.send(frame, result, self.rig))
            if self.log:
                self.log.describe(
                    frame.camera, self.run.detector_info, self.run.glasses.calibration
                )
                self.log.add_outputs(frame, sent, self._frame_arrived_ns)

    def _report(self, text: str) -> None:
        self.activity = f"getting ready: {text.removeprefix('detector: ')}"
        self._note(text)
