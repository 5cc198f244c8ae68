"""Files that people write or save again: text, and YAML that is safe to walk."""

from __future__ import annotations

import json
import math
import warnings
from pathlib import Path
from typing import Any, Literal, TextIO

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from gaze_fusion_ros.errors import first_line
from gaze_fusion_ros.support.limits import YAML_CHARACTERS, YAML_DEPTH

# Besides its own errors, the library lets these out for odd tags, keys and versions.
_YAML_FAULTS = (ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, YAMLError)


def open_text(path: Path) -> TextIO:
    """Open a file for reading. Excel, PowerShell and Notepad may have saved it in UTF-16."""
    with path.open("rb") as file:
        encoding = json.detect_encoding(file.read(4))
    return path.open(encoding=encoding, errors="replace")


def yaml_text(path: Path) -> str:
    """Return no more of a file than `parse_yaml` needs to read it, or to refuse it."""
    with open_text(path) as file:
        return file.read(YAML_CHARACTERS + 1)


def parse_yaml(text: str, loader: Literal["safe", "base"] = "safe") -> list[Any]:
    """Return the documents that hold anything, or raise `ValueError` with a one-line cause.

    The base loader leaves every value as text, and passes over tags.
    """
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They are about style, and many lines long.
            _check_size(text)
            documents = YAML(typ=loader, pure=True).load_all(text)
            return [each for each in documents if each not in (None, "")]
    except MarkedYAMLError as error:
        raise ValueError(_at_its_line(error, text)) from None
    except _YAML_FAULTS as error:
        raise ValueError(first_line(error)) from None


def _check_size(text: str) -> None:
    """Count each alias as what it stands for, since ten lines of them can fill any memory."""
    size: float = 0
    sizes: dict[str | None, float] = {}
    opened: list[tuple[str | None, float]] = []
    for event in YAML(typ="base", pure=True).parse(text):
        if isinstance(event, events.AliasEvent):
            size += sizes.get(event.anchor, 0)
        elif isinstance(event, events.ScalarEvent):
            sizes[event.anchor] = len(event.value) + 1
            size += sizes[event.anchor]
        elif isinstance(event, events.CollectionStartEvent):
            opened.append((event.anchor, size))
            sizes[event.anchor], size = math.inf, size + 1  # An alias within itself has no end.
        elif isinstance(event, events.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = size - before
        if len(opened) > YAML_DEPTH:
            raise ValueError(f"line {event.start_mark.line + 1} is over {YAML_DEPTH} levels deep")
        if max(size, len(text)) > YAML_CHARACTERS:
            raise ValueError(f"with aliases written out, it is over {YAML_CHARACTERS} characters")


def _at_its_line(error: MarkedYAMLError, text: str) -> str:
    cause = " ".join(f"{error.context or ''} {error.problem or ''}".split())[:200]
    if not (mark := error.problem_mark or error.context_mark):
        return cause
    line = "".join(text.split("\n")[mark.line : mark.line + 1])
    hint = " (use plain spaces)" if "\t" in line or "\N{NO-BREAK SPACE}" in line else ""
    return f"on line {mark.line + 1}, {line[:80]!r}: {cause}{hint}"
