"""AxANet without attention, and with predicted attention in each of the five aggregations.

Real hazards are cross-validated by clip. The simulator's tasks are trained on the drives of one
seed, and tested on those of another. Most of the first run's time goes into the cached encoding.
"""

import csv
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import torch

from benchmarks.figures import figure
from benchmarks.reference import DATA
from gaze_fusion_ros.cli.axanet import DETR, EPOCHS
from gaze_fusion_ros.detection.attention.still import StillGenerator
from gaze_fusion_ros.detection.classes import Kind
from gaze_fusion_ros.formats.tables.picture_labels import (
    PictureLabels,
    read_picture_labels,
    write_picture_labels,
)
from gaze_fusion_ros.formats.video.reader import Video
from gaze_fusion_ros.research.ablation import ablate
from gaze_fusion_ros.research.axanet.boxes import is_hit
from gaze_fusion_ros.research.axanet.encoder import ImageEncoder
from gaze_fusion_ros.research.axanet.examples import (
    Inputs,
    Targets,
    hazard_classes,
    read_inputs,
    read_targets,
)
from gaze_fusion_ros.research.axanet.network import AGGREGATIONS, CHOICES, NO_ATTENTION
from gaze_fusion_ros.research.axanet.training import (
    accuracies,
    best_constant,
    folds,
    predict,
    train,
)
from gaze_fusion_ros.simulation.pictures.hazards import write_hazard_pictures

FOLDS, TRAINING_PICTURES, TEST_PICTURES = 3, 400, 160
REAL, CONSTANT = "Hazard, real", "Best constant in training"
SIMULATED = {"hazard_box": "Hazard", "affordance": "Affordance", "anomaly_box": "Anomaly"}


class Trial:
    """Pictures, and the masks of those that are held out in turn."""

    def __init__(
        self, rows: list[PictureLabels], held_out: list[torch.Tensor], encoder: ImageEncoder
    ) -> None:
        self.inputs = read_inputs(rows, encoder, StillGenerator.bundled())
        self.targets, self.classes = read_targets(rows), len(hazard_classes(rows))
        self.held_out = held_out

    def scores(self, arm: str, seed: int) -> dict[str, float]:
        """Return the accuracies over all held-out pictures."""
        answers = Targets.joined([self._answers(arm, seed, held) for held in self.held_out])
        return accuracies(answers, Targets.joined([self.targets[held] for held in self.held_out]))

    def _answers(self, arm: str, seed: int, held: torch.Tensor) -> Targets:
        inputs, targets = self.inputs[~held], self.targets[~held]
        if arm == CONSTANT:
            return best_constant(targets, int(held.sum()))
        network = train(inputs, targets, self.classes, arm, epochs=EPOCHS, seed=seed)
        return predict(network, self.inputs[held])


def write_crashes(out: Path) -> None:
    """Write each frame in which the other party of a crash has a box, with its clip as group."""
    with (DATA / "clips/crashes.csv").open() as table:
        labelled = list(csv.DictReader(table))
    rows = []
    for clip, of_clip in groupby(labelled, itemgetter("clip")):
        boxes = {int(r["frame"]): itemgetter("x1", "y1", "x2", "y2")(r) for r in of_clip}
        video = Video(DATA / f"clips/crashes/{clip}.mp4")
        for number, pixels in video.unconverted_frames():
            if number in boxes:
                path = out / f"{clip}-{number}.jpg"
                cv2.imwrite(str(path), pixels(video.size))
                rows.append(PictureLabels(path, clip, hazard_box=tuple(map(float, boxes[number]))))
    write_picture_labels(out, rows)


def tallest_road_user(inputs: Inputs) -> torch.Tensor:
    """Return DETR's box with the greatest product of height and score, which needs no training."""
    merits = inputs.scores[..., : Kind.TRAFFIC_LIGHT].sum(2) * inputs.boxes[..., 3]
    return inputs.boxes[torch.arange(len(inputs)), merits.argmax(1)]


def trials(scratch: Path) -> tuple[Trial, Trial]:
    """Return the real one and the simulated one."""
    encoder, simulated = ImageEncoder(DETR), []
    write_crashes(scratch)
    real = read_picture_labels(scratch)
    fold = folds([row.group for row in real], FOLDS)
    for seed, count in enumerate((TRAINING_PICTURES, TEST_PICTURES)):
        write_hazard_pictures(scratch / str(seed), count, seed)
        simulated += read_picture_labels(scratch / str(seed))
    return (
        Trial(real, [fold == number for number in range(FOLDS)], encoder),
        Trial(simulated, [torch.arange(len(simulated)) >= TRAINING_PICTURES], encoder),
    )


def main() -> None:
    """Print the table, in which a box is scored by Box Accuracy."""
    with TemporaryDirectory() as scratch:
        real, simulated = trials(Path(scratch))

    def row(arm: str, seed: int) -> dict[str, float]:
        drawn = simulated.scores(arm, seed)
        titled = {title: drawn[name] for name, title in SIMULATED.items()}
        return {REAL: real.scores(arm, seed)["hazard_box"], **titled}

    ablation, constant = ablate(CHOICES, row), row(CONSTANT, 0)
    print(ablation.table({CONSTANT: constant}, dict.fromkeys(AGGREGATIONS, NO_ATTENTION)))
    tallest = is_hit(tallest_road_user(real.inputs), real.targets.hazard_box).float().mean()
    print(f"{REAL}, by DETR's tallest road user: {tallest:.3f} of {len(real.inputs)} frames")
    for title, score in constant.items():
        gain = min(ablation.values(arm, title).mean() for arm in CHOICES) - score
        figure(f"AxANet's worst arm over the best constant: {title.lower()}", gain, least=0.1)


if __name__ == "__main__":
    main()
