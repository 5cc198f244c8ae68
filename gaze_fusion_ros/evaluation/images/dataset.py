"""A folder of images with a label file for each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gaze_fusion_ros.detection.classes import Kind
from gaze_fusion_ros.detection.plan import Size
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.evaluation.images.labels import ClassMap, found_names, given_names, read_labels
from gaze_fusion_ros.formats.images import read_image
from gaze_fusion_ros.geometry.boxes import area
from gaze_fusion_ros.support.arrays import Floats, Ints
from gaze_fusion_ros.support.feedback import Note, Progress

_IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff")
_LABEL_FOLDERS = {"images": "labels", "JPEGImages": "labels", "image_2": "label_2"}
_SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing"}


@dataclass(frozen=True, slots=True, eq=False)
class LabelledImage:
    """An image's file, and what is in it. Boxes are in its pixels."""

    path: Path
    size: Size
    boxes: Floats
    kinds: Ints
    unjudged: Floats
    """Regions in which a detection is neither right nor wrong, such as KITTI's DontCare."""


def read_dataset(
    folder: Path,
    classes: str | None,
    class_map: ClassMap,
    report: Note,
    progress: Progress,
) -> list[LabelledImage]:
    """Read and check every image and label, and report what is left out."""
    label_files = {image: _label_file(image) for image in _image_files(folder)}
    first = next(filter(None, label_files.values()), None)
    if first is None:
        raise GazeFusionError(
            f"no image in {folder} has labels. Put NAME.txt beside NAME.jpg, or in a folder "
            "`labels` beside `images` (`label_2` beside `image_2`), in YOLO's or KITTI's format."
        )
    near = [first.parent, folder, *folder.absolute().parents][:4]
    names = given_names(classes) if classes else found_names(near)
    images: list[LabelledImage] = []
    left_out: Counter[str] = Counter()
    for path, label_file in label_files.items():
        size = Size(*read_image(path).shape[1::-1])
        labels = list(read_labels(label_file, size, names)) if label_file else []
        images.append(_labelled(path, size, labels, class_map, left_out))
        progress(len(images), len(label_files))
    if bare := [path for path, label_file in label_files.items() if not label_file]:
        report(f"{len(bare)} images have no label file and count as empty, such as {bare[0]}")
    counts = ", ".join(f"{name} ({count})" for name, count in left_out.most_common())
    remedy = "--map NAME=CLASS takes a class for one of ours, as in tram=bus."
    if not any(len(image.kinds) for image in images):
        others = f" There are {counts}. {remedy}" if left_out else ""
        raise GazeFusionError(f"the labels in {folder} hold no road user.{others}")
    if left_out:
        report(f"Boxes left out: {counts}. {remedy}")
    return images


def _labelled(
    path: Path,
    size: Size,
    labels: Sequence[tuple[str, Floats]],
    class_map: ClassMap,
    left_out: Counter[str],
) -> LabelledImage:
    kept: dict[tuple[float, ...], Kind] = {}  # A line that stands twice counts once.
    unjudged = []
    for name, box in labels:
        if not area(box[None])[0]:
            left_out["without an area"] += 1
        elif class_map.is_unjudged(name):
            unjudged.append(box)
        elif (kind := class_map.kind(name)) is None:
            left_out[name] += 1
        else:
            kept[(*box, kind)] = kind
    boxes, kinds = np.reshape(list(kept), (-1, 5))[:, :4], np.array(list(kept.values()), np.intp)
    return LabelledImage(path, size, boxes, kinds, np.reshape(unjudged, (-1, 4)))


def _image_files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise GazeFusionError(f"{folder} is not a folder. Give one with images and their labels.")
    paths = sorted(_visible_images(folder, frozenset()))
    if not paths:
        raise GazeFusionError(f"{folder} holds no images. Give a folder with JPEG or PNG files.")
    splits = {
        str(folder / parent)
        for path in paths
        for parent in path.relative_to(folder).parents
        if parent.name.lower() in _SPLITS
    }
    if len({Path(split).name for split in splits}) > 1:
        raise GazeFusionError(
            f"{folder} holds images for training and for testing, which must not be mixed. "
            f"Give one of {', '.join(sorted(splits))}."
        )
    # Beside a folder of images, others hold masks, previews or a second camera.
    in_layout = [path for path in paths if _LABEL_FOLDERS.keys() & path.relative_to(folder).parts]
    return in_layout or paths


def _visible_images(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    """Follow links to folders, as `rglob` does not, and pass over what macOS adds to archives."""
    for path in folder.iterdir():
        if path.name.startswith((".", "__MACOSX")):
            continue
        if path.is_dir() and path.resolve() not in above:
            yield from _visible_images(path, above | {path.resolve()})
        elif path.suffix.lower() in _IMAGE_SUFFIXES:
            yield path


def _label_file(image: Path) -> Path | None:
    parts = image.absolute().parent.parts
    folders = [
        Path(*parts[:i], _LABEL_FOLDERS[parts[i]], *parts[i + 1 :])
        for i in reversed(range(len(parts)))
        if parts[i] in _LABEL_FOLDERS
    ]
    names = (f"{image.stem}.txt", f"{image.stem}.TXT")
    places = (folder / name for folder in [*folders, image.parent] for name in names)
    return next((place for place in places if place.is_file()), None)
