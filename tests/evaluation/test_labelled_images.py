"""Labels as users save them, and the scores against them."""

import cv2
import numpy as np
import pytest

from gaze_fusion_ros.detection.classes import Kind
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.evaluation.images.dataset import read_dataset
from gaze_fusion_ros.evaluation.images.labels import ClassMap
from gaze_fusion_ros.evaluation.images.scores import score_detections
from gaze_fusion_ros.samples import Detections, Label

BOX = [80, 20, 120, 60]
PNG = cv2.imencode(".png", np.zeros((100, 200, 3), np.uint8))[1].tobytes()
YOLO = "1 0.5 0.4 0.2 0.4"


def kitti(name, box=BOX):
    return f"{name} 0.00 0 1.5 {' '.join(map(str, box))} 1.5 1.6 3.8 -4.4 1.7 8.6 1.5\n"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def read(folder, classes=None, rules=(), notes=None):
    report = print if notes is None else notes.append
    return read_dataset(folder, classes, ClassMap.parse(rules), report, lambda *_: PNG)


def read_one(folder, text, classes="person,car", **options):
    return read(write(folder, {"a.png": PNG, "a.txt": text}), classes, **options)[0]


@pytest.mark.parametrize(
    "text",
    [
        YOLO,
        f"\ufeff# checked\r\n\r\n {YOLO} \r\n",
        YOLO.encode("utf-16"),
        f"{YOLO}\n{YOLO}\n",
        f"{YOLO} 0.93",
        "1.0\t5e-1\t.4\t0.2\t0.4",
        "1,0.5,0.4,0.2,0.4",
        "1, 0.5, 0.4, 0.2, 0.4",
        "1 0,5 0,4 0,2 0,4",
        "1;0,5;0,4;0,2;0,4",
        "car 0.5 0.4 0.2 0.4",
        "1 0.4 0.2 0.6 0.3 0.5 0.6",
        "1 0.4 0.2 0.6 0.3" + " 0.5 0.6" * 5,
        kitti("Car"),
        kitti("VAN").strip() + " 0.9",
    ],
)
def test_every_spelling_of_a_label_gives_the_same_box(tmp_path, text):
    image = read_one(tmp_path, text)
    assert image.kinds.tolist() == [Kind.CAR]
    assert image.boxes[0] == pytest.approx(BOX)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 0.5 0.4 0.2", "there are 3 numbers after the class"),
        ("1 100 40 40 40", "100 is too large.*not in pixels"),
        ("1 0.5 nan 0.2 0.4", "'nan' is not a number"),
        ("1 0.5 0.4 -0.2 0.4", "the box has a negative width"),
        ("2 0.5 0.4 0.2 0.4", "there is no class 2: the names are of 0 to 1"),
        ("-1 0.5 0.4 0.2 0.4", "there is no class -1"),
        (kitti("Car", [900, 20, 950, 60]), "the box is outside the image of 200x100"),
    ],
)
def test_a_bad_label_is_refused_by_file_and_line(tmp_path, line, message):
    with pytest.raises(GazeFusionError, match=rf"a\.txt, line 3: {message}"):
        read_one(tmp_path, f"{YOLO}\n\n{line}")


def test_the_meaning_of_numbers_is_never_guessed(tmp_path):
    with pytest.raises(GazeFusionError, match=r"nothing says what class 1 is.*--classes coco"):
        read_one(tmp_path, YOLO, classes=None)
    assert read(tmp_path, "coco")[0].kinds.tolist() == [Kind.BICYCLE]
    write(tmp_path, {"classes.txt": "car\nbus", "data.yaml": "names: [bus, car]"})
    with pytest.raises(GazeFusionError, match="name different classes"):
        read(tmp_path)
    with pytest.raises(GazeFusionError, match=r"no road user. There are 2 \(1\)"):
        read(tmp_path, "1,2")


@pytest.mark.parametrize(
    ("given", "image", "label", "names_file", "names"),
    [
        ("", "images/a.png", "labels/a.txt", "classes.txt", "person\r\ncar\r\n"),
        ("", "images/a.PNG", "labels/a.txt", "labels/classes.txt", "person\ncar"),
        ("obj", "obj/a.b.png", "obj/a.b.txt", "obj.names", "person\ncar"),
        ("images/val", "images/val/a.png", "labels/val/a.txt", "d.yaml", "names:\n  1: car"),
        ("valid", "valid/images/a.png", "valid/labels/a.txt", "d.yaml", "names: [bus, Car]"),
        ("", "image_2/a.png", "label_2/a.txt", "classes.txt", "person\ncar"),
    ],
)
def test_the_usual_layouts_are_found(tmp_path, given, image, label, names_file, names):
    write(tmp_path, {image: PNG, label: YOLO, names_file: names, f"./{given}/._a.png": "junk"})
    (found,) = read(tmp_path / given)
    assert found.kinds.tolist() == [Kind.CAR]


def test_a_trained_models_names_are_not_taken_for_the_labels(tmp_path):
    model = {"mine.names": "car\nperson\n", "mine.training.json": "{}"}
    write(tmp_path, {"a.png": PNG, "a.txt": YOLO, **model})
    with pytest.raises(GazeFusionError, match="nothing says what class 1 is"):
        read(tmp_path)
    (found,) = read(write(tmp_path, {"classes.txt": "person\ncar\n"}))
    assert found.kinds.tolist() == [Kind.CAR]


def test_images_for_training_and_for_testing_are_not_mixed(tmp_path):
    write(tmp_path, {"images/train/a.png": PNG, "images/val/b.png": PNG})
    with pytest.raises(GazeFusionError, match=r"Give one of .*images/train, .*images/val"):
        read(tmp_path)


def test_many_classes_map_to_one_and_the_rest_is_reported(tmp_path):
    names = ["Truck", "Tram", "Van", "traffic cone", "DontCare", "Cyclist"]
    text = "".join(kitti(name, np.add(BOX, n)) for n, name in enumerate(names))
    notes = []
    write(tmp_path, {"b.png": PNG})
    image = read_one(tmp_path, text, rules=["truck, tram=car", "cyclist=ignore"], notes=notes)
    assert image.kinds.tolist() == [Kind.CAR] * 3
    assert len(image.unjudged) == 2
    assert "1 images have no label file" in notes[0]
    assert "left out: traffic cone (1)" in notes[1]
    with pytest.raises(GazeFusionError, match="--map tram=train is not like"):
        ClassMap.parse(["tram=train"])


def detections(*rows):
    boxes, scores, labels = zip(*rows, strict=True)
    return Detections(np.array(boxes, float), np.array(scores), np.array(labels))


def test_scores_equal_those_worked_out_by_hand(tmp_path):
    second, dont_care, person = [0, 0, 30, 30], [150, 0, 200, 50], [40, 50, 50, 90]
    text = kitti("Car") + kitti("Car", second) + kitti("DontCare", dont_care)
    image = read_one(tmp_path, text + kitti("Pedestrian", person))
    found = detections(
        ([160, 10, 180, 30], 0.95, Label.CAR),
        (BOX, 0.9, Label.CAR),
        ([100, 70, 140, 100], 0.8, Label.CAR),
        ([0, 70, 30, 100], 0.7, Label.CAR),
        (second, 0.2, Label.TRUCK),
    )
    scores = score_detections([image], [found], ClassMap.parse(["truck=car"]), min_score=0.5)
    car = scores.classes["car"]
    assert (car.boxes, car.precision, car.recall, car.f1) == pytest.approx((2, 1 / 3, 0.5, 0.4))
    assert car.ap50 == pytest.approx((51 * 1 + 50 * 0.5) / 101)
    assert scores.classes["person"].ap50 == 0
    assert scores.mean.ap50 == pytest.approx(car.ap50 / 2)
    assert score_detections([image], [found], ClassMap(), 0.1).classes["car"].recall == 0.5
    assert score_detections([image], [found[found.scores > 1]], ClassMap(), 0.1).mean.f1 == 0


def test_a_labelled_person_on_a_bicycle_is_scored_as_one_cyclist(tmp_path):
    image = read_one(
        tmp_path, kitti("person", [90, 10, 110, 60]) + kitti("bike", [80, 35, 120, 70])
    )
    found = detections(([80, 10, 120, 70], 0.9, Label.CYCLIST))
    scores = score_detections([image], [found], ClassMap(), 0.5)
    assert list(scores.classes) == ["cyclist"]
    assert scores.mean.ap == pytest.approx(1)
