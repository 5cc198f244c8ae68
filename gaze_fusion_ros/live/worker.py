"""The thread that takes live messages through the same `Run` as a replay."""

from __future__ import annotations

import re
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from types import MappingProxyType
from typing import Any

from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.config import WHILE_DRIVING, Settings
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.bags.drive_events import (
    DRIVE_MARKERS,
    SETTINGS_CHANGES,
    RecordedChange,
    RecordedMarker,
)
from gaze_fusion_ros.formats.bags.storage import Topic
from gaze_fusion_ros.formats.calibration_file import read_calibration
from gaze_fusion_ros.formats.dotted_settings import dotted
from gaze_fusion_ros.formats.ros.inputs import (
    ODOMETRY,
    ROLES,
    TF,
    Role,
)
from gaze_fusion_ros.formats.ros.outputs import WARNINGS
from gaze_fusion_ros.live.drive_log import DriveLog
from gaze_fusion_ros.live.extrinsics_file import ExtrinsicsFile
from gaze_fusion_ros.live.inbox import Arrival, Inbox, RateLimiter
from gaze_fusion_ros.live.intake import Intake, holds_packet
from gaze_fusion_ros.live.loader import Loader
from gaze_fusion_ros.live.page.page import Page
from gaze_fusion_ros.live.publishers import Publishers, Serialiser
from gaze_fusion_ros.live.status import INTERNAL_ERROR, LatestResult, WorkerStatus
from gaze_fusion_ros.results import FrameResult
from gaze_fusion_ros.samples import Frame, Input, SettingsChange, Skipped
from gaze_fusion_ros.support.feedback import Note
from gaze_fusion_ros.support.stopwatch import Latency

NOT_RECORDING = "Nothing is being recorded, so the marker is not kept. Start with --record DIR."
_MARKER_NAME = re.compile(r"[^\x00-\x1f\x7f-\x9f]{1,200}")
_STOPPING_S = 2.0  # Enough to finish a frame.
_LATENCIES_EVERY_NS = 1_000_000_000  # Percentiles cost too much to work out at every frame.


class Worker:
    """Does all that may take time, so that receiving and watching never wait.

    The public methods are for the one thread that receives messages. All else belongs to the
    worker's thread, which hands out copies in `status`. `note` is told what a user should know.
    """

    def __init__(
        self, settings: Settings, serialiser: Serialiser, note: Note, page: Page | None = None
    ) -> None:
        self._limiter, self._inbox = RateLimiter(), Inbox()
        self._run = Run(settings, report=self._report, attention="live")
        self._note, self._page = note, page
        self._result: LatestResult | None = None
        self._failure: GazeFusionError | None = None
        self._latencies: dict[str, Latency] = {}
        self._latencies_ns = 0
        self._may_begin = threading.Event()
        self._arrived_ns = 0
        """Of the message in hand."""
        self._sent: dict[str, object] = {}
        """The messages of the result in hand, by topic."""
        self._extrinsics_file = ExtrinsicsFile(settings, note)
        with ExitStack() as resources:
            self._publishers = Publishers(settings, serialiser)
            resources.callback(self._publishers.close)
            self._log = DriveLog(settings, serialiser) if settings.recording.folder else None
            if self._log:
                resources.callback(self._log.recorder.close)
            self._loader = Loader(self._run, self._inbox)
            self._intake = Intake(settings, self._loader, self._log, self._publishers.localisation)
            self._loader.start()
            resources.callback(self._loader.close)
            self._resources = resources.pop_all()
        self._update_status()
        self._thread = threading.Thread(target=self._work, name="worker", daemon=True)
        self._thread.start()

    @property
    def status(self) -> WorkerStatus:
        """The worker's state when it last changed, with that of the other threads as it is now."""
        losses = {
            name: replace(self._limiter.losses(role), dropped=self._inbox.dropped[name])
            for name, role in ROLES.items()
        }
        return replace(
            self._status,
            failure=self._status.failure or self._loader.failure,
            activity=self._loader.activity,
            detector=self._run.detector_info,
            detector_fault=self._loader.fault,
            prediction_fault=self._run.prediction.fault,
            losses=MappingProxyType(losses),
            recording=self._log.recorder.status if self._log else None,
        )

    def use(self, role: Role, topic: Topic) -> None:
        """Name a camera or an object list. All messages wait until there is one."""
        self._loader.expect(role, topic)
        if role.informs == "camera":
            self._inbox.ask(partial(self._intake.use_camera, role.name, topic))
        self._may_begin.set()

    def receive(self, arrival: Arrival) -> None:
        """Take a message, without waiting."""
        if not self._limiter.admits(arrival):
            return
        self._inbox.put(arrival._replace(is_packet=True) if holds_packet(arrival) else arrival)
        if self._log and arrival.role.takes_images:
            self._log.add_image(arrival)

    def receive_transforms(self, message: Any) -> None:
        """Take a message of /tf. It needs no queue, as the transform tree has its own lock."""
        self._publishers.localisation.add(message, static=False)

    def use_calibration(self, settings: Settings) -> None:
        """Change to the gaze calibration that these settings name, or raise `GazeFusionError`."""
        self._inbox.ask(partial(self._run.glasses.use, read_calibration(settings.gaze)))

    def change(self, settings: Settings) -> None:
        """Take on their values of `WHILE_DRIVING`, from the next frame on."""
        self._inbox.ask(partial(self._change, settings))

    def mark(self, name: str) -> None:
        """Put a marker into the recording, at the latest result, or raise `GazeFusionError`."""
        if not (name.strip() and _MARKER_NAME.fullmatch(name)):
            raise GazeFusionError("A marker's name is one line of 1 to 200 characters.")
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
            self._may_begin.wait()
            self._process_all()
            self._extrinsics_file.store(self._run.pipeline.extrinsics.estimate())
        except GazeFusionError as error:
            self._failure = error
        finally:
            if not (self._failure or self._inbox.is_closed):
                self._failure = GazeFusionError("the worker has crashed, as shown above.")
            self._update_status()

    def _process_all(self) -> None:
        while not self._inbox.is_closed:
            with self._surviving():
                for frame, result in self._run.frames(self._inputs(), self._warn, self._record):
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

    def _inputs(self) -> Iterator[Input]:
        """Yield what the data flow takes. It has dealt with each item before it asks for more."""
        for item in self._inbox:
            is_sample = False
            if isinstance(item, Arrival):
                self._arrived_ns = item.arrived_ns
                self._publishers.has_odometry_input |= item.role is ODOMETRY
                is_sample = item.role.backlog is None or item.role is TF
                yield from self._intake.take(item)
            else:
                yield from item() or ()
            # Samples come by the thousand, and change nothing in the status unless skipped.
            if not is_sample or self._status.skipped != dict(self._run.skipped):
                self._update_status()

    def _change(self, settings: Settings) -> Iterator[Input]:
        before, after = dotted(self._run.pipeline.settings), dotted(settings)
        if values := {key: after[key] for key in WHILE_DRIVING if after[key] != before[key]}:
            if self._log:
                time_s = self._run.tally.duration_s
                self._log.add_json(SETTINGS_CHANGES, RecordedChange(values=values, time_s=time_s))
            yield SettingsChange(values)

    def _warn(self, result: FrameResult) -> None:
        self._sent = {}
        with self._surviving():
            self._sent[WARNINGS] = self._publishers.warn(result)
            self._result = LatestResult(time.monotonic_ns(), result.status, result.input_faults)
            self._run.stopwatch.add("arrival to warnings", self._result.sent_ns - self._arrived_ns)
            self._update_status()
            if self._page:
                self._page.warn(result)

    def _send(self, frame: Frame, result: FrameResult) -> None:
        with self._run.stopwatch.timing("output"):
            sent = self._sent | dict(self._publishers.send(frame, result, self._intake.rig))
            self._record(frame)
            if self._log:
                self._log.add_results(sent)
            if self._page:
                self._page.offer(frame, result)
        if self._arrived_ns - self._latencies_ns >= _LATENCIES_EVERY_NS:
            self._latencies_ns = self._arrived_ns
            self._latencies = self._run.stopwatch.latencies()
            self._extrinsics_file.offer(self._run.pipeline.extrinsics.latest, frame.stamp_ns)

    def _record(self, frame: Frame) -> None:
        """A replay makes a stand-in again, from the list or the frame that brought it about."""
        if self._log:
            self._log.describe(frame, self._run.detector_info, self._run.glasses.calibration)
            if not frame.is_stand_in:
                image_frame = self._intake.rig.cameras[frame.source].image_frame
                self._log.add_frame(frame, image_frame, self._arrived_ns)

    def _report(self, text: str) -> None:
        self._loader.step = text.removeprefix("detector: ")
        self._note(text)

    def _update_status(self) -> None:
        """Replace the status in one assignment, so that no reader sees half of a change."""
        run, rig, publishers = self._run, self._intake.rig, self._publishers
        extrinsics = run.pipeline.extrinsics.latest
        self._status = WorkerStatus(
            failure=self._failure,
            result=self._result,
            frames=run.tally.frames,
            time_s=run.tally.duration_s,
            mode=run.pipeline.settings.warnings.mode,
            resets=run.pipeline.resets,
            skipped=MappingProxyType(dict(run.skipped)),
            skip_examples=MappingProxyType(dict(run.skipped.examples)),
            latencies=MappingProxyType(self._latencies),
            camera_frames=frozenset((*rig.camera_frames, *rig.scene.frames)),
            unplaced_frames=frozenset(rig.unplaced_frames),
            extrinsics_advice=tuple(extrinsics.advice) if extrinsics else None,
            glasses_advice=tuple(run.glasses.advice) if run.glasses.is_worn else None,
            gaze_calibration=run.glasses.calibration,
            serves_autoware=publishers.serves_autoware,
            autoware_fault=publishers.autoware_fault,
            needs_tf=publishers.needs_tf,
        )
