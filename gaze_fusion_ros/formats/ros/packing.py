"""Serialises the messages that have an entry for each road user, with one call an entry.

Building message objects and serialising them field by field costs more than tracking does. Here an
entry is a dictionary, and its layout in CDR is worked out once from the message's definition.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from operator import itemgetter
from struct import Struct, calcsize
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from rosbags.interfaces import Nodetype

from gaze_fusion_ros.formats.bags.codec import standard_types

_PREFIX_BYTES = 4  # They name the encoding, and alignment is counted from behind them.
_LENGTH = Struct("<I")
_CODES = {
    "bool": "?",
    "uint8": "B",
    "uint16": "H",
    "int32": "i",
    "uint32": "I",
    "uint64": "Q",
    "float32": "f",
    "float64": "d",
}


def packed(empty: Any, entries: Iterable[Mapping[str, Any]]) -> bytes:
    """Return a message of rosbags as ROS sends it, with these entries in the list that ends it.

    An entry has each field under its name, dotted where it is nested. A field that holds numbers of
    one type only, such as a UUID, a pose or a list of poses, is given as their bytes. Any other
    list has one element, whose fields are named as if it were no list.
    """
    data = bytearray(serialised(empty))
    length_at, count = len(data) - _LENGTH.size, 0
    kind, values_of, list_names = _entry(empty.__msgtype__)
    for entry in entries:
        at = len(data)
        sizes = tuple([len(entry[name]) for name in list_names])
        layout, lengths = _layout(kind, (at - _PREFIX_BYTES) % 8, sizes)
        data += layout.pack(*values_of(entry))
        for offset, length in lengths:
            _LENGTH.pack_into(data, at + offset, length)
        count += 1
    _LENGTH.pack_into(data, length_at, count)
    return bytes(data)


def serialised(message: Any) -> bytes | memoryview:
    """Return a message of rosbags as ROS sends it. One that is packed stays as it is."""
    if isinstance(message, bytes):
        return message
    return standard_types().serialize_cdr(message, message.__msgtype__, little_endian=True)


def doubles(values: ArrayLike) -> bytes:
    """Return the bytes of `float64` numbers, row by row."""
    return np.asarray(values, "<f8").tobytes()


class _Field(NamedTuple):
    name: str
    """Empty for the length of a list of one element."""
    code: str
    """Its format in `struct`, or that of one element."""
    alignment: int
    is_list: bool = False


@cache
def _entry(kind: str) -> tuple[str, itemgetter[Any], list[str]]:
    """Return the type of a message's entries, what reads their values, and their lists' names."""
    _, (_, ((_, entry_kind), _)) = _definition(kind)[-1]
    fields = [field for field in _fields(entry_kind) if field.name]
    lists = [field.name for field in fields if field.is_list]
    return entry_kind, itemgetter(*(field.name for field in fields)), lists


@cache
def _layout(kind: str, start: int, sizes: tuple[int, ...]) -> tuple[Struct, list[tuple[int, int]]]:
    """Return an entry's format, and the place and value of each length that it leaves blank."""
    text, lengths, left = "<", [], iter(sizes)

    def padding(alignment: int) -> str:
        return "x" * (-(start + calcsize(text)) % alignment)

    for name, code, alignment, is_list in _fields(kind):
        if not is_list:
            text += padding(alignment) + code
            continue
        text += padding(_LENGTH.size)
        size = next(left) if name else 0
        lengths.append((calcsize(text), size // calcsize(code) if name else 1))
        text += "x" * _LENGTH.size
        if name:
            text += f"{padding(alignment) if size else ''}{size}s"
    return Struct(text), lengths


def _fields(kind: str, prefix: str = "") -> Iterator[_Field]:
    for name, field in _definition(kind):
        is_list = field[0] == Nodetype.SEQUENCE
        node, detail = element = field[1][0] if is_list else field
        codes = _codes(element)
        if len(set(codes)) == 1:
            code = codes if node == Nodetype.BASE else f"{calcsize(codes)}s"
            yield _Field(prefix + name, code, calcsize(codes[0]), is_list)
        else:
            yield from [_Field("", "", 1, is_list)] * is_list
            yield from _fields(detail, f"{prefix}{name}.")


def _codes(field: Any) -> str:
    """Return the format of each number in a field, and a star for each list."""
    node, detail = field
    if node == Nodetype.BASE:
        return _CODES[detail[0]]
    if node == Nodetype.NAME:
        return "".join(_codes(each) for _, each in _definition(detail))
    element = _codes(detail[0])
    return element * int(detail[1]) if node == Nodetype.ARRAY else f"*{element}"


def _definition(kind: str) -> list[Any]:
    return standard_types().fielddefs[kind][1]
