"""A tracker's recording as the topics under `/glasses`."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from operator import attrgetter

import numpy as np

from gaze_fusion_ros.adapters.bags.storage import Record
from gaze_fusion_ros.adapters.importing import messages
from gaze_fusion_ros.adapters.importing.road import Road
from gaze_fusion_ros.adapters.trackers.recording import Recording
from gaze_fusion_ros.adapters.trackers.scene_camera import gaze_pixels, gaze_rays
from gaze_fusion_ros.adapters.trackers.video import at_most
from gaze_fusion_ros.arrays import Image, Ints
from gaze_fusion_ros.geometry.camera import Lens

GAZE = "/glasses/gaze"
SCENE_FRAME = "scene_camera"
_SCENE = "/glasses/scene"
_SCENE_WIDTH_PX = 960
_LEAD_NS = 10**9  # Kept from before the first road frame, so that gaze is known on it.


class Glasses:
    """Gaze in the camera with this lens and frame: a direction with a scene video, else pixels."""

    def __init__(self, recording: Recording, lens: Lens, frame: str) -> None:
        self._recording, self.lens, self._frame = recording, lens, frame
        if recording.clips:
            self._gaze = gaze_rays(recording, lens)
            self.schemas = messages.camera_schemas(_SCENE)
            self.schemas[GAZE] = messages.schema("gaze_fusion_msgs/GazeSample")
        else:
            self._gaze = gaze_pixels(recording, lens)
            self.schemas = {GAZE: messages.schema("geometry_msgs/PointStamped")}

    @property
    def scene_stamps_ns(self) -> Ints:
        """The scene frames' stamps, rising."""
        return np.unique(np.concatenate([clip.stamps_ns for clip in self._recording.clips]))

    def images(self, width: int) -> Iterator[tuple[int, Image]]:
        """Yield the scene frames at most this wide, with rising stamps on the tracker's clock."""
        size, last_ns = at_most((self.lens.width, self.lens.height), width), -(2**63)
        for clip in self._recording.clips:
            for number, image in clip.video.frames(size):
                if number < len(clip.stamps_ns) and clip.stamps_ns[number] > last_ns:
                    last_ns = int(clip.stamps_ns[number])
                    yield last_ns, image

    def records(self, road: Road, shift_ns: int) -> Iterator[Record]:
        """Yield what falls within the road's time, once `shift_ns` is added to each stamp."""
        first_ns = max(int(road.stamps_ns[0]) - _LEAD_NS, 1)
        span = range(first_ns, int(road.stamps_ns[-1]) + 1)
        streams = self._scene_records(span, shift_ns), self._gaze_records(span, shift_ns)
        for record in heapq.merge(*streams, key=attrgetter("recorded_ns")):
            yield record._replace(recorded_ns=road.recorded_ns(record.recorded_ns))

    def _scene_records(self, span: range, shift_ns: int) -> Iterator[Record]:
        lens = self.lens.resized(*at_most((self.lens.width, self.lens.height), _SCENE_WIDTH_PX))
        for own_ns, image in self.images(lens.width):
            if (stamp_ns := own_ns + shift_ns) >= span.stop:
                return
            if stamp_ns in span:
                yield from messages.camera_records(_SCENE, self._frame, lens, stamp_ns, image)

    def _gaze_records(self, span: range, shift_ns: int) -> Iterator[Record]:
        for own_ns, gaze in zip(self._recording.stamps_ns.tolist(), self._gaze, strict=True):
            if own_ns + shift_ns in span:
                yield messages.gaze_record(GAZE, self._frame, own_ns + shift_ns, gaze)
