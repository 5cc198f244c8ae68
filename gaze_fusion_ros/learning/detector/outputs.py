"""The files of a training run: what it starts from, and its model, record and checkpoint."""

from __future__ import annotations

import io
import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from gaze_fusion_ros.config import path_of
from gaze_fusion_ros.detection.classes import Kind
from gaze_fusion_ros.detection.darknet.cfg import parse_network, read_network
from gaze_fusion_ros.detection.darknet.layers import BOX_FIELDS, Network
from gaze_fusion_ros.detection.darknet.model import Model, StoredFilters, read_stored, weights_bytes
from gaze_fusion_ros.detection.lookup import darknet_only, load_any_model
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.evaluation.images.labels import ClassMap
from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.staging import (
    check_file,
    check_files,
    remove_outputs,
    staged_files,
    write_output,
)

_RELATIVES = {
    Kind.CYCLIST: (Kind.PERSON, Kind.BICYCLE),
    Kind.MOTORCYCLIST: (Kind.PERSON, Kind.MOTORCYCLE),
}
"""What a class that the model lacks starts from."""
_EMPTY_LOGIT = -6.0
"""Nearly every cell is empty. A network that starts out knowing this learns sooner."""

FORMAT_VERSION = 1
_AFRESH = "or start afresh with --force."


@dataclass(frozen=True, slots=True, eq=False)
class Start:
    """A network whose classes are `kinds`, in that order."""

    description: str
    network: Network
    stored: dict[int, StoredFilters]
    kinds: Sequence[Kind]
    sources: dict[Kind, list[Kind]]
    """The earlier model's classes that each of ours starts from."""


def transferred(model: Model, kinds: Sequence[Kind], class_map: ClassMap) -> Start:
    """Keep a model's weights. Each class starts as the mean of those that map onto it."""
    counts_as = {number: class_map.kind(kind.name) for number, kind in model.kinds.items()}
    numbers = {
        kind: [n for n, target in counts_as.items() if target == kind]
        or [n for n, source in model.kinds.items() if source in _RELATIVES.get(kind, ())]
        for kind in kinds
    }
    stored = read_stored(model.weights, model.network)
    for index, head in model.network.heads.items():
        mixing = np.zeros((BOX_FIELDS + len(kinds), BOX_FIELDS + head.classes), np.float32)
        mixing[:BOX_FIELDS, :BOX_FIELDS] = np.eye(BOX_FIELDS)
        for row, own in zip(mixing[BOX_FIELDS:, BOX_FIELDS:], numbers.values(), strict=True):
            row[own] = 1 / max(len(own), 1)
        mixing = np.kron(np.eye(len(head.anchors_px), dtype=np.float32), mixing)
        old = stored[index - 1]
        stored[index - 1] = StoredFilters(
            np.tensordot(mixing, old.kernels, 1), old.vectors @ mixing.T
        )
    description, network = _described(model.weights.with_suffix(".cfg"), len(kinds))
    sources = {kind: [model.kinds[n] for n in own] for kind, own in numbers.items()}
    return Start(description, network, stored, kinds, sources)


def description_file(name_or_path: str) -> Path:
    """Return the `.cfg` file that is named, or that of the model that is."""
    cfg = path_of(name_or_path)
    if cfg.suffix == ".cfg":
        return cfg
    return darknet_only(load_any_model(name_or_path), "Training").weights.with_suffix(".cfg")


def random_start(name_or_path: str, kinds: Sequence[Kind], seed: int) -> Start:
    """Take only a description, from a `.cfg` file or a model, and draw weights at random."""
    description, network = _described(description_file(name_or_path), len(kinds))
    random, stored = np.random.default_rng(seed), {}
    for index, layer in network.convolutions.items():
        filters, *window = layer.kernel_shape
        kernels: Floats = random.normal(0, 1 / math.sqrt(3 * math.prod(window)), layer.kernel_shape)
        vectors = np.outer([0.0, 1, 0, 1] if layer.normalised else [0.0], np.ones(filters))
        if index + 1 in network.heads:
            kernels *= 0.1
            vectors[0, 4 :: BOX_FIELDS + len(kinds)] = _EMPTY_LOGIT
        stored[index] = StoredFilters(kernels, vectors)
    return Start(description, network, stored, kinds, {})


def resized(start: Start, side_px: int) -> Start:
    """Give the network the area of a square of this side, for training and for inference."""
    description = start.description
    for key in ("width", "height"):
        description = _with_option(description, key, side_px)
    return replace(start, description=description, network=replace(start.network, side_px=side_px))


class Outputs:
    """Files that share one path, and differ in their endings."""

    def __init__(self, out: Path) -> None:
        if out.is_dir():
            raise GazeFusionError(f"{out} is a folder. Name the model too, as in {out / 'mine'}.")
        stem = out.with_suffix("") if out.suffix in (".weights", ".cfg") else out
        self.weights, self._cfg, self._names, self._record, self.checkpoint = (
            Path(f"{stem}.{ending}")
            for ending in ("weights", "cfg", "names", "training.json", "checkpoint.npz")
        )
        self._model = [path.name for path in (self._cfg, self._names, self._record, self.weights)]

    def check(self, *, resume: bool, force: bool) -> None:
        """Refuse now what would otherwise fail, or destroy something, after the training."""
        if resume and not self.checkpoint.exists():
            done = "That run has finished." if self.weights.exists() else "Leave out --resume."
            raise GazeFusionError(f"there is no {self.checkpoint} to resume from. {done}")
        if not resume:
            check_file(self.checkpoint, (), force=True)
        if self.checkpoint.exists() and not (resume or force):
            raise GazeFusionError(f"{self.checkpoint} exists. Go on with --resume, {_AFRESH}")
        check_files(self.weights.parent, self._model, (), force=force)

    def check_start(self, cfg: Path) -> None:
        """Refuse to replace the model that the training starts from."""
        start = cfg.resolve(), cfg.with_suffix(".weights").resolve()
        if self._cfg.resolve() in start or self.weights.resolve() in start:
            raise GazeFusionError(
                f"{self.weights} would replace the model that it starts from. Choose another --out."
            )

    def save_checkpoint(self, run: Mapping[str, object], state: Mapping[str, Floats]) -> None:
        """Store the state of the run that `run` describes."""
        content = io.BytesIO()
        np.savez(content, run=json.dumps(run), **state)  # type: ignore[arg-type]
        write_output(self.checkpoint, content.getvalue())

    def load_checkpoint(self, run: Mapping[str, object]) -> dict[str, Floats]:
        """Return the stored state, if it is of the very same run."""
        try:
            with self.checkpoint.open("rb") as file:
                state = dict(np.load(file, allow_pickle=False))
            earlier = json.loads(str(state.pop("run")))
        except (BadZipFile, EOFError, KeyError, ValueError):
            raise GazeFusionError(
                f"{self.checkpoint} is damaged. Delete it, and start afresh."
            ) from None
        for key, value in run.items():
            if earlier.get(key) != value:
                raise GazeFusionError(
                    f"{self.checkpoint} is of a run whose {key} is {earlier.get(key)}, not "
                    f"{value}. Repeat that run's command with --resume, {_AFRESH}"
                )
        return state

    def finish(
        self, start: Start, stored: dict[int, StoredFilters], record: Mapping[str, object]
    ) -> None:
        """Write the model, and drop the checkpoint."""
        names = "".join(f"{kind.name.lower()}\n" for kind in start.kinds)
        with staged_files(self.weights.parent, self._model) as scratch:
            (scratch / self._cfg.name).write_text(start.description, "utf-8")
            (scratch / self._names.name).write_text(names, "utf-8")
            (scratch / self._record.name).write_text(f"{json.dumps(record, indent=2)}\n", "utf-8")
            (scratch / self.weights.name).write_bytes(weights_bytes(stored))
        remove_outputs(self.checkpoint.parent, [self.checkpoint.name])


def _with_option(text: str, key: str, value: int) -> str:
    return re.sub(rf"(?m)^[ \t]*{key}\s*=.*", f"{key}={value}", text, count=1)


def _described(cfg: Path, classes: int) -> tuple[str, Network]:
    """Return a description with another number of classes, and otherwise as it is written."""
    heads = read_network(cfg).heads
    text = cfg.read_text(encoding="utf-8-sig", errors="replace")
    preamble, net, *layers = re.split(r"(?m)^(?=[ \t]*\[)", text)
    for index, head in heads.items():
        filters = len(head.anchors_px) * (BOX_FIELDS + classes)
        for place, key, value in ((index - 1, "filters", filters), (index, "classes", classes)):
            layers[place] = _with_option(layers[place], key, value)
    description = "".join([preamble, net, *layers])
    return description, parse_network(description, cfg)
