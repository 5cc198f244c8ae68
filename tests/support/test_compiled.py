import importlib.util
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from gaze_fusion_ros.support import compiled

SOURCE = (
    "from gaze_fusion_ros.support.compiled import compiled\n@compiled\ndef add(x): return x + {}\n"
)


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Return a function that imports a compiled function afresh, as another install would."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("NUMBA_CACHE_DIR")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load(install, step=1, neighbour=""):
        folder = tmp_path / install / "stage"
        folder.mkdir(parents=True)
        (folder / "loop.py").write_text(SOURCE.format(step))
        (folder / "neighbour.py").write_text(neighbour)
        spec = importlib.util.spec_from_file_location("loop", folder / "loop.py")
        monkeypatch.setitem(sys.modules, "loop", importlib.util.module_from_spec(spec))
        spec.loader.exec_module(sys.modules["loop"])
        add = sys.modules["loop"].add
        assert add(1) == 1 + step
        assert len(list(folder.iterdir())) == 2
        return add

    return load


def test_equal_installs_share_their_code_and_others_do_not_disturb_it(load):
    assert not load("first").stats.cache_hits
    assert not load("edited", step=2).stats.cache_hits
    assert not load("edited beside", neighbour="LIMIT = 2").stats.cache_hits
    add = load("second")
    assert add.stats.cache_hits
    assert add(0.5) == 1.5


@pytest.mark.usefixtures("load")
def test_sums_keep_their_order_so_that_every_run_gives_the_same_bytes():
    def total(values):
        so_far = 0.0
        for index in range(len(values)):
            so_far += values[index]
        return so_far

    values = np.random.default_rng(0).normal(size=10_000)
    assert compiled.compiled(total)(values) == total(values)


@pytest.mark.parametrize("suffix", [".nbi", ".nbc"])
@pytest.mark.parametrize("damage", [lambda b: b[:-9], lambda b: b[:99] + b"\xfe" * 9 + b[108:]])
def test_damaged_code_is_compiled_again(load, tmp_path, suffix, damage):
    load("first")
    (file,) = tmp_path.rglob(f"*{suffix}")
    file.write_bytes(damage(file.read_bytes()))
    assert not load("second").stats.cache_hits
    assert load("third").stats.cache_hits


def test_code_runs_where_the_cache_cannot_be_written(load, tmp_path):
    (tmp_path / "cache").touch()  # A file in a folder's place stops even root.
    assert load("first")(2) == 3


@pytest.mark.usefixtures("load")
def test_code_runs_on_a_full_disk_and_leaves_no_part_behind(tmp_path):
    @compiled.compiled
    def inner(x):
        return x + 1

    @compiled.compiled
    def outer(x):
        return 2 * inner(x)

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))  # The index fits, the code not.
    try:
        result = outer(1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result == 4
    assert not list(tmp_path.rglob("*.nb*"))


def test_the_cache_of_a_users_own_functions_stays_where_numba_puts_it(load):
    add = load("first")
    own = compiled.numba.njit(add.py_func, cache=True)
    assert "compiled" not in Path(own.stats.cache_path).parts


def test_only_the_versions_used_last_are_kept(load, tmp_path, monkeypatch):
    monkeypatch.setattr(compiled, "KEPT_VERSIONS", 2)
    load("steady")
    for step in (2, 3, 4):
        load(f"edit {step}", step)
        assert load(f"steady {step}").stats.cache_hits
    assert len(list(tmp_path.rglob("*.nbc"))) == 2


def test_code_runs_beside_a_coverage_that_numba_cannot_use(tmp_path):
    (tmp_path / "coverage.py").write_text("__version__ = '6.2'")  # It has no `types` either.
    program = (
        f"import sys; sys.path.insert(0, {str(tmp_path)!r})\n"
        "from gaze_fusion_ros.support import kalman\n"
        "import numba, coverage\n"
        "assert (numba.njit(lambda: 1)(), coverage.__version__) == (1, '6.2')"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
