"""Stores the extrinsics that a live drive finds, as a settings file for the next one."""

from __future__ import annotations

from gaze_fusion_ros.adapters.settings_file import settings_from, settings_text
from gaze_fusion_ros.config import Settings, path_of
from gaze_fusion_ros.ego.extrinsics import ExtrinsicsEstimate
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.dotted_settings import dotted
from gaze_fusion_ros.formats.ros.rig import settings_of
from gaze_fusion_ros.support.feedback import Note
from gaze_fusion_ros.support.staging import write_output

_HEADER = b"# Written by the node, with the extrinsics found on a drive. It will be overwritten.\n"
# A vehicle's computer often stops by losing its power, so the end of the drive is too late.
_EVERY_NS = 60_000_000_000


class ExtrinsicsFile:
    """The file of `recording.extrinsics_file`. A failure is noted once, and ends no drive."""

    def __init__(self, settings: Settings, note: Note) -> None:
        self._settings, self._note = settings, note
        self._name = settings.recording.extrinsics_file
        self._written_ns: int | None = None
        self._has_failed = False

    def offer(self, estimate: ExtrinsicsEstimate | None, stamp_ns: int) -> None:
        """Store the estimate, if that is due."""
        if estimate and (self._written_ns is None or abs(stamp_ns - self._written_ns) >= _EVERY_NS):
            self._written_ns = stamp_ns
            self.store(estimate)

    def store(self, estimate: ExtrinsicsEstimate | None) -> None:
        """Store the node's settings, with these extrinsics in the place of its own."""
        if not (self._name and estimate):
            return
        found = settings_of(estimate.base_from_camera)
        values = {f"camera.{name}": round(value, 3) for name, value in found.items()}
        defaults = dotted(Settings())
        own = {
            key: value for key, value in dotted(self._settings).items() if value != defaults[key]
        }
        try:
            self._write(settings_text(settings_from(own | values), only_given=True).encode())
        except (GazeFusionError, OSError) as error:
            if not self._has_failed:
                self._note(f"The extrinsics are not stored in recording.extrinsics_file: {error}")
            self._has_failed = True

    def _write(self, content: bytes) -> None:
        path = path_of(self._name)
        if path.exists() and not (path.is_file() and path.read_bytes().startswith(_HEADER)):
            raise GazeFusionError(f"{path} is not the node's own. Name another file.")
        write_output(path, _HEADER + content)
