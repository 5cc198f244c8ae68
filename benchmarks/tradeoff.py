"""Lead in real crashes against nuisance on ordinary roads, as the advisory's threshold varies.

Each clip is tracked once, and then warned of at each threshold, as `train tracker` does it. To show
how much the choice flatters, each clip is also scored at the threshold that the other clips prefer.
"""

import argparse
import os
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from benchmarks.clips import CLIPS, CORNERS, VARIANTS, Variant, load_detector, truth_of
from benchmarks.reference import MODELS
from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.learning.tracker.clips import Clip, Outcome
from gaze_fusion_ros.learning.tracker.hazard_training import figures, left_out
from gaze_fusion_ros.parameters import load_parameters

FACTORS = (0.25, 0.4, 0.6, 0.8, 1.0, 1.3, 1.7)
"""On the probabilities that a conflict and an advisory take. 1 is the default."""
COLUMNS = ("Warned 1 s ahead", "Warned 0.5 s ahead", "Nuisances in crashes", "Nuisances elsewhere")


def outcomes_of(kind: str, video: Variant) -> list[Outcome]:
    """Return the clip's outcome at each factor."""
    parameters = load_parameters(Settings().tracking)
    rows = video.truth(truth_of(kind).get(video.path.stem, []))
    party = {row["frame"]: np.array([row[corner] for corner in CORNERS]) for row in rows}
    with Drive(video, Settings()) as drive:
        clip = Clip.of(drive, drive.settings, parameters, party or None, load_detector)
    usual = parameters.hazards
    scaled = (
        replace(
            usual,
            conflict_probability=factor * usual.conflict_probability,
            advisory_probabilities=tuple(factor * each for each in usual.advisory_probabilities),
        )
        for factor in FACTORS
    )
    return list(map(clip.outcome, scaled))


def totals(outcomes: list[Outcome]) -> tuple[int, int, int, int]:
    """Return the figures of `COLUMNS`."""
    return tuple(map(figures(outcomes).get, COLUMNS))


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
    parser.add_argument("--clips", default="*", metavar="PATTERN", help="such as 'dada-5-*'")
    parser.add_argument("--picture", type=Path, help="draw the curve into this PNG file")
    options = parser.parse_args()
    os.environ.setdefault("GAZE_FUSION_MODELS", str(MODELS))
    table = []
    for kind in ("crashes", "ordinary"):
        for path in sorted((CLIPS / kind).glob(f"{options.clips}.mp4")):
            table.append(outcomes_of(kind, Variant(path, options.variant)))
            print(path.stem, file=sys.stderr)
    rows = [totals(column) for column in map(list, zip(*table, strict=True))]
    # With the strictest first, it wins a tie, and no other is barred for warning later than it.
    chosen = totals(left_out([row[::-1] for row in table], np.zeros(len(FACTORS))))
    print("|", " | ".join(("Factor", *COLUMNS)), "|")
    for name, row in (*zip(FACTORS, rows, strict=True), ("Left out", chosen)):
        print("|", " | ".join(map(str, (name, *row))), "|")
    if options.picture:
        draw(rows, sum(not np.isnan(row[0].lead_s) for row in table), options.picture)


if __name__ == "__main__":
    main()
