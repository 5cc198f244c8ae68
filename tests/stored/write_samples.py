"""Writes `3690f80.tar.xz`: one of each file that the release stored, from simulated data.

It takes the code and the test rigs of that commit, so run it with a checkout of that:

    PYTHONPATH=CHECKOUT python tests/stored/write_samples.py
"""

import json
import os
import shutil
import tarfile
import tempfile
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import cv2
from typer.testing import CliRunner

ARCHIVE = Path(__file__).absolute().with_name("3690f80.tar.xz")
PLACE = "/srv/study/2027-01"
"""Stands for the scratch folder in the files. It is as long, so their sizes stay as recorded."""


def released(module, name):
    """Return something of the checkout's, which need not exist in this tree."""
    return getattr(import_module(module), name)


def run(command):
    app = released("gaze_fusion_ros.cli.commands", "app")
    return CliRunner().invoke(app, command.split(), catch_exceptions=False)


def succeeds(command):
    result = run(command)
    assert result.exit_code == 0, result.output
    return result.stdout


def write_bag(folder, entries):
    return released("benchmarks.fixtures.bag_builder", "write_bag")(Path(folder), entries)


def record(name, entries, **settings):
    """Put the messages through the live node's worker, and keep its recording."""
    released("tests.adapters.live.test_recording", "record")(Path("drives"), entries, **settings)
    next(Path("drives").iterdir()).rename(name)
    Path("drives").rmdir()


def write_drives():
    succeeds("simulate left-turn --out simulated")
    succeeds("replay simulated/bag --out replay --report --set vehicle.width_m=1.9")
    succeeds("replay simulated/bag --out fleet --jobs 1")
    approach = released("benchmarks.fixtures.bag_builder", "approach")
    record("boxes.mcap", approach(), **{"vehicle.front_m": 5.0, "warnings.mode": "gaze-blind"})
    write_bag("scratch/road", [entry for entry in approach()[:112] if entry[0] != "/gaze"])
    rows = [f"{n / 50},{100 + n},50\n" for n in range(50)]
    Path("scratch/gaze.csv").write_text("time_s,x,y\n" + "".join(rows))
    succeeds("import scratch/road scratch/gaze.csv --gaze-in-road-camera --offset 0 --out imported")


def write_calibrations():
    for source, name in ("eye", "pupils.json"), ("direction", "vendor.json"):
        bag = write_bag(
            f"scratch/{source}", released("tests.glasses_bags", "at_the_marker")(source)
        )
        succeeds(f"calibrate {bag} --out {name} --driver P01")
    settings = {"gaze.calibration_file": "vendor.json", "recording.images": False}
    entries = released("tests.glasses_bags", "on_the_road")("direction", 0.6)
    record("glasses.mcap", entries, **settings, **{"detector.model": "demo"})
    cars = released("tests.cli.test_calibrate_camera", "between_parked_cars")()
    place = "--set camera.height_m=1.9 --set camera.forward_m=1"
    succeeds(f"calibrate {write_bag('scratch/cars', cars)} --camera --out car.yaml {place}")
    Path("settings.yaml").write_text(succeeds("settings --set vehicle.width_m=1.9"))


def write_gaze_models():
    write_drive = released("tests.learning.pauses", "write_drive")
    rows = [row for n in range(2) for row in write_drive(Path(f"scratch/p{n}"), n, 100 * n)]
    header = released("tests.learning.pauses", "HEADER")
    Path("answers.csv").write_text("\n".join([header, *rows, ""]))
    succeeds("train awareness scratch/p0 scratch/p1 --answers answers.csv --out awareness")
    Path("answers.csv").unlink()
    Path("awareness/roc.png").unlink()  # No code reads it, and it would double the archive.
    entries = released("tests.attention_drives", "filmed")("left-turn", 0)
    bag = write_bag("scratch/filmed", entries)
    succeeds(f"train attention {bag} --out attention.onnx --model demo --steps 2")
    succeeds(f"train explanation {bag} --out hag.json --model demo --every 0.25")

    images = [n for n, (topic, _) in enumerate(entries) if "image" in topic]
    clip = entries[:2] + entries[images[-5] + 1 : images[-1] + 1]
    for topic, message in clip:
        if "image" in topic:  # Sensor noise would be most of the archive.
            image = cv2.medianBlur(cv2.imdecode(message.data, cv2.IMREAD_COLOR), 3)
            message.data = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 30])[1].ravel()
    record("pictures.mcap", clip, **{"detector.model": "demo"})


def write_detector():
    Path("detector").mkdir()
    Path("detector/start.cfg").write_text(
        released("tests.learning.detector.test_training", "LEAST_CFG").replace("s=16", "s=8")
    )
    released("tests.labelled_images", "write_blocks")(Path("detector/blocks"), 2)
    train = "train detector detector/blocks --from-scratch --model detector/start.cfg --batch 2"
    succeeds(f"{train} --steps 300 --learning-rate 0.02 --out detector/mine")
    image = "detector/blocks/images/0.png --model detector/mine"
    succeeds(f"models calibrate {image}")
    found = succeeds(f"detect {image} --min-score 0.3 --set detector.precision=fp32")
    Path("detector/found.json").write_text(json.dumps(json.loads(found)["detections"]))

    trainer = released("gaze_fusion_ros.learning.detector.trainer", "Trainer")
    step = trainer.step

    def step_until_ctrl_c(self):
        if len(self.losses) == 2:
            raise KeyboardInterrupt
        step(self)

    with patch.object(trainer, "step", step_until_ctrl_c):
        run(f"{train} --steps 4 --out detector/stopped")


def write_export():
    import transformers

    transformers.set_seed(0)
    backbone = transformers.ResNetConfig(
        embedding_size=4, hidden_sizes=[4] * 4, depths=[1] * 4, out_features=["stage4"]
    )
    sizes = {"d_model": 16, "encoder_ffn_dim": 8, "decoder_ffn_dim": 8, "num_queries": 3}
    config = transformers.DetrConfig(
        backbone_config=backbone,
        encoder_layers=1,
        decoder_layers=1,
        init_std=0.3,
        id2label={0: "person", 1: "car"},
        **sizes,
    )
    transformers.DetrForObjectDetection(config).save_pretrained("scratch/detr")
    with patch.dict(os.environ, GAZE_FUSION_MODELS=str(Path("exported").absolute())):
        succeeds("models export scratch/detr")
    found = succeeds("detect detector/blocks/images/0.png --model exported/detr --min-score 0.1")
    Path("exported/found.json").write_text(json.dumps(json.loads(found)["detections"]))


def pack(folder):
    assert len(str(folder)) == len(PLACE)
    shutil.rmtree("scratch")
    with tarfile.open(ARCHIVE, "w:xz", format=tarfile.GNU_FORMAT) as archive:
        for path in sorted(filter(Path.is_file, Path().rglob("*"))):
            path.write_bytes(path.read_bytes().replace(bytes(folder), PLACE.encode()))
            entry = tarfile.TarInfo(str(path))
            entry.size, entry.mtime = path.stat().st_size, 1_700_000_000
            with path.open("rb") as file:
                archive.addfile(entry, file)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="study", dir="/tmp") as scratch:
        os.chdir(scratch)
        write_detector()
        write_export()
        write_drives()
        write_calibrations()
        write_gaze_models()
        pack(Path(scratch))
