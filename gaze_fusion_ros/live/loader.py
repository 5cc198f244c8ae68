"""Gets the detector ready for each camera, while the other inputs go on giving results."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue

from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.config import DetectorSettings
from gaze_fusion_ros.errors import BadMessageError, GazeFusionError
from gaze_fusion_ros.formats.bags.storage import Topic
from gaze_fusion_ros.formats.ros.inputs import CAMERA, CAMERA_ROLES, Role
from gaze_fusion_ros.formats.ros.rig import Rig
from gaze_fusion_ros.formats.ros.topics import PICTURE_TYPES
from gaze_fusion_ros.geometry.camera import Camera, Intrinsics
from gaze_fusion_ros.live.inbox import Inbox

_STOPPING_S = 2.0  # Not enough to build an engine, which is abandoned.


class Loader:
    """Has a thread of its own, as an engine may take minutes. A camera's images wait meanwhile."""

    def __init__(self, run: Run, inbox: Inbox) -> None:
        self.step = "finding the detector"
        """What it is doing, while it loads."""
        self._run, self._inbox = run, inbox
        self._idle: str | None = "waiting for the camera"
        self._lacks: dict[str, str | None] = dict.fromkeys(CAMERA_ROLES)
        self._prepared_for: dict[str, tuple[Intrinsics, int | None] | None] = {}
        """By role, for the cameras that send pictures: the intrinsics and the quarter turns."""
        self._faults: dict[str, GazeFusionError] = {}
        self._failure: GazeFusionError | None = None
        self._missing: GazeFusionError | None = None
        self._has_list = False
        self._asked = self._done = 0
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="worker", daemon=True)

    def start(self) -> None:
        """Begin by looking for the detector."""
        self._thread.start()

    @property
    def activity(self) -> str | None:
        """What the detector is busy with or lacks, until it is ready."""
        if self._done < self._asked:
            return f"getting ready: {self.step}"
        if self._idle and self._missing:
            return f"images cannot be used, as {self._missing}"
        return next(filter(None, (self._idle, *self._lacks.values())), None)

    @property
    def fault(self) -> GazeFusionError | None:
        """Why a camera's images cannot be used."""
        return next(iter(self._faults.copy().values()), None)

    @property
    def failure(self) -> GazeFusionError | None:
        """Why the node must end: what was asked for is wrong, or no result could ever come."""
        return self._failure or (None if self._has_list else self._faults.get(CAMERA.name))

    def expect(self, role: Role, topic: Topic) -> None:
        """Take note of a camera or an object list, before its first message."""
        self._has_list |= role.informs == "objects"
        if topic.type in PICTURE_TYPES:
            self._lacks[role.name] = f"waiting for the {role.name} model"
            self._prepared_for[role.name] = None
        self._idle = None

    def is_ready_for(self, role: str, rig: Rig) -> bool:
        """Tell whether a camera's image can be searched. If not, begin as far as the rig allows."""
        if role not in self._prepared_for:
            return True
        mounted = rig.cameras[role]
        try:
            intrinsics = mounted.intrinsics()
        except BadMessageError:
            return False
        try:
            camera = mounted.camera()
        except BadMessageError:
            camera = None
        upright = intrinsics, camera.quarter_turns if camera else None
        if upright == self._prepared_for[role]:
            return camera is not None
        self._prepared_for[role] = upright
        self._asked += 1
        self._lacks[role] = None if camera else f"waiting for the {role}'s mounting"
        self._inbox.pause(CAMERA_ROLES[role])
        self._jobs.put(partial(self._prepare, role, camera))
        return False

    def close(self) -> None:
        """Stop, if that takes no more than a moment."""
        self._jobs.put(None)
        self._thread.join(_STOPPING_S)

    def _work(self) -> None:
        try:
            self._look_for_detector()
            for job in iter(self._jobs.get, None):
                job()
                self._done += 1
        except Exception:
            self._failure = GazeFusionError("loading the detector has crashed, as shown above.")
            raise

    def _look_for_detector(self) -> None:
        """Say early if there is none. Unless one was asked for, no input may need it."""
        try:
            self._run.find_detector()
        except GazeFusionError as error:
            self._missing = error
            if self._run.settings.detector != DetectorSettings():
                self._failure = error

    def _prepare(self, role: str, camera: Camera | None) -> None:
        """A missing model shows even if the extrinsics never come."""
        try:
            self._run.find_detector()
            if camera:
                self._run.prepare(camera, role)
        except GazeFusionError as error:
            self._faults[role] = error
        else:
            self._inbox.resume(CAMERA_ROLES[role])
