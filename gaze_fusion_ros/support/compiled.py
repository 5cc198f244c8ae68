"""Machine code for the hot loops, kept in the user's cache between runs.

numba's own cache stores and loads the code. Left to itself, it writes beside the source, misses a
change in a neighbouring file, and raises on a full disk or a damaged file. So each signature gets a
folder of its own, named by a hash of all that the code is made from, and by its checksum.

A compiled function may use the constants and compiled functions of its own folder, of `kalman`, and
of `geometry`.
"""

import inspect
import os
import shutil
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, TypeVar, cast
from uuid import uuid4

import numpy as np

from gaze_fusion_ros.support.cache import cache_folder, digest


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

_Function = TypeVar("_Function", bound=Callable[..., Any])

KEPT_VERSIONS = 10
"""Of each source folder: enough for several installs and checkouts side by side."""
_HERE = Path(__file__)
_SHARED_SOURCES = (
    _HERE,
    _HERE.with_name("kalman.py"),
    *sorted(_HERE.parents[1].glob("geometry/*.py")),
)
_compiling = threading.RLock()


def compiled(function: _Function) -> _Function:
    """Compile at the first call, unless the cache holds the code."""
    if numba.config.DISABLE_JIT:
        return function
    # With `fastmath`, the process that compiles would round differently from those that load.
    # Nothing here is called through a C pointer, and a wrapper for that takes time to compile.
    dispatcher = numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    version = _version(Path(inspect.getfile(function)).parent)  # Now, before anyone edits it.
    load_or_compile = dispatcher.compile

    def compile_through_cache(signature: Any) -> Any:
        with _compiling:
            if signature not in dispatcher.signatures:
                try:
                    with _cache_for(dispatcher, signature, version):
                        load_or_compile(signature)
                except Exception:
                    # If only the saving failed, as on a full disk, the code is there to run.
                    if signature not in dispatcher.signatures:
                        raise
            return load_or_compile(signature)

    dispatcher.compile = compile_through_cache
    return cast(_Function, dispatcher)


@contextmanager
def _cache_for(dispatcher: Any, signature: Any, version: Path) -> Iterator[None]:
    """Point numba at the undamaged code of this signature, or at a new folder to save it in."""
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or cache_folder(), "compiled", version)
    function = dispatcher.py_func
    processor = dispatcher.targetctx.codegen().magic_tuple()
    key = repr((function.__module__, function.__qualname__, str(signature), processor))
    prefix = f"{function.__name__}-{digest(key.encode())}-"
    if saved := _undamaged(folder, prefix):
        _Locator.point(dispatcher, saved)
        with suppress(OSError):
            os.utime(folder)  # Marks this version as used.
        yield
    elif scratch := _scratch_in(folder):
        _Locator.point(dispatcher, scratch)
        try:
            yield
            if any(scratch.iterdir()):  # Other processes see all of it or nothing.
                scratch.rename(folder / f"{prefix}{_checksum(scratch)}")
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        versions = sorted(folder.parent.iterdir(), key=lambda path: path.stat().st_mtime)
        for unused in versions[:-KEPT_VERSIONS]:
            shutil.rmtree(unused, ignore_errors=True)
    else:  # The cache cannot be written, so each process compiles for itself.
        yield


def _undamaged(folder: Path, prefix: str) -> Path | None:
    with suppress(OSError):
        for saved in folder.glob(f"{prefix}*"):
            if saved.name == f"{prefix}{_checksum(saved)}":
                return saved
            shutil.rmtree(saved, ignore_errors=True)
    return None


def _scratch_in(folder: Path) -> Path | None:
    with suppress(OSError):
        scratch = folder / f".{uuid4().hex}"
        scratch.mkdir(parents=True)
        return scratch
    return None


def _checksum(folder: Path) -> str:
    return digest(b"".join(path.read_bytes() for path in sorted(folder.iterdir())))


@dataclass(frozen=True, slots=True)
class _Locator:
    """A cache locator, as numba's setting `CACHE_LOCATOR_CLASSES` takes them."""

    folder: Path
    chosen: ClassVar[Path]

    @classmethod
    def point(cls, dispatcher: Any, folder: Path) -> None:
        """Set the cache of this one function, and leave that of the user's own as it is."""
        cls.chosen, before = folder, numba.config.CACHE_LOCATOR_CLASSES
        numba.config.CACHE_LOCATOR_CLASSES = f"{__name__}.{cls.__name__}"
        try:
            dispatcher.enable_caching()
        finally:
            numba.config.CACHE_LOCATOR_CLASSES = before

    @classmethod
    def from_function(cls, _function: object, _source: str) -> "_Locator":
        return cls(cls.chosen)

    def get_cache_path(self) -> str:
        return str(self.folder)

    def ensure_cache_path(self) -> None:
        """It exists already."""

    def get_source_stamp(self) -> None:
        """The folder's name stands for the sources."""

    def get_disambiguator(self) -> str:
        return "0"


@cache
def _version(folder: Path) -> Path:
    """Name a folder's code by all that it is made from, so that equal installs share it."""
    sources = [path.read_bytes() for path in (*_SHARED_SOURCES, *sorted(folder.glob("*.py")))]
    tools = f"{sys.implementation.cache_tag} {numba.__version__} {np.__version__}"
    return Path(folder.name, digest(b"".join([tools.encode(), *sources])))
