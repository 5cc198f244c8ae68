"""How long work tells its caller what it is doing."""

from collections.abc import Callable
from typing import TypeAlias

Note: TypeAlias = Callable[[str], None]
"""Takes a line for the user."""
Progress: TypeAlias = Callable[[int, int | None], None]
"""Takes how much is done, and of how much if that is known."""


def silent(*_: object) -> None:
    """Serve as either, for a caller who does not ask."""
