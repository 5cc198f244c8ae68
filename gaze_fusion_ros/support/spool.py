"""A list of byte strings that moves to a temporary file as it grows."""

from __future__ import annotations

import weakref
from array import array
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile, gettempdir

from gaze_fusion_ros.errors import GazeFusionError

_IN_MEMORY_BYTES = 2**18


class Spool:
    """The file has no name, and goes with this object."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self._ends = array("q", [0])
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __getitem__(self, index: int) -> bytes:
        self._file.seek(self._ends[index])
        return self._file.read(self._ends[index + 1] - self._ends[index])

    def __iter__(self) -> Iterator[bytes]:
        return (self[index] for index in range(len(self)))

    def append(self, item: bytes) -> None:
        """Add an item at the end."""
        try:
            self._file.seek(self._ends[-1])
            self._ends.append(self._ends[-1] + self._file.write(item))
            self._file.flush()
        except OSError as error:
            raise GazeFusionError(
                f"Cannot write a temporary file in {gettempdir()}: {error.strerror}. Make room "
                "there, or name another folder in TMPDIR."
            ) from error
