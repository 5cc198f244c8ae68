"""Names for outputs that are called after their inputs."""

from collections.abc import Iterable
from itertools import count


def distinct_names(stems: Iterable[str], ending: str) -> list[str]:
    """Return a different name for each, even on a disk that ignores case: a, a-2, a-3."""
    taken: dict[str, str] = {}
    for stem in stems:
        names = (f"{stem}{f'-{copy}' if copy > 1 else ''}{ending}" for copy in count(1))
        name = next(name for name in names if name.casefold() not in taken)
        taken[name.casefold()] = name
    return list(taken.values())
