"""The reference data, its scorer and the stock baseline, and how to run them and ourselves."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.fixtures.reference_data import DATA, MODELS, SHARED

DRIVES = DATA / "drives"
GAZE_FUSION = [Path(sys.executable).with_name("gaze-fusion")]
STOCK = [Path(sys.executable).with_name("uv"), "run", "--quiet", SHARED / "acceptance/stock.py"]
ENVIRONMENT = os.environ | {"GAZE_FUSION_MODELS": str(MODELS)}
_SCORE = [sys.executable, SHARED / "acceptance/score.py"]

if not SHARED.is_dir():
    sys.exit(f"The benchmarks need the reference data in {SHARED}. See docs/evaluation.md.")


@dataclass(frozen=True)
class Finished:
    """A process that has run."""

    output: str
    wall_s: float
    peak_mb: float
    cpu_s: float


def run(*command: object) -> Finished:
    """Run a command that must succeed, with the reference models at hand."""
    started = time.perf_counter()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(list(map(str, command)), env=ENVIRONMENT, text=True, **pipes) as process:
        output, errors = process.stdout.read(), process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed:\n{errors}")
    cpu_s = usage.ru_utime + usage.ru_stime
    return Finished(output, time.perf_counter() - started, usage.ru_maxrss / 1024, cpu_s)


def score(*arguments: object) -> dict[str, Any]:
    """Return the scorer's figures."""
    return json.loads(run(*_SCORE, *arguments).output)
