"""From the messages that the inbox hands out to the inputs that the data flow takes."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.formats.bags.codec import Decoder
from gaze_fusion_ros.formats.bags.storage import Topic
from gaze_fusion_ros.formats.camera_delay import CameraDelay
from gaze_fusion_ros.formats.ros.inputs import SCENE, TF, TF_STATIC, InputConverter
from gaze_fusion_ros.formats.ros.pictures import is_packet
from gaze_fusion_ros.formats.ros.rig import Rig
from gaze_fusion_ros.formats.ros.topics import COMPRESSED_IMAGE_TYPE, VIDEO_TYPES
from gaze_fusion_ros.formats.ros.transforms import TransformTree
from gaze_fusion_ros.live.drive_log import DriveLog
from gaze_fusion_ros.live.inbox import Arrival
from gaze_fusion_ros.live.loader import Loader
from gaze_fusion_ros.samples import CameraImage, Frame, Input, Skipped

_HELD = 1000  # Samples kept for the first frame, which uses only the last half second's.

_decoder = cache(Decoder)


def holds_packet(arrival: Arrival) -> bool:
    """Tell whether a message is part of a camera's video. Any thread may ask."""
    if arrival.role.informs == "camera" and arrival.topic.type == COMPRESSED_IMAGE_TYPE:
        with suppress(BadMessageError):
            return is_packet(_decoder(arrival.topic)(arrival.data))
    return arrival.topic.type in VIDEO_TYPES


class Intake:
    """Logs each message as it converts it, so that a replay meets them in the same order.

    Samples are held back until a frame is usable or a list comes, as the rig can then place them.
    """

    def __init__(
        self, settings: Settings, loader: Loader, log: DriveLog | None, localisation: TransformTree
    ) -> None:
        self.rig = Rig(settings, rectified=False)
        self._loader, self._log, self._localisation = loader, log, localisation
        self._converter, self._delay = InputConverter(self.rig), CameraDelay()
        self._held: deque[Arrival] | None = deque(maxlen=_HELD)

    def use_camera(self, role: str, topic: Topic) -> None:
        """Take a camera's topic, whose name says whether it is rectified."""
        camera = self.rig.cameras[role]
        camera.set_topic(topic.name)
        if self._log:
            has_file = getattr(self.rig.settings, role).calibration_file
            self._log.add_camera(role, topic.name, camera.intrinsics() if has_file else None)
        self._loader.is_ready_for(role, self.rig)

    def take(self, arrival: Arrival) -> Iterator[Input]:
        """Yield what a message gives."""
        role = arrival.role
        if role.informs == "camera":
            yield from self._from_camera(arrival)
        elif role.informs == "objects":
            yield from self._release()
            yield from self._convert(arrival)
        elif role.describes_rig:
            yield from self._convert(arrival)
            for camera in self.rig.cameras if role is not TF else ():
                self._loader.is_ready_for(camera, self.rig)
        elif self._held is None:
            yield from self._convert(arrival)
        elif not role.takes_images:
            self._held.append(arrival)

    def _from_camera(self, arrival: Arrival) -> Iterator[Input]:
        """Every packet of a video is decoded, but only the newest picture goes on."""
        role = arrival.role.name
        if arrival.follows_gap:
            self._converter.interrupt(role)
        inputs = self._convert(arrival)
        yield from (item for item in inputs if isinstance(item, Skipped))
        frames = [item for item in inputs if isinstance(item, CameraImage | Frame)]
        # Only this image may have named the camera's frame.
        if frames and not arrival.is_superseded and self._loader.is_ready_for(role, self.rig):
            yield from self._release()
            yield frames[-1]

    def _release(self) -> Iterator[Input]:
        held, self._held = self._held or (), None
        return (item for arrival in held for item in self._convert(arrival))

    def _convert(self, arrival: Arrival) -> list[Input]:
        if self._log and not arrival.role.takes_images:
            self._log.add_input(arrival)
        try:
            message = _decoder(arrival.topic)(arrival.data)
        except BadMessageError as error:
            return [Skipped(error.cause, error.detail)]
        if arrival.role is TF_STATIC:
            self._localisation.add(message, static=True)
        elif arrival.role is SCENE:
            self.rig.scene.set_topic(arrival.topic.name)
        on_host_ns = arrival.arrived_ns + time.time_ns() - time.monotonic_ns()
        inputs = self._converter.convert(arrival.role.name, message)
        return [self._delay.noted_in(item, arrival.role.name, on_host_ns) for item in inputs]
