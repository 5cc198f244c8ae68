"""One sensor spoilt at a time: is the alert still in time, and is the fault named?"""

import subprocess
import sys

from benchmarks.figures import figure
from benchmarks.reference import ENVIRONMENT, GAZE_FUSION, SHARED


def main(seed: str = "0") -> None:
    """Run the reference's cases, on the simulated drives of this seed."""
    command = [sys.executable, SHARED / "acceptance/faults.py", *GAZE_FUSION, seed]
    done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, check=False)
    print(done.stdout, end="")
    cases = done.stdout.splitlines()
    failed = sum(not case.endswith(": ok") for case in cases)
    if "Traceback" in done.stderr or (done.returncode and not failed):
        sys.exit(done.stderr)
    figure(f"Sensor faults of {len(cases)} that delay the alert or go unnamed", failed, most=0)


if __name__ == "__main__":
    main(*sys.argv[1:])
