"""Work in small batches. Code that runs many times in a row stays in the processor's cache."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

_Item = TypeVar("_Item")


def batches(
    items: Iterable[_Item], size: Callable[[_Item], int], full: int
) -> Iterator[list[_Item]]:
    """Group items in their order. A batch ends as soon as their sizes add up to `full`."""
    batch, filled = [], 0
    for item in items:
        batch.append(item)
        filled += size(item)
        if filled >= full:
            yield batch
            batch, filled = [], 0
    yield batch
