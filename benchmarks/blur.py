"""The share of labelled pedestrians' heads that `--blur` covers: python -m benchmarks.blur."""

import csv
from collections import defaultdict

import numpy as np

from benchmarks.fixtures.reference_data import DATA, MODELS
from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.support.arrays import Bools, Floats

# The middle half of the top sixth of a pedestrian's box, in shares of that box.
HEAD = np.array([(u, v) for u in (0.25, 0.5, 0.75) for v in (0, 1 / 12, 1 / 6)])
GRID = np.stack(np.meshgrid(np.linspace(0, 1, 32), np.linspace(0, 1, 18)), axis=-1).reshape(-1, 2)


def covered(points: Floats, boxes: Floats) -> Bools:
    """Tell which points lie in any of the boxes."""
    return ((points[:, None] >= boxes[:, :2]) & (points[:, None] <= boxes[:, 2:])).all(2).any(1)


def main() -> None:
    """Replay the clips of pedestrians, and print the shares."""
    labelled = defaultdict(list)
    with (DATA / "clips/pedestrians.csv").open() as file:
        for row in csv.DictReader(file):
            box = np.array([float(row[key]) for key in ("x1", "y1", "x2", "y2")])
            labelled[row["clip"], int(row["frame"])].append(box)
    model = str(MODELS / "yolov4-tiny.weights")
    settings = settings_from({"detector.model": model, "outputs.blur": True})
    heads, areas = [], []
    for clip in sorted((DATA / "clips/pedestrians").glob("*.mp4")):
        with Drive(clip, settings) as drive:
            for number, (frame, _) in enumerate(Run(settings).frames(drive)):
                lens = frame.camera.lens
                areas.append(covered(GRID * (lens.width, lens.height), frame.to_blur).mean())
                for box in labelled[clip.stem, number]:
                    head = box[:2] + HEAD * (box[2:] - box[:2])
                    heads.append((box[3] - box[1], covered(head, frame.to_blur).all()))
    heights_px, is_covered = np.array(heads).T
    for least_px in 0, 100, 200:
        chosen = is_covered[heights_px >= least_px]
        print(f"Pedestrians of {least_px} px or more: {chosen.mean():.1%} of {len(chosen)} heads")
    print(f"{np.mean(areas):.0%} of the picture is blurred, over {len(areas)} frames")


if __name__ == "__main__":
    main()
