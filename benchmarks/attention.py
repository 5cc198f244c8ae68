"""The bundled generator and the explanations, against real people's fixations on stills.

    python -m benchmarks.attention [--compare DIR]

Every map that is scored comes from a fit that has not seen its image. `--compare` takes about one
minute more, and keeps the maps, the tables and the figure of `compare`.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from benchmarks.attention_drives import cost
from benchmarks.figures import figure
from benchmarks.reference import DATA, GAZE_FUSION, MODELS, run, score
from gaze_fusion_ros.config import BUNDLED_NAME, DetectorSettings
from gaze_fusion_ros.detection.attention.still import StillGenerator, cues_of, weighed
from gaze_fusion_ros.detection.detector import Detector
from gaze_fusion_ros.formats.images import read_image
from gaze_fusion_ros.research.attention import still_training
from gaze_fusion_ros.research.attention.correlation import correlation
from gaze_fusion_ros.research.attention.stills import TABLE, read_fixations, stills_of

STILLS = DATA / "fixation-stills"
DETECTOR = "--model", "yolov4-tiny", "--set", "detector.device=cpu"
SETTINGS = DetectorSettings(model=str(MODELS / "yolov4-tiny"), device="cpu")
FIRST_COLLECTION = 20
"""So many stills show European streets, and the rest Chinese ones."""


def cross_validate(out: Path) -> None:
    """Train as the bundled generator was trained, and score the held-out maps."""
    file, maps = out / "attention.json", out / "generator"
    options = "--group", "drivers", "--out", file, "--held-out", maps, "--force", *DETECTOR
    bundled = StillGenerator.bundled()
    command = *GAZE_FUSION, "train", "attention", STILLS, "--credit", bundled.credit
    print(run(*command, *options).output)
    print("That is the bundled file:", StillGenerator.read(file) == bundled)
    print(scores := score("attention", maps, STILLS))
    figure("Attention on stills: correlation, held out by image", scores["correlation"], least=0.74)


def across_places() -> None:
    """Fit on one collection of photographs, and score on the other's streets and cameras."""
    stills = stills_of(read_fixations(STILLS / TABLE, print), "drivers")
    detector = Detector(SETTINGS, one_camera=False)
    images = (read_image(still.picture) for still in stills)
    cues = [cues_of(image, detector.detect(image)) for image in images]
    heats = np.array([still.heat() for still in stills], np.float32)
    places, scores = (slice(FIRST_COLLECTION), slice(FIRST_COLLECTION, None)), []
    for training, held_out in (places, places[::-1]):
        weights = still_training.fit(cues[training], heats[training], "pixels and boxes")
        scores += [
            [
                correlation(guess, heat)
                for guess in (weighed(weights, each), heats[training].mean(0))
            ]
            for each, heat in zip(cues[held_out], heats[held_out], strict=True)
        ]
    print("Held out by collection: generator {:.3f}, mean map {:.3f}".format(*np.mean(scores, 0)))


def explain(out: Path) -> None:
    """Write each method's maps, with those of HAG-XAI trained on the other folds."""
    from gaze_fusion_ros.research.explanation.gradients import Explainer
    from gaze_fusion_ros.research.explanation.methods import heat_map
    from gaze_fusion_ros.research.explanation.training import Example, fit, folds_of, gaze_map_of
    from gaze_fusion_ros.support.explanation_method import Method

    stills = stills_of(read_fixations(STILLS / TABLE, print), "drivers")
    explainer = Explainer(Detector(SETTINGS, one_camera=False))
    passes = [explainer.backpropagate(read_image(still.picture)) for still in stills]
    examples = [Example.of(i, 0, passes[i], gaze_map_of(still)) for i, still in enumerate(stills)]
    for folder in ("explanations", "hag-xai trained"):
        (out / folder).mkdir(exist_ok=True)
    for fold in folds_of(examples)[1]:
        trained = fit([example.pair for example in fold.training])
        for example in fold.held_out:
            name, backward = stills[example.drive].picture.stem, passes[example.drive]
            heat = heat_map(backward, Method.HAG_XAI, trained, backward.input_size)
            np.save(out / "hag-xai trained" / f"{name}.npy", heat)
            for method in Method:
                heat = heat_map(backward, method, size=backward.input_size)
                np.save(out / "explanations" / f"{name}.{method.value}.npy", heat)


def compare(out: Path) -> None:
    """Print what the command makes of both groups and all maps."""
    explain(out)
    sets = [
        f"--algorithm={out / name}" for name in ("generator", "hag-xai trained", "explanations")
    ]
    options = "--human", STILLS, *sets, "--out", out, "--force"
    print(run(*GAZE_FUSION, "compare", *options).output)


def time_sizes(out: Path) -> None:
    """Print the processor time of the Python call, and of the whole command on one image."""
    generator, still = StillGenerator.bundled(), read_image(min((STILLS / "images").iterdir()))
    print("| Image | `for_image`, ms | Command, s | With `--no-boxes`, s |\n|---|---|---|---|")
    for size in ((320, 240), (1920, 1080), (7680, 4320)):
        cv2.imwrite(str(path := out / "sized.jpg"), image := cv2.resize(still, size))
        started_s = time.process_time()
        for _ in range(50):
            generator.for_image(image)
        call_ms = (time.process_time() - started_s) / 50 * 1e3
        command = *GAZE_FUSION, "attention", path, "--out", out / "sized", "--force", *DETECTOR
        with_boxes, without = (run(*command, flag).cpu_s for flag in ("--boxes", "--no-boxes"))
        print(f"| {size[0]}x{size[1]} | {call_ms:.1f} | {with_boxes:.1f} | {without:.1f} |")


def main() -> None:
    """Score, compare and time."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compare", type=Path, metavar="DIR")
    kept = parser.parse_args().compare
    with TemporaryDirectory() as scratch:
        cross_validate(kept or Path(scratch))
        across_places()
        if kept:
            compare(kept)
        time_sizes(Path(scratch))
    cost(BUNDLED_NAME, "The bundled generator")


if __name__ == "__main__":
    main()
