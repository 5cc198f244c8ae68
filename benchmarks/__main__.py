"""Every figure that has a target, in one table. Name benchmarks to run only those.

Each runs in a process of its own, and its details are kept in out/bench.
"""

import subprocess
import sys
import time
from pathlib import Path

from benchmarks.figures import HEADER, MARK

DETAILS = Path("out/bench")
# The arguments leave out the parts that have no target.
ARGUMENTS = {
    "replay": "",
    "clips": "--variants plain mirrored halved thinned",
    "faults": "",
    "object_lists": "",
    "odometry": "",
    "detection": "--targets",
    "pipeline": "",
    "live": "",
    "page": "",
    "scale": "--targets",
    "pupil": "accuracy speed",
    "events": "--targets",
    "registration": "",
    "fusion": "",
    "gaze_fusion": "--only fusion",
    "awareness": "",
    "unrelated_gaze": "",
    "warning_times": "--detector tiny",
    "road_course": "",
    "report": "--minutes 60",
    "study": "",
    "training": "--targets",
    "explanation": "--images 12",
    "attention": "",
    "attention_drives": "",
    "axanet": "",
    "planner": "",
    "language": "",
}


def rows_of(name: str) -> list[str]:
    """Run one benchmark. If it fails, that is a row too."""
    log, started_s = DETAILS / f"{name}.txt", time.monotonic()
    with log.open("w") as file:
        command = [sys.executable, "-m", f"benchmarks.{name}", *ARGUMENTS[name].split()]
        failed = subprocess.run(command, stdout=file, stderr=file, check=False).returncode
    print(f"{name}: {time.monotonic() - started_s:.0f} s", file=sys.stderr)
    lines = log.read_text().splitlines()
    rows = [line.removeprefix(MARK) for line in lines if line.startswith(MARK)]
    return rows + [f"| {name} | | | **failed**: see {log} |"] * bool(failed)


def main() -> None:
    """Print the table, and fail if a benchmark did."""
    if unknown := set(sys.argv[1:]) - ARGUMENTS.keys():
        sys.exit(f"There is no {', '.join(unknown)}. The benchmarks are {', '.join(ARGUMENTS)}.")
    DETAILS.mkdir(parents=True, exist_ok=True)
    rows = [row for name in sys.argv[1:] or ARGUMENTS for row in rows_of(name)]
    print(HEADER, *rows, sep="\n")
    sys.exit(any("**failed**" in row for row in rows))


if __name__ == "__main__":
    main()
