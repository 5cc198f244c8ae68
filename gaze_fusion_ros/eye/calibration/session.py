"""From the samples of a calibration recording to a calibration."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.eye.calibration.fit import fit
from gaze_fusion_ros.eye.calibration.marker import find_marker
from gaze_fusion_ros.eye.calibration.model import EYES, Calibration, Mapping, Source, angles_of
from gaze_fusion_ros.samples import GlassesSample, HeadGaze, PupilSample, SceneImage

# The marker's direction is interpolated between two sightings no further apart than this.
_LONGEST_GAP_S = 0.13
_LEAST_CONFIDENCE = 0.8


@dataclass(frozen=True, slots=True)
class Outcome:
    """A calibration, and a sentence on each source."""

    calibration: Calibration
    findings: list[str]


class Session:
    """Collects where the marker was, and what each source read meanwhile."""

    def __init__(self) -> None:
        self._first_ns: int | None = None
        self._marker: list[tuple[float, ...]] = []
        self._readings: dict[Source, list[tuple[float, ...]]] = defaultdict(list)
        self._image_sizes: dict[Source, tuple[int, int]] = {}

    def add(self, sample: GlassesSample) -> None:
        """Take a sample, or raise `BadMessageError`."""
        self._first_ns = self._first_ns or sample.stamp_ns
        time_s = (sample.stamp_ns - self._first_ns) / 1e9
        match sample:
            case SceneImage():
                if (direction := find_marker(sample.decode(1), sample.lens)) is not None:
                    self._marker.append((time_s, *angles_of(direction)))
            case HeadGaze() if sample.direction is not None:
                self._readings["tracker"].append((time_s, *angles_of(sample.direction)))
            case PupilSample() if sample.pupil and sample.pupil.confidence >= _LEAST_CONFIDENCE:
                self._readings[EYES[sample.eye]].append((time_s, *sample.pupil.center_px))
                self._image_sizes[EYES[sample.eye]] = sample.image_size

    def finish(self, driver: str) -> Outcome:
        """Calibrate the pupils if they allow it, and else the vendor's gaze."""
        if len(self._marker) < 2:
            raise GazeFusionError(
                "the scene camera never shows the marker. Print it with `gaze-fusion calibrate "
                "--marker marker.png`, and keep its white margin in view."
            )
        if not self._readings:
            raise GazeFusionError("it holds neither a pupil nor a gaze in the scene camera.")
        mappings: dict[Source, Mapping] = {}
        findings = []
        for source in sorted(self._readings):
            try:
                mappings[source], finding = self._fit(source)
            except GazeFusionError as error:
                finding = f"refused, as {error}"
            findings.append(f"{source}: {finding}")
        if not mappings:
            raise GazeFusionError(" ".join(findings))
        chosen = {eye: mappings[eye] for eye in EYES if eye in mappings} or mappings
        calibration = Calibration(driver=driver, recorded_ns=self._first_ns or 0, mappings=chosen)
        return Outcome(calibration, findings)

    def _fit(self, source: Source) -> tuple[Mapping, str]:
        readings, targets_deg = self._paired(np.array(self._readings[source]))
        if not len(readings):
            raise GazeFusionError(
                "it has no sample from while the marker was in view. Check that its stamps are on "
                "the scene camera's clock."
            )
        found = fit(readings, targets_deg, is_curved=source != "tracker")
        finding = (
            f"error {found.mapping.error_deg:.2f} degrees at places left out; "
            f"{found.outliers} of {found.readings} samples rejected"
        )
        if source == "tracker":
            own_deg = np.median(np.hypot(*(readings - targets_deg).T))
            finding += f"; {own_deg:.2f} degrees without correction"
        size = self._image_sizes.get(source)
        return found.mapping.model_copy(update={"image_size": size}), finding

    def _paired(self, timed: Floats) -> tuple[Floats, Floats]:
        marker_s, *angles_deg = np.array(sorted(self._marker)).T
        gaps_s = np.diff(marker_s, prepend=-np.inf, append=np.inf)
        timed = timed[gaps_s[marker_s.searchsorted(timed[:, 0])] <= _LONGEST_GAP_S]
        return timed[:, 1:], np.transpose([np.interp(timed[:, 0], marker_s, a) for a in angles_deg])
