"""Plays tones through ALSA's `aplay`, so that a stuck sound card cannot hold up a node."""

from __future__ import annotations

import subprocess
import time
from contextlib import suppress

from gaze_fusion_ros.adapters.live.reports import Report
from gaze_fusion_ros.adapters.live.tones import SOUND_CHECK, Tone
from gaze_fusion_ros.config import ToneSettings

_STUCK_S = 3.0  # Beyond a tone's own length. A sleeping sound card wakes well within this.
_INSTALL = "Run `sudo apt install alsa-utils`, or set tones.enabled to false."
_CHOOSE = "Choose a tones.device from `aplay -L`."


class Speaker:
    """Plays one tone at a time. A new one cuts the last one short."""

    def __init__(self, settings: ToneSettings) -> None:
        self._settings = settings
        self._playing: subprocess.Popen[bytes] | None = None
        self._stuck_at_s = 0.0
        self._fault: str | None = None

    def play(self, tone: Tone) -> None:
        """Begin a tone, and return at once: it is smaller than a pipe's buffer."""
        self.stop()
        try:
            self._playing = subprocess.Popen(
                ["aplay", "--quiet", f"--device={self._settings.device}"],
                stdin=subprocess.PIPE,
                stderr=subprocess.PIPE,
            )
        except OSError as error:
            self._fault = f"aplay does not start ({error.strerror}). {_INSTALL}"
            return
        self._stuck_at_s = time.monotonic() + tone.duration_s + _STUCK_S
        assert self._playing.stdin
        with suppress(BrokenPipeError), self._playing.stdin as sound:
            sound.write(tone.wav(self._settings.volume))

    def sound_check(self) -> Report:
        """Play silence to its end, and say whether that worked."""
        self.play(SOUND_CHECK)
        while (report := self.report()) and self._playing:
            time.sleep(0.02)
        return report

    def stop(self) -> None:
        """Fall silent."""
        self._collect()
        if self._playing:
            with self._playing:
                self._playing.kill()
            self._playing = None

    def report(self) -> Report:
        """Say whether the last tone that ran to its end could be played."""
        self._collect()
        if self._playing and time.monotonic() > self._stuck_at_s:
            self.stop()
            self._fault = f"a tone never ends, so the sound card is busy or stuck. {_CHOOSE}"
        if self._fault is None:
            return Report("tones", "OK", f"playing on {self._settings.device}")
        return Report("tones", "ERROR", f"The driver hears nothing: {self._fault}")

    def _collect(self) -> None:
        if self._playing and self._playing.poll() is not None:
            with self._playing as ended:
                assert ended.stderr
                complaint = ended.stderr.read().decode(errors="replace").strip()
            last_line = complaint.rpartition("\n")[2] or "aplay failed"
            self._fault = f"{last_line}. {_CHOOSE}" if ended.returncode else None
            self._playing = None
