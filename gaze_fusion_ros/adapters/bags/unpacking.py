"""Decompression that gives what it can of a cut stream, and never more than a limit."""

from __future__ import annotations

import bz2
from collections.abc import Callable, Iterator
from contextlib import suppress
from io import BytesIO
from typing import Any, BinaryIO

import lz4.frame  # type: ignore[import-untyped]
import zstandard

from gaze_fusion_ros.limits import CHUNK_BYTES, MESSAGE_BYTES, PACKING_RATIO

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


def most_unpacked_bytes(packed_bytes: int) -> int:
    """Return the most that so many bytes of any real recording unpack to."""
    return max(PACKING_RATIO * packed_bytes, MESSAGE_BYTES)


def over_limit(most_bytes: int = MESSAGE_BYTES) -> str:
    """Return the words for a size that is refused."""
    return f"over the limit of {most_bytes // 2**20:,} MiB"


def unpacked(compression: str, data: bytes | memoryview, chunk_bytes: int = -1) -> memoryview:
    """Return the content of a message, or of a chunk that states its size, or raise `ValueError`.

    A ROS 1 chunk that was never ended states 0.
    """
    is_chunk = chunk_bytes >= 0
    most_bytes = min(most_unpacked_bytes(len(data)), CHUNK_BYTES) if is_chunk else MESSAGE_BYTES
    if (size := max(chunk_bytes, len(data))) > most_bytes:
        raise ValueError(f"its {size:,} bytes are {over_limit(most_bytes)}")
    if compression in ("", "none"):
        return memoryview(data)
    content = BytesIO()  # Joining the pieces would hold them twice.
    for piece in unpacked_pieces(compression, BytesIO(data)):
        content.write(piece)
        if 0 < chunk_bytes < content.tell():
            raise ValueError("unpacked, it is more than its stated size")
        if content.tell() > most_bytes:
            raise ValueError(f"unpacked, it is {over_limit(most_bytes)}")
    return memoryview(content.getvalue())
