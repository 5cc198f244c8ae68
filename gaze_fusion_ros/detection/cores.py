"""How many cores a process may keep busy, where several share the machine."""

import os

_LIMIT = "GAZE_FUSION_CORES"
_LIBRARIES_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")


def core_limit() -> int:
    """Return this process's share, or 0 where it has the machine to itself."""
    text = os.environ.get(_LIMIT, "")
    return int(text) if text.isdecimal() else 0


def usable_cores() -> int:
    """Return the share, or else all that the process may run on."""
    cores = len(os.sched_getaffinity(0))
    return min(core_limit() or cores, cores)


def environment_for(cores: int) -> dict[str, str]:
    """Return the variables that keep a new process to this share."""
    return dict.fromkeys((_LIMIT, *_LIBRARIES_LIMITS), str(cores))
