"""The node that sounds the warnings, and their absence."""

from __future__ import annotations

import time
from typing import Any

from rclpy.qos import qos_profile_sensor_data

from gaze_fusion_ros.config import CAMERAS, Settings
from gaze_fusion_ros.formats.ros.outputs import OUTPUT_TYPES, STATUS, WARNINGS
from gaze_fusion_ros.live.tones import SOUND_CHECK, Speaker, ToneChooser
from gaze_fusion_ros.nodes.message_classes import CLASSES
from gaze_fusion_ros.nodes.parameters import NodeWithOverrides, Parameters
from gaze_fusion_ros.nodes.process import Diagnostics, node_options, relative, steady_timer

_WATCH_S = 0.1
_SETTINGS = ("tones.", "warnings.mode", "live.timeout_s")


class ToneNode(NodeWithOverrides):
    """It follows the study mode that the warnings carry, and its own setting until they come."""

    _speaker: Speaker | None = None  # rclpy also destroys a node whose constructor has raised.

    def __init__(self, settings: Settings | None = None) -> None:
        super().__init__("tones", **node_options(settings))
        appliers = {"tones.volume": self._set_volume, "warnings.mode": self._set_mode}
        parameters = Parameters(self, lambda: True, prefixes=_SETTINGS, appliers=appliers)
        parameters.follow()
        settings = parameters.settings()
        self._speaker = Speaker(settings.tones) if settings.tones.enabled else None
        self._chooser = ToneChooser(
            time.monotonic(), settings.live.timeout_s, is_shadow=settings.warnings.mode == "shadow"
        )
        self._diagnostics = Diagnostics(self)
        steady_timer(self, _WATCH_S, self._watch)
        if self._speaker:
            # Silent, but a sound card that is missing shows now and not at the first alert.
            self._speaker.play(SOUND_CHECK)
            for topic, take in ((WARNINGS, self._hear), (STATUS, self._see_status)):
                kind = CLASSES[OUTPUT_TYPES[topic]]
                self.create_subscription(kind, relative(topic), take, qos_profile_sensor_data)

    def destroy_node(self) -> None:
        """Fall silent."""
        if self._speaker:
            self._speaker.stop()
        super().destroy_node()

    def _set_volume(self, settings: Settings) -> None:
        if self._speaker:
            self._speaker.volume = settings.tones.volume

    def _set_mode(self, settings: Settings) -> None:
        self._chooser.is_shadow = settings.warnings.mode == "shadow"

    def _hear(self, message: Any) -> None:
        warnings = message.warnings
        alerts = {w.road_user_id: w.bearing_rad for w in warnings if w.level == w.LEVEL_ALERT}
        advisories = {
            w.road_user_id: w.bearing_rad for w in warnings if w.level == w.LEVEL_ADVISORY
        }
        is_shadow = message.mode == message.MODE_SHADOW
        tone = self._chooser.hear(time.monotonic(), alerts, advisories, is_shadow=is_shadow)
        if tone and self._speaker:
            self._speaker.play(tone)

    def _see_status(self, message: Any) -> None:
        # A further camera does not take the main one's place, as it may look elsewhere.
        lists = [source.state for source in message.sources if source.role not in CAMERAS]
        if message.camera == message.CAMERA_ABSENT and message.STATE_OK in lists:
            self._chooser.see_camera(time.monotonic(), is_ok=True)
        elif message.camera in (message.CAMERA_ABSENT, message.CAMERA_LOST):
            self._chooser.miss_camera()
        else:
            self._chooser.see_camera(time.monotonic(), is_ok=message.camera == message.CAMERA_OK)

    def _watch(self) -> None:
        if self._speaker:
            if tone := self._chooser.wait(time.monotonic()):
                self._speaker.play(tone)
            self._diagnostics.update([self._speaker.report()])
