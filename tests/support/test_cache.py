import pwd

import pytest

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.support.cache import CacheEntry, cache_folder

ENTRY = CacheEntry("my [model]", ("key",), ".onnx")


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def test_content_is_built_once_for_each_key():
    assert ENTRY.read_or_build(lambda: b"first") == b"first"
    assert ENTRY.read_or_build(lambda: b"second") == b"first"
    assert CacheEntry(ENTRY.label, ("other",), ".onnx").read() is None


def test_a_damaged_file_is_built_again():
    ENTRY.write(b"first")
    (file,) = (cache_folder() / "built").iterdir()
    file.write_bytes(b"firs")
    assert ENTRY.read_or_build(lambda: b"second") == b"second"
    assert [path.read_bytes() for path in file.parent.iterdir()] == [b"second"]


def test_a_cache_that_cannot_be_written_names_the_remedy(tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(GazeFusionError, match="XDG_CACHE_HOME"):
        ENTRY.read_or_build(lambda: b"content")


def test_an_account_without_a_home_finds_its_cache_empty(monkeypatch):
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    assert ENTRY.read() is None
