"""Tobii's streams: a JSON object a line, packed with gzip."""

from __future__ import annotations

import gzip
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import orjson

_LONGEST_LINE = 2**20  # A sample takes a few hundred bytes.


def json_lines(path: Path, notes: list[str]) -> Iterator[Any]:
    """Yield the objects up to any damage, as a flat battery leaves it, and add a note of that."""
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        try:
            lines = iter(partial(file.readline, _LONGEST_LINE), b"")
            yield from (orjson.loads(line) for line in lines if line.strip())
        except (EOFError, gzip.BadGzipFile, zlib.error, orjson.JSONDecodeError):
            notes.append(f"{path} is damaged or cut short, and is read up to there.")
