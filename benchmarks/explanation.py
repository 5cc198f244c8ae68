"""The explanations' faithfulness and speed, on the reference stills with YOLOv4-tiny."""

import argparse
import time
from collections import defaultdict
from dataclasses import astuple
from pathlib import Path

import numpy as np
from scipy.stats import sem

from benchmarks.figures import figure
from benchmarks.reference import DATA, MODELS
from gaze_fusion_ros.config import DetectorSettings
from gaze_fusion_ros.detection.detector import Detector, workers_for_throughput
from gaze_fusion_ros.formats.images import read_image
from gaze_fusion_ros.research.explanation.gradients import Explainer
from gaze_fusion_ros.research.explanation.methods import faithfulness, heat_map
from gaze_fusion_ros.research.explanation.outputs import TRAINED_ROW, parameters_for
from gaze_fusion_ros.support.explanation_method import Method


def mean_and_error(values: np.ndarray, sign: str = "") -> str:
    """Return the mean over images, and its standard error."""
    return f"{values.mean():{sign}.3f} ± {sem(values):.3f}"


def print_table(areas: dict[str, list[tuple[float, float]]]) -> None:
    """Print each map's areas, and their differences from Grad-CAM's on the same images."""
    print("| Map | Insertion AUC | less Grad-CAM's | Deletion AUC | less Grad-CAM's |")
    print("|---|---|---|---|---|")
    for name, rows in areas.items():
        cells = [name]
        for own, base in zip(np.array(rows).T, np.array(areas["grad-cam"]).T, strict=True):
            difference = "" if name == "grad-cam" else mean_and_error(own - base, "+")
            cells += [mean_and_error(own), difference]
        print(f"| {' | '.join(cells)} |")


def main() -> None:
    """Score every method and a random map on evenly spaced stills."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=35, metavar="N")
    parser.add_argument("--precision", default="auto", choices=["auto", "fp32"])
    parser.add_argument("--parameters", type=Path, help="Also score this trained HAG-XAI.")
    options = parser.parse_args()
    paths = sorted((DATA / "stills/images").iterdir())
    numbers = np.linspace(0, len(paths) - 1, min(options.images, len(paths))).round().astype(int)
    model = str(MODELS / "yolov4-tiny")
    settings = DetectorSettings(model=model, device="cpu", precision=options.precision)
    detector = Detector(settings, workers_for_throughput(), print, one_camera=False)
    explainer, random = Explainer(detector), np.random.default_rng(0)
    explainer.backpropagate(read_image(paths[0]))  # Loads the network.

    areas, seconds, objects = defaultdict(list), defaultdict(list), []
    for number in numbers:
        image = read_image(paths[number])
        maps = {}
        for method in Method:
            started = time.perf_counter()
            backward = explainer.backpropagate(image)
            maps[method.value] = heat_map(backward, method)
            seconds["an explanation"].append(time.perf_counter() - started)
        if not len(backward.found):
            continue
        objects.append(len(backward.found))
        if options.parameters:
            trained = parameters_for(options.parameters, Method.HAG_XAI, detector.model, print)
            maps[TRAINED_ROW] = heat_map(backward, Method.HAG_XAI, trained)
        maps["random"] = random.random(backward.input_size[::-1])
        # The sparsest map shows how much hangs on the order of pixels that have no heat.
        sparse = heat_map(backward, Method.FULLGRAD_CAM, size=backward.input_size)
        maps["fullgrad-cam, zeros in random order"] = sparse + 1e-9 * maps["random"]
        for name, heat in maps.items():
            started = time.perf_counter()
            areas[name].append(astuple(faithfulness(detector, image, backward, heat)))
            seconds["its faithfulness"].append(time.perf_counter() - started)

    print(f"{len(objects)} images, {sum(objects)} objects, at most {max(objects)} in one")
    print_table(areas)
    for name, values in seconds.items():
        print(f"{name}: median {np.median(values):.2f} s, longest {max(values):.2f} s")
    insertion = {name: np.mean(rows, axis=0)[0] for name, rows in areas.items()}
    for name in ("fullgrad-cam", "hag-xai"):
        lead = insertion[name] - insertion["grad-cam"]
        figure(f"Explanations: insertion AUC of {name} less Grad-CAM's", lead, least=0)
    figure("Explanations: longest, s", max(seconds["an explanation"]), most=1)
    figure("Explanations: longest faithfulness, s", max(seconds["its faithfulness"]), most=25)


if __name__ == "__main__":
    main()
