"""Machine code for the hot loops, kept in the user's cache between runs.

A compiled function may use the constants and compiled functions of its own folder and of `kalman`.
"""

import inspect
import os
import pickle
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.support.cache import CacheEntry, cache_folder, digest


@contextmanager
def _hidden(module: str) -> Iterator[None]:
    """Make a module look absent to the imports within."""
    loaded = sys.modules.get(module)
    sys.modules[module] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        del sys.modules[module]
        if loaded:
            sys.modules[module] = loaded


# numba fails at import beside a `coverage` older than 7.6.1, which colcon's Ubuntu packages bring.
with _hidden("coverage"):
    import numba
    from numba.core.caching import NullCache
    from numba.core.compiler import CompileResult
    from numba.core.serialize import dumps

_Function = TypeVar("_Function", bound=Callable[..., Any])

_SHARED_SOURCES = Path(__file__), Path(__file__).with_name("kalman.py")
KEPT_VERSIONS = 10
"""Of each source folder: enough for several installs and checkouts side by side."""
_NUMBA_HAS_CHANGED = (AttributeError, TypeError)
"""Storing code takes private names of numba's. A release that moves them only slows the start."""


def compiled(function: _Function) -> _Function:
    """Compile at the first call, unless the cache holds the code."""
    # With `fastmath`, the process that compiles would round differently from those that load.
    dispatcher = numba.njit(function, nogil=True, error_model="numpy")
    dispatcher._cache = _KeptCode(function)  # noqa: SLF001
    return cast(_Function, dispatcher)


class _KeptCode(NullCache):  # type: ignore[misc]
    """Stands in for numba's own store.

    That one writes beside the source, misses a change in a neighbouring file, and raises on a full
    disk or a damaged file.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        source = Path(inspect.getfile(function))
        self._label = f"{source.stem}.{function.__name__}"
        self._name = f"{function.__module__}.{function.__qualname__}"
        self._version = _version(source.parent)

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        entry = self._entry(signature, context.codegen())
        if (content := entry.read()) is None:
            return None
        with suppress(OSError):
            os.utime(entry.folder)  # Marks this version as used.
        with suppress(*_NUMBA_HAS_CHANGED):
            return CompileResult._rebuild(context, *pickle.loads(content))  # noqa: SLF001
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # It holds addresses of this process.
            return
        entry = self._entry(signature, result.codegen)
        # On a fault, each process compiles for itself.
        with suppress(GazeFusionError, OSError, *_NUMBA_HAS_CHANGED):
            entry.write(dumps(result._reduce()))  # noqa: SLF001
            versions = sorted(entry.folder.parent.iterdir(), key=lambda path: path.stat().st_mtime)
            for unused in versions[:-KEPT_VERSIONS]:
                shutil.rmtree(unused)

    def _entry(self, signature: Any, generator: Any) -> CacheEntry:
        key = (self._name, str(signature), *generator.magic_tuple())  # The last names the CPU.
        root = Path(os.environ.get("NUMBA_CACHE_DIR") or cache_folder())
        return CacheEntry(self._label, key, ".code", root / "compiled" / self._version)


@cache
def _version(folder: Path) -> Path:
    """Name a folder's code by all that it is made from, so that equal installs share it."""
    sources = [path.read_bytes() for path in (*_SHARED_SOURCES, *sorted(folder.glob("*.py")))]
    tools = f"{sys.implementation.cache_tag} {numba.__version__} {np.__version__}"
    return Path(folder.name, digest(b"".join([tools.encode(), *sources])))
