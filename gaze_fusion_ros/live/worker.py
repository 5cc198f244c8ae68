"""The thread that takes live messages through the same `Run` as a replay."""

from __future__ import annotations

import threading
import time
import traceback
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cache
from queue import SimpleQueue
from types import MappingProxyType
from typing import Any

from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.config import WHILE_DRIVING, DetectorSettings, Settings
from gaze_fusion_ros.errors import BadMessageError, GazeFusionError
from gaze_fusion_ros.eye.calibration.model import Calibration
from gaze_fusion_ros.formats.bags.codec import Decoder
from gaze_fusion_ros.formats.bags.drive_events import (
    DRIVE_MARKERS,
    SETTINGS_CHANGES,
    RecordedChange,
    RecordedMarker,
)
from gaze_fusion_ros.formats.bags.storage import Topic
from gaze_fusion_ros.formats.calibration_file import read_calibration
from gaze_fusion_ros.formats.camera_delay import CameraDelay
from gaze_fusion_ros.formats.dotted_settings import dotted
from gaze_fusion_ros.formats.ros.inputs import (
    CAMERA,
    ODOMETRY,
    ROLES,
    SCENE,
    TF_STATIC,
    InputConverter,
)
from gaze_fusion_ros.formats.ros.outputs import WARNINGS
from gaze_fusion_ros.formats.ros.rig import Rig
from gaze_fusion_ros.formats.ros.topics import IMAGE_TYPES, is_rectified
from gaze_fusion_ros.geometry.camera import Intrinsics
from gaze_fusion_ros.live.extrinsics_file import ExtrinsicsFile
from gaze_fusion_ros.live.inbox import Arrival, Inbox, RateLimiter
from gaze_fusion_ros.live.publishers import Publishers, Serialiser
from gaze_fusion_ros.live.recorder import DriveLog
from gaze_fusion_ros.live.status import INTERNAL_ERROR, LatestResult, WorkerStatus
from gaze_fusion_ros.results import FrameResult
from gaze_fusion_ros.samples import Frame, Input, SettingsChange, Skipped
from gaze_fusion_ros.support.feedback import Note
from gaze_fusion_ros.support.stopwatch import Latency

NOT_RECORDING = "Nothing is being recorded, so the marker is not kept. Start with --record DIR."
_LONGEST_NAME = 200
_HELD = 1000  # Samples kept for the first frame, which uses only the last half second's.
_STOPPING_S = 2.0  # Enough to finish a frame, but not to build an engine, which is abandoned.
_LATENCIES_EVERY_NS = 1_000_000_000  # Percentiles cost too much to work out at every frame.

_decoder = cache(Decoder)


class Worker:
    """Does all that may take time, so that receiving and watching never wait.

    The public methods are for the one thread that receives messages. All else belongs to the
    worker's thread, which hands out copies in `status`. `note` is told what a user should know.
    """

    def __init__(self, settings: Settings, serialiser: Serialiser, note: Note) -> None:
        self._limiter, self._inbox = RateLimiter(), Inbox()
        self._calibrations: SimpleQueue[Calibration | None] = SimpleQueue()
        self._changes: SimpleQueue[Settings] = SimpleQueue()
        self._in_force = settings
        self._run = Run(settings, report=self._report, attention="live")
        self._rig = Rig(settings, rectified=False)
        self._activity: str | None = "waiting for the camera"
        self._result: LatestResult | None = None
        self._failure: GazeFusionError | None = None
        self._latencies: dict[str, Latency] = {}
        self._latencies_ns = 0
        self._settings, self._note = settings, note
        self._camera: Topic | None = None
        self._may_begin = threading.Event()
        self._prepared_for: tuple[Intrinsics, int] | None = None
        self._held: deque[Arrival] | None = deque(maxlen=_HELD)
        self._frame_arrived_ns = 0
        self._sent: dict[str, object] = {}
        """The messages of the frame in hand, by topic."""
        self._delay = CameraDelay()
        self._extrinsics_file = ExtrinsicsFile(settings, note)
        with ExitStack() as resources:
            self._publishers = Publishers(settings, serialiser)
            resources.callback(self._publishers.close)
            self._log = DriveLog(settings, serialiser) if settings.recording.folder else None
            if self._log:
                resources.callback(self._log.recorder.close)
            self._resources = resources.pop_all()
        self._update_status()
        self._thread = threading.Thread(target=self._work, name="worker", daemon=True)
        self._thread.start()

    @property
    def status(self) -> WorkerStatus:
        """The worker's state when it last changed, with the present losses and recording."""
        losses = {
            name: replace(self._limiter.losses(role), dropped=self._inbox.dropped[name])
            for name, role in ROLES.items()
        }
        recording = self._log.recorder.status if self._log else None
        return replace(self._status, losses=MappingProxyType(losses), recording=recording)

    def use_camera(self, topic: Topic) -> None:
        """Name the road camera. Messages wait until then, as its name says if it is rectified."""
        self._camera = topic
        self._may_begin.set()

    def receive(self, arrival: Arrival) -> None:
        """Take a message, without waiting."""
        if not self._limiter.admits(arrival):
            return
        self._inbox.put(arrival)
        if self._log and arrival.role.takes_images:
            self._log.add_image(arrival)

    def receive_transforms(self, message: Any) -> None:
        """Take a message of /tf. It needs no queue, as the transform tree has its own lock."""
        self._publishers.localisation.add(message, static=False)

    def use_calibration(self, settings: Settings) -> None:
        """Change to the gaze calibration that these settings name, or raise `GazeFusionError`."""
        self._calibrations.put(read_calibration(settings.gaze))

    def change(self, settings: Settings) -> None:
        """Take on their values of `WHILE_DRIVING`, from the next frame on."""
        self._changes.put(settings)

    def mark(self, name: str) -> None:
        """Put a marker into the recording, at the latest result, or raise `GazeFusionError`."""
        if not (name.strip() and name.isprintable() and len(name) <= _LONGEST_NAME):
            raise GazeFusionError(f"A marker's name has 1 to {_LONGEST_NAME} printable characters.")
        if not self._log or self._log.recorder.status.failure:
            raise GazeFusionError(NOT_RECORDING)
        self._log.add_json(DRIVE_MARKERS, RecordedMarker(name=name, time_s=self._status.time_s))

    def stop(self) -> None:
        """Finish the frame in hand and the recording."""
        self._inbox.close()
        self._may_begin.set()
        self._thread.join(_STOPPING_S)
        self._resources.close()

    def _work(self) -> None:
        try:
            self._look_for_detector()
            self._may_begin.wait()
            if camera := self._camera:
                self._rig = Rig(self._settings, rectified=is_rectified(camera.name))
                if self._log:
                    has_file = self._settings.camera.calibration_file
                    self._log.begin(camera.name, self._rig.intrinsics() if has_file else None)
                self._process_all(camera)
                self._extrinsics_file.store(self._run.pipeline.extrinsics.estimate())
        except GazeFusionError as error:
            self._failure = error
        finally:
            if not (self._failure or self._inbox.is_closed):
                self._failure = GazeFusionError("the worker has crashed, as shown above.")
            self._update_status()

    def _look_for_detector(self) -> None:
        """Say early if there is none. Unless one was asked for, boxes may come from elsewhere."""
        try:
            self._run.find_detector()
        except GazeFusionError as error:
            if self._settings.detector != DetectorSettings():
                raise
            self._activity = f"images cannot be used, as {error}"
            self._update_status()

    def _process_all(self, camera: Topic) -> None:
        converter = InputConverter(self._rig)
        self._activity = "waiting for the camera model" if camera.type in IMAGE_TYPES else None
        self._update_status()
        self._prepare(camera)
        while not self._inbox.is_closed:
            with self._surviving():
                for frame, result in self._run.frames(self._inputs(converter, camera), self._warn):
                    # An output that fails at every frame must leave the tracks to be warned of.
                    with self._surviving():
                        self._send(frame, result)
                return
            self._run.pipeline.start_afresh()

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        """Count and report a bug that one message sets off, so that the drive can go on."""
        try:
            yield
        except GazeFusionError:
            raise
        except Exception as error:  # noqa: BLE001
            if INTERNAL_ERROR not in self._run.skipped:
                self._note(traceback.format_exc())
            self._run.skipped.add(Skipped(INTERNAL_ERROR, repr(error)))
            self._update_status()

    def _inputs(self, converter: InputConverter, camera: Topic) -> Iterator[Input]:
        """Yield what the data flow takes. It has dealt with each item before it asks for more."""
        for arrival in self._inbox:
            while not self._calibrations.empty():
                self._run.glasses.use(self._calibrations.get())
            while not self._changes.empty():
                yield from self._changed_to(self._changes.get())
            self._publishers.has_odometry_input |= arrival.role is ODOMETRY
            yield from self._take(converter, camera, arrival)
            # Samples come by the thousand, and change nothing in the status unless skipped.
            is_sample = arrival.role.backlog is None
            if not is_sample or self._status.skipped != dict(self._run.skipped):
                self._update_status()

    def _changed_to(self, settings: Settings) -> Iterator[Input]:
        before, after, self._in_force = dotted(self._in_force), dotted(settings), settings
        if values := {key: after[key] for key in WHILE_DRIVING if after[key] != before[key]}:
            if self._log:
                time_s = self._run.tally.duration_s
                self._log.add_json(SETTINGS_CHANGES, RecordedChange(values=values, time_s=time_s))
            yield SettingsChange(values)

    def _take(self, converter: InputConverter, camera: Topic, arrival: Arrival) -> Iterator[Input]:
        """Samples are held back until a frame is usable, as the rig can then place them too."""
        if arrival.role is CAMERA:
            self._frame_arrived_ns = arrival.arrived_ns
            inputs = self._convert(converter, arrival)
            if self._held is not None and not isinstance(inputs[-1], Skipped):
                self._prepare(camera)  # Only an image may have named the camera's frame.
                held, self._held = self._held, None
                yield from (item for each in held for item in self._convert(converter, each))
            yield from inputs
        elif arrival.role.describes_rig:
            yield from self._convert(converter, arrival)
            self._prepare(camera)
        elif self._held is None:
            yield from self._convert(converter, arrival)
        elif not arrival.role.takes_images:
            self._held.append(arrival)

    def _convert(self, converter: InputConverter, arrival: Arrival) -> list[Input]:
        if self._log and not arrival.role.takes_images:
            self._log.add_input(arrival)
        try:
            message = _decoder(arrival.topic)(arrival.data)
        except BadMessageError as error:
            return [Skipped(error.cause, error.detail)]
        if arrival.role is TF_STATIC:
            self._publishers.localisation.add(message, static=True)
        elif arrival.role is SCENE:
            self._rig.scene.set_topic(arrival.topic.name)
        on_host_ns = arrival.arrived_ns + time.time_ns() - time.monotonic_ns()
        inputs = converter.convert(arrival.role.name, message)
        return [self._delay.noted_in(item, arrival.role.name, on_host_ns) for item in inputs]

    def _prepare(self, camera: Topic) -> None:
        """Load the detector as soon as the upright size is known. Frames are dropped meanwhile."""
        with suppress(BadMessageError):
            if camera.type in IMAGE_TYPES and not self._prepared_for:
                # A missing model ends the node now, even if the extrinsics never come.
                self._rig.intrinsics()
                self._run.find_detector()
                self._activity = "waiting for the camera's mounting"
                self._update_status()
            placed = self._rig.camera()
            upright = placed.lens, placed.quarter_turns
            if camera.type in IMAGE_TYPES and upright != self._prepared_for:
                self._run.prepare(placed)
                self._prepared_for, self._activity = upright, None
                self._update_status()

    def _warn(self, result: FrameResult) -> None:
        self._sent = {}
        with self._surviving():
            self._sent[WARNINGS] = self._publishers.warn(result)
            self._result = LatestResult(time.monotonic_ns(), result.status, result.input_faults)
            waited_ns = self._result.sent_ns - self._frame_arrived_ns
            self._run.stopwatch.add("arrival to warnings", waited_ns)
            self._update_status()

    def _send(self, frame: Frame, result: FrameResult) -> None:
        with self._run.stopwatch.timing("output"):
            sent = self._sent | dict(self._publishers.send(frame, result, self._rig))
            if self._log:
                self._log.describe(
                    frame.camera, self._run.detector_info, self._run.glasses.calibration
                )
                self._log.add_outputs(frame, sent, self._rig.image_frame, self._frame_arrived_ns)
        if self._frame_arrived_ns - self._latencies_ns >= _LATENCIES_EVERY_NS:
            self._latencies_ns = self._frame_arrived_ns
            self._latencies = self._run.stopwatch.latencies()
            self._extrinsics_file.offer(self._run.pipeline.extrinsics.latest, frame.stamp_ns)

    def _report(self, text: str) -> None:
        self._activity = f"getting ready: {text.removeprefix('detector: ')}"
        self._update_status()
        self._note(text)

    def _update_status(self) -> None:
        """Replace the status in one assignment, so that no reader sees half of a change."""
        run, rig, publishers = self._run, self._rig, self._publishers
        extrinsics = run.pipeline.extrinsics.latest
        self._status = WorkerStatus(
            failure=self._failure,
            activity=self._activity,
            detector=run.detector_info,
            result=self._result,
            frames=run.tally.frames,
            time_s=run.tally.duration_s,
            mode=self._in_force.warnings.mode,
            resets=run.pipeline.resets,
            skipped=MappingProxyType(dict(run.skipped)),
            skip_examples=MappingProxyType(dict(run.skipped.examples)),
            latencies=MappingProxyType(self._latencies),
            camera_frames=frozenset((*rig.camera_frames, *rig.scene.frames)),
            unplaced_frames=frozenset(rig.unplaced_frames),
            extrinsics_advice=tuple(extrinsics.advice) if extrinsics else None,
            glasses_advice=tuple(run.glasses.advice) if run.glasses.is_worn else None,
            gaze_calibration=run.glasses.calibration,
            prediction_fault=run.prediction.fault,
            serves_autoware=publishers.serves_autoware,
            autoware_fault=publishers.autoware_fault,
            needs_tf=publishers.needs_tf,
        )
