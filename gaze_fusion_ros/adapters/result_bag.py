"""The output topics as a rosbag2 MCAP folder."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from gaze_fusion_ros.adapters.bags.codec import standard_types
from gaze_fusion_ros.adapters.bags.writer import mcap_writer
from gaze_fusion_ros.adapters.message_parts import Parts
from gaze_fusion_ros.adapters.outputs import OPTIONAL_TYPES, OUTPUT_TYPES, OutputConverter
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.results import FrameResult


class ResultBag:
    """Creates `folder`, which must not exist yet. The messages' definitions are embedded."""

    def __init__(self, folder: Path, settings: Settings, camera_frame: str = "") -> None:
        self._store = standard_types()
        self._converter = OutputConverter(Parts(self._store.types, np.asarray), settings)
        self._camera_frame = camera_frame
        self._writer = mcap_writer(folder)
        self._writer.open()
        self._types = OUTPUT_TYPES | (OPTIONAL_TYPES if settings.predicted_attention.model else {})
        self._connections = {
            topic: self._writer.add_connection(topic, kind, typestore=self._store)
            for topic, kind in self._types.items()
        }

    def __enter__(self) -> ResultBag:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        """Finish the bag. After an error, leave it without the index and `metadata.yaml`."""
        if error_type is None:
            self._writer.close()
        else:
            self._writer.abort()

    def write(self, result: FrameResult) -> None:
        """Add one frame's messages, recorded at the camera's stamp."""
        for topic, message in self._converter.convert(result, self._camera_frame):
            data = self._store.serialize_cdr(message, self._types[topic])
            self._writer.write(self._connections[topic], result.stamp_ns, data)
