"""A quick reader of little-endian CDR, which is what ROS 2 sends on every usual processor.

It gives the same objects as rosbags, which unpacks each number with a call of its own. Here one
call unpacks all the fields up to the next string or list, and what nobody reads is stepped over.
The reader is written as Python source from the type's layout. For a `std_msgs/Header` it is:

    def read(data):
        at = 0
        run = c0[at & 7]
        [v1, v2, v3] = run.unpack_from(data, at)
        at += run.size
        v4 = text(data, at, v3)
        at += v3
        return c6(c5(v1, v2), v4), at
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Collection
from itertools import count
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys.store import Typestore

LITTLE_ENDIAN = b"\0\1"
"""The first two bytes of such a message."""
_PREFIX_BYTES, _MOST_PADDING = 4, 3
_CODES = {
    "bool": "?",
    "byte": "b",
    "char": "B",
    "float32": "f",
    "float64": "d",
    "int8": "b",
    "int16": "h",
    "int32": "i",
    "int64": "q",
    "uint8": "B",
    "uint16": "H",
    "uint32": "I",
    "uint64": "Q",
}


def reader(
    store: Typestore, kind: str, longest: int, unread: Collection[str] = ()
) -> Callable[[memoryview], Any]:
    """Return a function from a message's bytes to the message. That raises `ValueError`.

    No list may be longer than `longest`. The `unread` fields, such as `poses.header`, become None.
    """
    read = _Source(store, longest, unread).compiled(kind)

    def whole(data: memoryview) -> Any:
        try:
            message, end = read(data[_PREFIX_BYTES:])
        except struct.error:
            raise ValueError(f"it is too short for a {kind}") from None
        if _PREFIX_BYTES + end + _MOST_PADDING < len(data):
            raise ValueError(f"it is too long for a {kind}")
        return message

    return whole


def _text(data: memoryview, at: int, length: int) -> str:
    if not 0 < length <= len(data) - at or data[at + length - 1]:
        raise ValueError("a string has a wrong length")
    return str(data[at : at + length - 1], "utf-8")


def _check_length(length: int, longest: int, bytes_left: int) -> None:
    if length > longest or length > bytes_left:
        raise ValueError(f"the sequence length {length} is too great")


class _Source:
    """Each method that takes a field adds the lines that read it, and returns its expression.

    Nothing of a definition's own text enters the source, as a bag may bring any definition.
    """

    def __init__(self, store: Typestore, longest: int, unread: Collection[str]) -> None:
        self._store, self._longest, self._unread = store, longest, unread
        self._globals = {"text": _text, "check_length": _check_length, "array": np.frombuffer}
        self._numbers = count()
        self._lines, self._depth = ["def read(data):", " at = 0"], 1
        self._run: list[tuple[str, int]] = []
        """The format and the alignment of each field of fixed size that is not yet unpacked."""
        self._targets: list[str] = []

    def compiled(self, kind: str) -> Any:
        message = self._value((Nodetype.NAME, kind), "", is_read=True)
        self._add(f"return {message}, at")
        exec("\n".join(self._lines), self._globals)
        return self._globals["read"]

    def _value(self, field: Any, path: str, *, is_read: bool) -> str:
        node, detail = field
        is_read = is_read and path.lstrip(".") not in self._unread
        if node == Nodetype.NAME:
            fields = self._store.fielddefs[detail][1]
            parts = [self._value(each, f"{path}.{name}", is_read=is_read) for name, each in fields]
            value = f"{self._constant(self._store.types[detail])}({', '.join(parts)})"
        elif node != Nodetype.BASE:
            length = int(detail[1]) if node == Nodetype.ARRAY else None
            value = self._list(detail[0], length, path, is_read=is_read)
        elif detail[0] == "string":
            length_name, value = self._fixed("I", 4), self._name("v")
            self._add(
                *[f"{value} = text(data, at, {length_name})"] * is_read, f"at += {length_name}"
            )
        else:
            code = _CODES[detail[0]]
            value = self._fixed(code, struct.calcsize(code), is_read=is_read)
        return value if is_read else "None"

    def _list(self, entry: Any, fixed: int | None, path: str, *, is_read: bool) -> str:
        is_numbers = entry[0] == Nodetype.BASE and entry[1][0] != "string"
        dtype = np.dtype(f"<{_CODES[entry[1][0]]}") if is_numbers else None
        if dtype is not None and fixed is not None:
            content = self._fixed(f"{fixed * dtype.itemsize}s", dtype.itemsize, is_read=is_read)
            return f"array({content}, {self._constant(dtype)})"
        length, value = self._fixed("I", 4) if fixed is None else fixed, self._name("v")
        self._add(f"if {length} > 1: check_length({length}, {self._longest}, len(data) - at)")
        if dtype is not None:
            self._add(
                f"if {length}: at += -at % {dtype.itemsize}",
                f"{value} = array(data, {self._constant(dtype)}, {length}, at)",
                f"at += {length} * {dtype.itemsize}",
            )
        else:
            self._add(f"{value} = []", f"for _ in range({length}):")
            self._depth += 1
            self._add(f"{value}.append({self._value(entry, path, is_read=is_read)})")
            self._depth -= 1
        return value

    def _fixed(self, code: str, alignment: int, *, is_read: bool = True) -> str:
        self._run.append((code if is_read else f"{struct.calcsize(code)}x", alignment))
        name = self._name("v")
        self._targets += [name] * is_read
        return name

    def _add(self, *lines: str) -> None:
        """The fields that are waiting are unpacked first."""
        if self._run:
            # The padding depends on where a run starts, so there is a format for each remainder.
            formats = self._constant([_padded(self._run, start) for start in range(8)])
            unpack = f"[{', '.join(self._targets)}] = run.unpack_from(data, at)"
            lines = f"run = {formats}[at & 7]", unpack, "at += run.size", *lines
            self._run, self._targets = [], []
        self._lines += [" " * self._depth + line for line in lines]

    def _constant(self, value: Any) -> str:
        self._globals[name := self._name("c")] = value
        return name

    def _name(self, letter: str) -> str:
        return f"{letter}{next(self._numbers)}"


def _padded(run: list[tuple[str, int]], at: int) -> struct.Struct:
    text = "<"
    for code, alignment in run:
        text += f"{-at % alignment}x{code}"
        at += -at % alignment + struct.calcsize(code)
    return struct.Struct(text)
