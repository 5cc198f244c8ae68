import os
import shutil
from pathlib import Path

import pytest

from tests.stored.write_samples import ARCHIVE


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """Work in a fresh copy of the files that the release wrote."""
    shutil.unpack_archive(ARCHIVE, tmp_path)
    for path in tmp_path.rglob("*"):
        os.utime(path)  # The parts of an output are of one age, and the archive has no folders'.
    monkeypatch.chdir(tmp_path)
    return Path()
