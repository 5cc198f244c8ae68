"""Decompression that gives what it can of a cut stream, and never more than a limit."""

from __future__ import annotations

import bz2
from collections.abc import Callable, Iterator
from contextlib import suppress
from io import BytesIO
from typing import Any, BinaryIO

import lz4.frame  # type: ignore[import-untyped]
import zstandard

from gaze_fusion_ros.limits import MESSAGE_BYTES

TOO_LARGE = f"over the limit of {MESSAGE_BYTES // 2**20} MiB"

_PIECE_BYTES = 2**17
_READERS: dict[str, Callable[[BinaryIO], Any]] = {
    "zstd": lambda file: zstandard.ZstdDecompressor().stream_reader(file, closefd=False),
    "lz4": lz4.frame.LZ4FrameFile,
    "bz2": bz2.BZ2File,
}


def unpacked_pieces(compression: str, file: BinaryIO) -> Iterator[bytes]:
    """Yield a stream's content up to its end or its cut, or raise `ValueError`."""
    if compression not in _READERS:
        raise ValueError(f"unknown compression {compression[:20]!r}")
    try:
        with _READERS[compression](file) as reader, suppress(EOFError):
            while piece := reader.read1(_PIECE_BYTES):
                yield piece
    except (zstandard.ZstdError, RuntimeError, OSError) as error:  # Of zstd, lz4 and bz2.
        raise ValueError(str(error)) from error


def unpacked(compression: str, data: bytes | memoryview, stated_bytes: int = 0) -> memoryview:
    """Return the content of a message or a chunk, or raise `ValueError`."""
    if max(stated_bytes, len(data)) > MESSAGE_BYTES:
        raise ValueError(f"its {max(stated_bytes, len(data)):,} bytes are {TOO_LARGE}")
    if compression in ("", "none"):
        return memoryview(data)
    pieces, size = [], 0
    for piece in unpacked_pieces(compression, BytesIO(data)):
        pieces.append(piece)
        size += len(piece)
        if size > (stated_bytes or MESSAGE_BYTES):
            limit = "more than its stated size" if stated_bytes else TOO_LARGE
            raise ValueError(f"unpacked, it is {limit}")
    return memoryview(b"".join(pieces))
