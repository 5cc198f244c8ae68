"""How well a generator from drives follows simulated gaze on unseen drives, and what it costs.

    python -m benchmarks.attention_drives [PICTURE.jpg]

The gaze is simulated, so the figures say nothing about people. The picture shows some of the maps.
"""

import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from benchmarks.figures import figure
from benchmarks.fixtures.reference_data import MODELS
from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.cli.train.attention import MAX_CLIPS, STEPS
from gaze_fusion_ros.detection.attention.features import GRID
from gaze_fusion_ros.detection.attention.predictor import AttentionPredictor
from gaze_fusion_ros.formats.frames_jsonl import frame_line
from gaze_fusion_ros.formats.ros.outputs import OutputConverter, bag_parts
from gaze_fusion_ros.formats.ros.packing import serialised
from gaze_fusion_ros.research.attention.clips import ClipStore, Look
from gaze_fusion_ros.research.attention.correlation import correlation
from gaze_fusion_ros.research.attention.training import mean_map, train
from gaze_fusion_ros.samples import CameraImage, Frame, GazePoint, Input, Label
from gaze_fusion_ros.simulation.drive import simulate
from gaze_fusion_ros.simulation.pictures.film import Film
from gaze_fusion_ros.simulation.scenarios import SCENARIOS
from gaze_fusion_ros.simulation.vehicle import CAMERA, PICTURE_CAMERA
from gaze_fusion_ros.support.arrays import Floats, Image

DETECTOR = {"detector.model": str(MODELS / "yolov4-tiny"), "detector.device": "cpu"}
UNSEEN = ("crossing-pedestrian", "cut-in", "bend-stopped")
SHARED = [name for name in SCENARIOS if name not in (*UNSEEN, "child")]
TRAINING = [(name, 100 * n + i) for n in range(3) for i, name in enumerate(SHARED)]
TESTS = {
    "Scenarios of the training": [(name, 1000 + i) for i, name in enumerate(SHARED)],
    "Other scenarios": [
        (name, 2000 + 3 * i + n) for i, name in enumerate(UNSEEN) for n in range(2)
    ],
}
PHASE = "examining"
INTRINSICS = PICTURE_CAMERA.lens


def filmed(scenario: str, seed: int) -> Iterator[Input]:
    """Yield a drive's inputs, with the road camera's pictures in place of the boxes."""
    drive = simulate(scenario, seed)
    shots, scale = Film(drive, seed).road_shots(), INTRINSICS.width / CAMERA.lens.width
    for item in drive.inputs:
        if isinstance(item, Frame):
            image = next(shots).image
            yield CameraImage(item.stamp_ns, PICTURE_CAMERA, lambda _, image=image: image)
        elif isinstance(item, GazePoint) and item.pixel:
            yield replace(item, pixel=(item.pixel[0] * scale, item.pixel[1] * scale))
        else:
            yield item


def trained_on_drives(file: Path) -> Floats:
    """Train as the command does, and return the training's mean map."""
    store = ClipStore(file.parent, PHASE, MAX_CLIPS, seed=0)
    for drive in TRAINING:
        run = Run(settings_from(DETECTOR), attention="features")
        store.add_drive(run.frames(filmed(*drive)))
    source = run.find_detector().feature_source
    trained = train(store, source, STEPS, 0, lambda *_: None)
    file.write_bytes(trained.content)
    clips = trained.split.training
    looks, drives = sum(len(c.targets()) for c in clips), len({c.drive for c in clips})
    print(f"Trained on {looks} {PHASE} frames of {drives} drives, for {source}")
    print(
        f"The command's own check: generator {trained.correlation:.3f}, "
        f"mean map {trained.mean_map_correlation:.3f}\n"
    )
    return mean_map(clips)


def blobs(frame: Frame, fallback: Floats) -> Floats:
    """The peer, which learns nothing: a Gaussian on each detected box, as heavy as its score."""
    found = frame.detections[frame.detections.labels != Label.TRAFFIC_LIGHT]
    size, total = np.array([INTRINSICS.width, INTRINSICS.height]), np.zeros(GRID[::-1])
    for box, score in zip(found.boxes, found.scores, strict=True):
        sigma = np.hypot((box[2:] - box[:2]) / 4 / size, 1.5 / np.array(GRID))
        total += score * Look(tuple((box[:2] + box[2:]) / 2 / size), tuple(sigma)).target()
    return total if len(found) else fallback


def scores_of(
    drive: tuple[str, int], file: Path, mean: Floats, pictures: list[Image]
) -> dict[str, list[float]]:
    """Return each method's correlations, one for each frame of a drive that has the phase."""
    run = Run(
        settings_from(DETECTOR | {"predicted_attention.model": str(file)}), attention="predicted"
    )
    slow, forgetful = AttentionPredictor.read(file), AttentionPredictor.read(file)
    scores, shown = defaultdict(list), []
    for number, (frame, result) in enumerate(run.frames(filmed(*drive))):
        halved = slow.predict(frame.stamp_ns, frame.features) if number % 2 else None
        if look := Look.of(INTRINSICS, result, PHASE):
            maps = {
                "generator": result.predicted_attention.map,
                "mean map": mean,
                "blobs on boxes": blobs(frame, mean),
                "no memory": forgetful.predict(0, frame.features),
                "at 5 Hz": halved,
            }
            for name, each in maps.items():
                if each is not None:
                    scores[name].append(correlation(each, look.target()))
            shown.append((frame.image, maps["generator"], look.target()))
    if shown:
        image, *maps = shown[len(shown) // 2]
        pictures.append(np.hstack([drawn(image, each) for each in maps]))
    return scores


def drawn(image: Image, heat: Floats) -> Image:
    """Return the map in red on a small copy of the image."""
    size = (400, 225)
    weight = 0.8 * cv2.resize(heat / heat.max(), size)[..., None]
    return (cv2.resize(image, size) * (1 - weight) + weight * (0, 0, 255)).astype(np.uint8)


def compare(file: Path, mean: Floats) -> list[Image]:
    """Print the table, and return a picture of each drive: the prediction, then the target."""
    pictures = []
    for title, drives in TESTS.items():
        each = [scores for d in drives if (scores := scores_of(d, file, mean, pictures))]
        pooled = {name: np.concatenate([s[name] for s in each]) for name in each[0]}
        gains = [np.mean(s["generator"]) - np.mean(s["mean map"]) for s in each]
        print(f"{title}: {len(each)} drives, {len(pooled['generator'])} {PHASE} frames")
        print("  " + ", ".join(f"{name} {values.mean():.3f}" for name, values in pooled.items()))
        gain = pooled["generator"].mean() - pooled["mean map"].mean()
        print(f"  gain over the mean map, by drive from {min(gains):.2f} to {max(gains):.2f}")
        figure(f"Attention from drives, {title.lower()}: gain over the mean map", gain, least=0.15)
    return pictures


def cost(generator: str, title: str) -> None:
    """Print the processor time of a frame from image to messages, without and with prediction."""
    inputs, times_ms = list(filmed("straight", 3000)), defaultdict(list)
    for _ in range(3):
        runs = [
            Run(settings_from(DETECTOR | {"predicted_attention.model": m}), attention="predicted")
            for m in ("", generator)
        ]
        converter = OutputConverter(bag_parts(), runs[0].settings)
        streams = [run.results(inputs) for run in runs]
        # In turns, so that both meet the same load on the machine.
        for number in range(sum(isinstance(item, CameraImage) for item in inputs)):
            for is_on, stream in enumerate(streams):
                started_s = time.process_time()
                frame_line(result := next(stream))
                for _, message in converter.convert(result, "camera"):
                    serialised(message)
                times_ms[is_on, number].append((time.process_time() - started_s) * 1e3)
    off, on = ([min(t) for (key, _), t in times_ms.items() if key == is_on] for is_on in (0, 1))
    print(f"\nProcessor time a frame: {np.median(off):.1f} ms without, {np.median(on):.1f} ms with")
    figure(f"{title}: ms added to a frame", np.median(np.subtract(on, off)), most=3)


def main() -> None:
    """Train, score and time."""
    with TemporaryDirectory() as scratch:
        file = Path(scratch, "attention.onnx")
        pictures = compare(file, trained_on_drives(file))
        cost(str(file), "Attention from drives")
    if sys.argv[1:]:
        pairs = zip(pictures[::2], pictures[1::2], strict=False)
        cv2.imwrite(sys.argv[1], np.vstack([np.hstack(pair) for pair in pairs]))


if __name__ == "__main__":
    main()
