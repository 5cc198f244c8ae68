"""What the driver hears, when, and how it is played."""

from __future__ import annotations

import io
import math
import subprocess
import time
import wave
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from gaze_fusion_ros.config import ToneSettings
from gaze_fusion_ros.live.status import Report

_RATE_HZ = 16_000
_FADE_S = 0.005  # Without it, each beep clicks.
# Most hazards lie within 15 degrees of straight ahead, where a true direction would not be heard.
_FULL_PAN = math.sin(math.radians(15))
_PAN_DEPTH = 0.6  # 12 dB between the channels. A single speaker still gives the far one.
_SILENCE_S = 0.5  # Warnings come with every frame, so a longer gap is a fault, unless expected.
_START_UP_S = 20.0  # For the sensors and the detector, before the first warnings are overdue.
_FAULT_EVERY_S = 10.0
_STUCK_S = 3.0  # Beyond a tone's own length. A sleeping sound card wakes well within this.
_INSTALL = "Run `sudo apt install alsa-utils`, or set tones.enabled to false."
_CHOOSE = "Choose a tones.device from `aplay -L`."


@dataclass(frozen=True, slots=True)
class Tone:
    """Beeps of one length, each followed by a gap."""

    pitches_hz: tuple[float, ...]
    beep_s: float
    gap_s: float
    loudness: float
    bearing_rad: float = 0.0
    """Where it comes from, positive to the left."""

    @property
    def duration_s(self) -> float:
        """How long it sounds."""
        return len(self.pitches_hz) * (self.beep_s + self.gap_s)

    def wav(self, volume: float) -> bytes:
        """Return it as a stereo WAV file.

        One channel gains what the other loses, so their mix on a mono device stays as loud. Peaks
        beyond full scale are clipped, which makes a loud tone harsher and hardly softer.
        """
        times_s = np.arange(round((self.beep_s + self.gap_s) * _RATE_HZ)) / _RATE_HZ
        envelope = np.clip(np.minimum(times_s, self.beep_s - times_s) / _FADE_S, 0, 1)
        beeps = envelope * np.sin(math.tau * np.outer(self.pitches_hz, times_s))
        pan = _PAN_DEPTH * np.clip(math.sin(self.bearing_rad) / _FULL_PAN, -1, 1)
        samples = np.outer(beeps * self.loudness * volume, [1 + pan, 1 - pan]).clip(-1, 1)
        content = io.BytesIO()
        with wave.open(content, "wb") as file:
            file.setnchannels(2)
            file.setsampwidth(2)
            file.setframerate(_RATE_HZ)
            file.writeframes((samples * 32767).astype(np.int16).tobytes())
        return content.getvalue()


# They differ in pitch, pace and contour. High and fast is heard as urgent, and falling as failure.
ALERT = Tone((2000, 2000, 2000, 2000), beep_s=0.08, gap_s=0.045, loudness=1.0)
ADVISORY = Tone((660, 880), beep_s=0.15, gap_s=0.03, loudness=0.5)
FAULT = Tone((440, 330, 220), beep_s=0.25, gap_s=0.05, loudness=0.7)
SOUND_CHECK = Tone((440,), beep_s=0.02, gap_s=0.0, loudness=0.0)


def allowed_silence_s(timeout_s: float) -> float:
    """Return after how long without a result the driver is told of a fault."""
    return max(_SILENCE_S, timeout_s)


class ToneChooser:
    """An alert repeats while it is in force, an advisory sounds once, and a fault now and then."""

    def __init__(self, now_s: float, timeout_s: float, *, is_shadow: bool) -> None:
        self.is_shadow, self._silence_s = is_shadow, allowed_silence_s(timeout_s)
        self._fault_at_s = self._camera_due_s = now_s + _START_UP_S
        self._alert_until_s = self._camera_fault_at_s = -math.inf
        self._warning_until_s = -math.inf
        self._blind_since_s = math.inf
        self._announced: set[int] = set()

    def hear(
        self,
        now_s: float,
        alerts: Mapping[int, float],
        advisories: Mapping[int, float],
        *,
        is_shadow: bool,
    ) -> Tone | None:
        """Take one frame's bearings by id, most urgent first, and return any tone to begin now."""
        self.is_shadow, self._fault_at_s = is_shadow, now_s + self._silence_s
        self._announced = self._announced.intersection(advisories).union(alerts)
        if is_shadow or now_s < self._alert_until_s:
            return None
        if alerts:
            self._alert_until_s = now_s + ALERT.duration_s
            # The alert may go on, at the next frame.
            self._warning_until_s = self._alert_until_s + self._silence_s
            return replace(ALERT, bearing_rad=next(iter(alerts.values())))
        news = [bearing for id_, bearing in advisories.items() if id_ not in self._announced]
        self._announced.update(advisories)
        if not news:
            return None
        self._warning_until_s = now_s + ADVISORY.duration_s
        return replace(ADVISORY, bearing_rad=news[0])

    def see_camera(self, now_s: float, *, is_ok: bool) -> None:
        """Take the camera's state at one frame."""
        self._camera_due_s = now_s + self._silence_s
        self._blind_since_s = math.inf if is_ok else now_s

    def miss_camera(self) -> None:
        """Take a result that another input gave. The camera may be silent as long as without it."""
        self._blind_since_s = min(self._blind_since_s, self._camera_due_s)

    def wait(self, now_s: float) -> Tone | None:
        """Let time pass, and return the fault tone if it is due."""
        # What a faulty camera still sees is more urgent than its fault.
        is_blind = now_s >= max(self._blind_since_s, self._camera_fault_at_s, self._warning_until_s)
        if self.is_shadow or not (is_blind or now_s >= self._fault_at_s):
            return None
        self._fault_at_s = self._camera_fault_at_s = now_s + _FAULT_EVERY_S
        return FAULT


class Speaker:
    """Plays one tone at a time. A new one cuts the last one short."""

    def __init__(self, settings: ToneSettings) -> None:
        self.volume = settings.volume
        # A bare `hw:` card refuses stereo if it has one channel. ALSA's plug layer mixes it down.
        self._device = ("plug" if settings.device.startswith("hw:") else "") + settings.device
        self._playing: subprocess.Popen[bytes] | None = None
        self._stuck_at_s = 0.0
        self._fault: str | None = None

    def play(self, tone: Tone) -> None:
        """Begin a tone, and return at once: it is smaller than a pipe's buffer."""
        self.stop()
        try:
            self._playing = subprocess.Popen(
                ["aplay", "--quiet", f"--device={self._device}"],
                stdin=subprocess.PIPE,
                stderr=subprocess.PIPE,
            )
        except OSError as error:
            self._fault = f"aplay does not start ({error.strerror}). {_INSTALL}"
            return
        self._stuck_at_s = time.monotonic() + tone.duration_s + _STUCK_S
        assert self._playing.stdin
        with suppress(BrokenPipeError), self._playing.stdin as sound:
            sound.write(tone.wav(self.volume))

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
            return Report("tones", "OK", f"playing on {self._device}")
        return Report("tones", "ERROR", f"The driver hears nothing: {self._fault}")

    def _collect(self) -> None:
        if self._playing and self._playing.poll() is not None:
            with self._playing as ended:
                assert ended.stderr
                complaint = ended.stderr.read().decode(errors="replace").strip()
            last_line = complaint.rpartition("\n")[2] or "aplay failed"
            self._fault = f"{last_line}. {_CHOOSE}" if ended.returncode else None
            self._playing = None
