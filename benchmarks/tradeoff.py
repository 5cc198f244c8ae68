"""Lead in real crashes against nuisance on ordinary roads, as the advisory's threshold varies.

Each clip goes through the front end once, and then through the core at each threshold. To show how
much the choice flatters, each clip is also scored at the threshold that the other clips prefer.
"""

import argparse
import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from benchmarks.clips import CLIPS, VARIANTS, Variant, frames_of, scored
from benchmarks.fixtures.scene import play
from benchmarks.reference import MODELS
from gaze_fusion_ros.config import Settings, TrackingSettings
from gaze_fusion_ros.formats.frames_jsonl import frame_line
from gaze_fusion_ros.parameters import load_parameters
from gaze_fusion_ros.pipeline import Pipeline

FACTORS = (0.25, 0.4, 0.6, 0.8, 1.0, 1.3, 1.7)
"""On the probabilities that a conflict and an advisory take. 1 is the default."""
NUISANCE_COST = 0.5
"""Of one needless warning, where a crash that is warned of a second ahead gains 1."""


@dataclass(frozen=True)
class Outcome:
    """One clip at one threshold."""

    lead_s: float
    """NaN for an ordinary clip."""
    nuisances: int
    """Road users that were warned about needlessly."""

    @property
    def worth(self) -> float:
        """What the choice of a threshold maximises."""
        gains = (self.lead_s >= 0.99) + (self.lead_s >= 0.49)
        return gains / 2 - NUISANCE_COST * self.nuisances


def settings_at(factor: float, scratch: Path) -> Settings:
    """Return the defaults with the thresholds scaled."""
    usual, file = load_parameters(TrackingSettings()).hazards, scratch / f"{factor}.json"
    hazards = {
        "conflict_probability": factor * usual.conflict_probability,
        "advisory_probabilities": [factor * each for each in usual.advisory_probabilities],
    }
    file.write_text(json.dumps({"format_version": 1, "hazards": hazards}))
    return Settings(tracking=TrackingSettings(parameters_file=str(file)))


def outcomes_of(kind: str, clip: Variant, scratch: Path) -> list[Outcome]:
    """Return the clip's outcome at each factor."""
    frames, outcomes = frames_of(clip), []
    (folder := scratch / kind / clip.path.stem).mkdir(parents=True)
    for factor in FACTORS:
        results = play(frames, Pipeline(settings_at(factor, scratch)))
        (folder / "frames.jsonl").write_bytes(b"".join(map(frame_line, results)))
        if kind == "crashes":
            found = scored(kind, [clip], scratch)
            outcomes.append(Outcome(found["leads_s"][clip.path.stem], found["warned_about_others"]))
        else:
            outcomes.append(Outcome(np.nan, len({w.id for r in results for w in r.warnings})))
    return outcomes


def totals(outcomes: list[Outcome]) -> tuple[int, int, int, int]:
    """Return the crashes warned of 1 s and 0.5 s ahead, and the nuisances in each set."""
    leads_s, nuisances = np.transpose([(each.lead_s, each.nuisances) for each in outcomes])
    is_crash = ~np.isnan(leads_s)
    warned = ((leads_s >= least_s - 0.01).sum() for least_s in (1, 0.5))
    return (*warned, int(nuisances[is_crash].sum()), int(nuisances[~is_crash].sum()))


def left_out(table: list[list[Outcome]]) -> list[Outcome]:
    """Return each clip's outcome at the strictest of the thresholds that the others like best."""
    worths = np.array([[each.worth for each in row] for row in table])
    choices = len(FACTORS) - 1 - (worths.sum(axis=0) - worths)[:, ::-1].argmax(axis=1)
    return [row[choice] for row, choice in zip(table, choices, strict=True)]


def draw(rows: list[tuple[int, int, int, int]], crashes: int, file: Path) -> None:
    """Draw both leads over the nuisances, with a ring round the default."""
    picture, ink = np.full((400, 640, 3), 255, np.uint8), (60, 60, 60)
    nuisances = [others + ordinary for _, _, others, ordinary in rows]
    most = 5 * (max(nuisances) // 5 + 1)

    def place(nuisance: float, warned: float) -> tuple[int, int]:
        return round(60 + 550 * nuisance / most), round(340 - 300 * warned / crashes)

    def write(text: str, x: int, y: int, colour: tuple = ink) -> None:
        cv2.putText(picture, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.5, colour, 1, cv2.LINE_AA)

    for warned in range(0, crashes + 1, 5):
        cv2.line(picture, place(0, warned), place(most, warned), (225, 225, 225))
        write(f"{warned:2}", 30, place(0, warned)[1] + 5)
    for nuisance in range(0, most + 1, most // 5):
        write(str(nuisance), place(nuisance, 0)[0] - 6, 360)
    write(f"Crashes of {crashes} that are warned of in time. The ring is the default.", 30, 22)
    write("Road users warned about needlessly, in the crashes and the ordinary clips", 30, 388)
    for column, text, colour in ((0, "1 s ahead", (170, 90, 0)), (1, "0.5 s ahead", (0, 110, 215))):
        points = [place(x, row[column]) for x, row in zip(nuisances, rows, strict=True)]
        cv2.polylines(picture, [np.array(points)], False, colour, 2, cv2.LINE_AA)  # noqa: FBT003
        for point in points:
            cv2.circle(picture, point, 4, colour, -1, cv2.LINE_AA)
        cv2.circle(picture, points[FACTORS.index(1)], 10, ink, 2, cv2.LINE_AA)
        write(text, points[0][0] - 90, points[0][1] + (25, -12)[column], colour)
    cv2.imwrite(str(file), picture)


def main() -> None:
    """Print a row a threshold, and one for the clips left out."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--variant", choices=VARIANTS, default=VARIANTS[0])
    parser.add_argument("--picture", type=Path, help="draw the curve into this PNG file")
    options = parser.parse_args()
    os.environ.setdefault("GAZE_FUSION_MODELS", str(MODELS))
    table = []
    with TemporaryDirectory() as scratch:
        for kind in ("crashes", "ordinary"):
            for path in sorted((CLIPS / kind).glob("*.mp4")):
                table.append(outcomes_of(kind, Variant(path, options.variant), Path(scratch)))
                print(path.stem, file=sys.stderr)
    rows = [totals(column) for column in map(list, zip(*table, strict=True))]
    print("| Factor | Warned 1 s ahead | 0.5 s ahead | About others | On ordinary roads |")
    for name, row in (*zip(FACTORS, rows, strict=True), ("Left out", totals(left_out(table)))):
        print("|", " | ".join(map(str, (name, *row))), "|")
    if options.picture:
        draw(rows, sum(not np.isnan(row[0].lead_s) for row in table), options.picture)


if __name__ == "__main__":
    main()
