"""Machine code for the hot loops, kept on disk between runs.

A compiled function may use the constants and compiled functions of its own folder, and no others.
"""

import inspect
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(function: _Function) -> _Function:
    """Compile at the first call. The code is kept beside the source or in the user's cache."""
    # numba notices changes only in a function's own file, but it names the kept code by this.
    function.__qualname__ += _checksum(Path(inspect.getfile(function)).parent)
    # Sums may be reordered, so that they vectorise. The rest of `fastmath` would lose NaN.
    options = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}
    try:
        return cast(_Function, numba.njit(function, cache=True, **options))
    except RuntimeError:  # No folder can be written, so each process compiles for itself.
        return cast(_Function, numba.njit(function, **options))


@cache
def _checksum(folder: Path) -> str:
    sources = b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
    return f"_{zlib.crc32(sources):08x}"
