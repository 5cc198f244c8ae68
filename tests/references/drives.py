"""The simulated drives whose results are committed. `make references` renews those results."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tests.cli.command import json_lines
from tests.in_process import in_process

FOLDER = Path(__file__).parent
_EVERY = 4
"""Tracks are kept for every fourth frame, since a filter carries a change on to the next ones."""


@dataclass(frozen=True)
class ReferenceDrive:
    name: str
    simulate: str

    @property
    def pictures(self):
        return "--pictures" in self.simulate

    @property
    def file(self):
        return FOLDER / f"{self.name}.jsonl"

    def stored(self):
        return json_lines(self.file.read_text(encoding="utf-8"))

    def replayed(self, folder, *options):
        """Simulate the drive and replay it, and return what is compared of each frame."""
        drive, out = folder / "drive", folder / "out"
        in_process("simulate", *self.simulate.split(), "--out", drive)
        if self.pictures:
            calibration = f"gaze.calibration_file={drive / 'calibration.json'}"
            options = ("--model", "demo", "--set", calibration, *options)
            options = ("--set", "detector.device=cpu", "--set", "detector.precision=fp32", *options)
        in_process("replay", drive / "bag", "--out", out, *options)
        frames = json_lines((out / "frames.jsonl").read_text(encoding="utf-8"))
        return [_kept(number, frame) for number, frame in enumerate(frames)]


DRIVES = (
    ReferenceDrive("missed-left-turn", "left-turn --miss 4 5"),
    ReferenceDrive("parked-cars-in-a-bend", "bend-parked --driver biased"),
    ReferenceDrive("braking-lead", "braking-lead --driver distracted"),
    ReferenceDrive("crossing", "crossing-pedestrian --driver wandering --detector large"),
    ReferenceDrive("pedestrian-in-pictures", "pedestrian --pictures"),
)


def values(record, path=()):
    """Yield each number, word and null in nested records, with the keys that lead to it."""
    if isinstance(record, dict | list):
        for key, part in record.items() if isinstance(record, dict) else enumerate(record):
            yield from values(part, (*path, key))
    else:
        yield path, record


def _only(record, names):
    return record and {name: record[name] for name in names.split()}


def _kept(number, frame):
    kept = {
        name: [_only(warning, "id level ttc_s") for warning in frame[name]]
        for name in ("warnings", "held_back")
    }
    if number % _EVERY == 0:
        kept |= {
            "status": _only(frame["status"], "camera gaze ego"),
            "ego": _only(frame["ego"], "speed_mps yaw_rate_rps"),
            "gaze": _only(frame["gaze"], "direction_deg event"),
            "objects": [_kept_of_track(track) for track in frame["objects"]],
        }
    return kept


def _kept_of_track(track):
    return _only(track, "id class seen box position velocity ttc_s awareness phase") | {
        "sigma_m": np.sqrt(np.diag(track["covariance"])).round(3).tolist(),
        "forecast": next(place for ahead_s, *place in track["path"] if ahead_s >= 2),
    }


def renew():
    for drive in DRIVES:
        with tempfile.TemporaryDirectory() as folder:
            frames = drive.replayed(Path(folder))
        lines = [json.dumps(frame, separators=(",", ":")) + "\n" for frame in frames]
        drive.file.write_text("".join(lines), encoding="utf-8")
        print(f"{drive.file.name}: {len(frames)} frames")


if __name__ == "__main__":
    renew()
