"""The state of one part of a node, as /diagnostics carries it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True, slots=True)
class Report:
    """A level, a message that names any cause and remedy, and figures."""

    name: str
    level: Literal["OK", "WARN", "ERROR"]
    message: str
    values: Mapping[str, object] = field(default_factory=dict)
