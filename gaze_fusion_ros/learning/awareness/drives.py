"""The user's drives, replayed to get the frame at each pause."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.adapters.replay_folder import SUMMARY
from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.adapters.settings_file import dotted, settings_from
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.detection.detector import lanes_for_throughput
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.feedback import Note, Progress
from gaze_fusion_ros.learning.awareness.answers import STAMP_TOLERANCE_NS
from gaze_fusion_ros.results import FrameResult
from gaze_fusion_ros.stored import read_stored

# The recording may stop a moment before the pause is noted.
_OLDEST_FRAME_NS = 250_000_000
# The features do not depend on these. They make `awareness` the paper's baseline 1.
_BASELINE_1 = {
    "awareness.method": "fixation_rule",
    "awareness.radius_deg": 2.5,
    "awareness.dwell_s": 0.12,
    "awareness.window_s": 10.0,
}


class _Replayed(BaseModel):
    """What we need of a replay's summary."""

    format_version: Literal[1]
    bag: str
    settings: dict[str, dict[str, Any]]


@dataclass(frozen=True, slots=True, eq=False)
class Source:
    """A drive as the user named it, and how to replay it."""

    path: Path
    bag: Path
    settings: Settings

    @classmethod
    def of(cls, path: Path, given: Settings) -> Source:
        """Take a bag, or a replay's folder. Settings that were given overrule the replay's."""
        bag, values = path, dict[str, Any]()
        if (path / SUMMARY).is_file():
            bag, values = _replayed(path / SUMMARY)
        return cls(path, bag, settings_from(values | dotted(given, only_given=True) | _BASELINE_1))

    def is_called(self, name: str) -> bool:
        """Tell whether the name is a part of the path, such as `p07` of `study/p07/bag`."""
        path, part = self.path.absolute(), name.replace("\\", "/").strip("/").removeprefix("./")
        texts = (f"{each}/".casefold() for each in (path, path.parent / path.stem))
        return any(f"/{part.casefold()}/" in text for text in texts)

    def frames_at(
        self,
        stamps_ns: Iterable[int],
        report: Note,
        progress: Progress,
    ) -> dict[int, FrameResult]:
        """Return the last frame before each of those stamps that lie within the drive."""
        wanted, found = sorted(set(stamps_ns)), dict[int, FrameResult]()
        with Drive(self.bag, self.settings, "shown") as drive:
            run = Run(drive.settings, lanes_for_throughput(), report)
            if drive.needs_detector:
                run.prepare(drive.camera.lens)
            for done, result in enumerate(run.results(drive), 1):
                first = bisect_left(wanted, result.stamp_ns - STAMP_TOLERANCE_NS)
                last = bisect_right(wanted, result.stamp_ns + _OLDEST_FRAME_NS)
                for stamp_ns in wanted[first:last]:
                    if stamp_ns not in found or found[stamp_ns].stamp_ns < result.stamp_ns:
                        found[stamp_ns] = result
                progress(done, drive.frames)
            for loss in drive.losses:
                report(loss)
        return found


def _replayed(summary: Path) -> tuple[Path, dict[str, Any]]:
    replayed = read_stored(summary, _Replayed, "the replay's summary", "Give the bag itself.")
    if not Path(replayed.bag).exists():
        raise GazeFusionError(
            f"{summary.parent} is a replay of {replayed.bag}, which is no longer there. The "
            "features are computed from the bag, so give its new place instead."
        )
    sections = replayed.settings.items()
    values = {f"{name}.{key}": value for name, each in sections for key, value in each.items()}
    return Path(replayed.bag), values
