"""Finds where an H.264 stream has lost a picture that others are built on.

FFmpeg puts the picture before in its place, and says nothing. The section numbers are those of
ITU-T H.264.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

_SLICE, _KEY_SLICE, _SEQUENCE, _PICTURE = 1, 5, 7, 8
_PROFILES_WITH_CHROMA_FORMAT = {44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244}
_FULL_CHROMA = 3
_MOST_IDS, _SLICE_HEADER_BYTES = 256, 24


class _Sequence(NamedTuple):
    has_colour_planes: bool
    frame_num_bits: int


class FrameNumbers:
    """Follows `frame_num`, which goes up by one after each reference picture (7.4.3)."""

    def __init__(self) -> None:
        self._sequences: dict[int, _Sequence] = {}
        self._sequence_ids: dict[int, int] = {}
        """By the id of a picture parameter set."""
        self._reference: int | None = None

    def follow(self, units: Iterable[bytes]) -> bool:
        """Take a packet's NAL units, and tell whether nothing is missing before its picture."""
        try:
            for unit in units:
                kind = unit[0] & 31
                if kind in (_SLICE, _KEY_SLICE):
                    return self._follows(unit)
                if kind in (_SEQUENCE, _PICTURE):
                    self._note_parameters(kind, _Bits(unit))
        except (ValueError, KeyError):
            return False
        return True

    def _note_parameters(self, kind: int, bits: _Bits) -> None:
        if kind == _PICTURE:
            own_id = bits.golomb() % _MOST_IDS
            self._sequence_ids[own_id] = bits.golomb()
        else:
            profile, own_id = bits.take(24) >> 16, bits.golomb() % _MOST_IDS
            has_planes = profile in _PROFILES_WITH_CHROMA_FORMAT and _pass_chroma_format(bits)
            self._sequences[own_id] = _Sequence(has_planes, bits.golomb() + 4)

    def _follows(self, unit: bytes) -> bool:
        bits = _Bits(unit[:_SLICE_HEADER_BYTES])
        _first_block, _slice_type, picture_id = bits.golomb(), bits.golomb(), bits.golomb()
        sequence = self._sequences[self._sequence_ids[picture_id]]
        bits.take(2 * sequence.has_colour_planes)
        number, before = bits.take(sequence.frame_num_bits), self._reference
        is_reference = bool(unit[0] >> 5)
        if is_reference:
            self._reference = number
        if before is None or unit[0] & 31 == _KEY_SLICE:
            return True
        # The two fields of an interlaced frame share their number.
        return (number - before) % (1 << sequence.frame_num_bits) <= 1


def _pass_chroma_format(bits: _Bits) -> bool:
    """Step over that part of a sequence parameter set, and tell if planes are apart (7.3.2.1.1)."""
    is_full = bits.golomb() == _FULL_CHROMA
    has_planes = is_full and bool(bits.take(1))
    _luma_depth, _chroma_depth, _is_lossless = bits.golomb(), bits.golomb(), bits.take(1)
    if bits.take(1):
        for number in range(12 if is_full else 8):
            if bits.take(1):
                _pass_scaling_list(bits, 16 if number < 6 else 64)
    return has_planes


def _pass_scaling_list(bits: _Bits, length: int) -> None:
    scale = 8
    for _ in range(length):
        code = bits.golomb()
        scale = (scale + ((code + 1) // 2 if code % 2 else -code // 2)) % 256
        if not scale:
            return


class _Bits:
    """Reads a NAL unit behind its header. Past its end, the methods raise `ValueError`."""

    def __init__(self, unit: bytes) -> None:
        content = unit[1:].replace(b"\0\0\3", b"\0\0")
        self._rest, self._left = int.from_bytes(content, "big"), 8 * len(content)

    def take(self, count: int) -> int:
        self._left -= count
        value = self._rest >> self._left
        self._rest -= value << self._left
        return value

    def golomb(self) -> int:
        """Return an unsigned Exp-Golomb number (9.1)."""
        return self.take(2 * (self._left - self._rest.bit_length()) + 1) - 1
