"""The files of one training run: the model, its record, and a checkpoint while it runs."""

from __future__ import annotations

import io
import json
from collections.abc import Mapping
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from gaze_fusion_ros.detection.darknet.model import StoredFilters, weights_bytes
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.learning.detector.start import Start
from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.staging import (
    check_file,
    check_files,
    remove_outputs,
    staged_files,
    write_output,
)

FORMAT_VERSION = 1
_AFRESH = "or start afresh with --force."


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
