"""Simulated drives give the committed results. After a deliberate change, `make references`."""

from dataclasses import dataclass

import pytest

from tests.references.drives import DRIVES, values

# What each number may differ by for boxes: a few units of the last digit that a replay writes.
MARGINS = {
    "box": 0.2,
    "position": 0.005,
    "velocity": 0.005,
    "forecast": 0.015,
    "sigma_m": 0.005,
    "ttc_s": 0.02,
    "awareness": 0.005,
    "speed_mps": 0.005,
    "yaw_rate_rps": 0.0003,
    "direction_deg": 0.03,
}


@dataclass(frozen=True)
class Tolerance:
    margins: float
    relative: float
    outliers: float
    """The share of each field's values that may lie outside, as where a threshold is just met."""


BOXES = Tolerance(margins=1, relative=0, outliers=0)
# Drawing, JPEG and the network's sums differ between libraries and CPUs, and the boxes with them.
PICTURES = Tolerance(margins=15, relative=0.03, outliers=0.2)


def differences(found, stored, tolerance):
    """Return a line for each value outside the tolerance, in the fields that have too many."""
    found, stored, fields = dict(values(found)), dict(values(stored)), {}
    for path in stored | found:
        field = tuple(key for key in path if isinstance(key, str))
        new, old = found.get(path, "absent"), stored.get(path, "absent")
        expected = old
        if isinstance(old, float):
            margin = MARGINS[field[-1]] * tolerance.margins
            relative = 0 if field[-1] == "box" else tolerance.relative
            expected = pytest.approx(old, abs=margin, rel=relative)
        line = f"frame {path[0]}, {'.'.join(map(str, path[1:]))}: {new}, was {old}"
        fields.setdefault(field, []).append(None if new == expected else line)
    lines = []
    for compared in fields.values():
        outside = list(filter(None, compared))
        # A value that is rare in a drive, such as a null, may also come or go by one frame.
        allowed = max(1, tolerance.outliers * len(compared)) if tolerance.outliers else 0
        lines += outside if len(outside) > allowed else []
    return lines


def changes(drive, folder, *options):
    found, stored = drive.replayed(folder, *options), drive.stored()
    assert len(found) == len(stored)
    return differences(found, stored, PICTURES if drive.pictures else BOXES)


@pytest.mark.parametrize("drive", DRIVES, ids=lambda drive: drive.name)
def test_a_drive_gives_its_committed_results(drive, tmp_path):
    lines = changes(drive, tmp_path)
    remedy = f"{len(lines)} values changed. If that is meant, run `make references`."
    assert not lines, "\n".join([remedy, *lines[:20]])


def test_a_slightly_different_setting_is_noticed(tmp_path):
    assert changes(DRIVES[0], tmp_path, "--set", "gaze.sigma_deg=1.6")
