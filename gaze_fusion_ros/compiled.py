"""Machine code for the hot loops, kept on disk between runs.

numba notices changes only in a function's own file, so a compiled function uses no constant or
function from another module.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(function: _Function) -> _Function:
    """Compile at the first call. The code is kept beside the source or in the user's cache."""
    # Sums may be reordered, so that they vectorise. The rest of `fastmath` would lose NaN.
    options = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}
    try:
        return cast(_Function, numba.njit(function, cache=True, **options))
    except RuntimeError:  # No folder can be written, so each process compiles for itself.
        return cast(_Function, numba.njit(function, **options))
