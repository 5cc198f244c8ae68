"""A log of position or speed, and where it lies on the road camera's clock.

A dash camera's date is often its local time marked as UTC, or minutes off, or that of the file's
end. So the speed and the turns that the camera itself sees come first, and a date serves only where
they show too little, and do not contradict it.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gaze_fusion_ros.adapters.joining.road import RoadRecording
from gaze_fusion_ros.adapters.joining.seen_motion import MotionMatch, matches
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.drive_files import DriveFiles
from gaze_fusion_ros.formats.tracks.formats import read_track
from gaze_fusion_ros.samples import GnssFix, GroundVelocity, Twist
from gaze_fusion_ros.support.limits import MATCHED_TRACK_H

_ZONES_H = (*range(-12, 15), -9.5, -3.5, -2.5, 3.5, 4.5, 5.5, 5.75, 6.5, 9.5, 10.5, 12.75, 13.75)
# A log with a point a second is as long as its video to within this.
_SAME_LENGTH_S = 1.5
_GIVE_IT = "Give --track-offset, the seconds from the first road frame to the track's first point."


class JoinedTrack:
    """Raises `GazeFusionError` if the track cannot be aligned."""

    def __init__(self, path: Path, files: DriveFiles, road: RoadRecording) -> None:
        self.track, self._path, self._road = read_track(path), path, road
        self._length_s = float(self.track.times_s[-1])
        self.offset_s, source = self._find_offset(files)
        if self._shared_s(self.offset_s) <= 0:
            raise GazeFusionError(
                f"The track and the road do not overlap in time. With an offset of "
                f"{self.offset_s:.1f} s, {source}, {path} runs to "
                f"{self.offset_s + self._length_s:.1f} s and the road from 0 to "
                f"{road.length_s:.1f} s. Check that they are of one drive. {_GIVE_IT}"
            )
        times_s = (road.footage.stamps_ns - road.start_ns) / 1e9 - self.offset_s
        known_s = np.isfinite(self.track.speed_mps(times_s)).mean() * road.length_s
        self.notes = [
            f"Track offset: {self.offset_s:.2f} s, {source}.",
            f"The track gives the speed for {known_s:.1f} s of the road's {road.length_s:.1f} s.",
        ]

    def samples(self, span: range) -> Iterator[GnssFix | GroundVelocity | Twist]:
        """Yield what falls within these stamps of the road, in order."""
        first_ns = self._road.start_ns + round(self.offset_s * 1e9)
        return self.track.samples(first_ns - int(self.track.stamps_ns[0]), span)

    def _find_offset(self, files: DriveFiles) -> tuple[float, str]:
        if files.track_offset_s is not None:
            return files.track_offset_s, "as given"
        if files.offset_s is not None and not (files.gaze or files.is_recording):
            raise GazeFusionError(f"--offset is for an eye tracker's recording. {_GIVE_IT}")
        if files.wall_clock and (by_date_s := self._by_date_s()) is not None:
            return by_date_s, "from the wall clocks"
        match: MotionMatch | None = None
        # A head turns on its own.
        is_matched = not self._road.camera.is_head_worn and self._length_s <= MATCHED_TRACK_H * 3600
        for match in matches(self._road, self.track) if is_matched else ():
            if (offset_s := match.sure_offset_s()) is not None:
                return offset_s, "from the speed and the turns that the camera sees"
        guesses = self._guesses()
        fitting = [each for each in guesses if not (match and match.contradicts(each[0]))]
        if len(fitting) == 1:
            return fitting[0]
        dates = "The dates put them at different times"
        if self._by_date_s() is None:
            dates = "One of them has no date"
        if guesses:
            dates = "The dates fit in several time zones" if fitting else "Where their times fit"
            dates += "" if fitting else ", the camera sees another motion"
        either = " If both clocks were set right, --wall-clock takes theirs." * bool(fitting)
        motion = "its speed and turns match the camera's at no one time"
        if self._length_s > MATCHED_TRACK_H * 3600:
            motion = f"a track of over {MATCHED_TRACK_H} hours is not searched for its motion"
        raise GazeFusionError(
            f"The track {self._path} cannot be aligned with the road camera. {dates}, and "
            f"{motion}. {_GIVE_IT}{either}"
        )

    def _guesses(self) -> list[tuple[float, str]]:
        """Return the offsets that the files' own times suggest, each with its source."""
        guesses = []
        if (by_date_s := self._by_date_s()) is not None:
            enough_s = min(self._length_s, self._road.length_s) / 2
            for zone_h in _ZONES_H:
                if self._shared_s(offset_s := by_date_s + 3600 * zone_h) > enough_s:
                    zone = f", with the camera's clock {zone_h:+g} h from the track's" * bool(
                        zone_h
                    )
                    guesses.append((offset_s, f"from their dates{zone}"))
        # Such a log is the camera's own. Its date may be that of the video's end.
        if not guesses and abs(self._length_s - self._road.length_s) <= _SAME_LENGTH_S:
            guesses.append((0.0, "since it is as long as the road's recording"))
        return [(at_s, f"{source}, which its motion could not confirm") for at_s, source in guesses]

    def _by_date_s(self) -> float | None:
        is_known = self.track.is_dated and self._road.is_dated
        return (int(self.track.stamps_ns[0]) - self._road.start_ns) / 1e9 if is_known else None

    def _shared_s(self, offset_s: float) -> float:
        return min(offset_s + self._length_s, self._road.length_s) - max(offset_s, 0)
