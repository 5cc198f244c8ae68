"""A figure that has a target, as a row of the table that `python -m benchmarks` prints."""

import math

MARK = "figure: "
"""Begins such a row among the details that a benchmark prints."""
HEADER = "| Figure | Measured | Target | |\n|---|---|---|---|"


def figure(name: str, value: float, *, least: float = -math.inf, most: float = math.inf) -> None:
    """Print a measured value beside its target. NaN, for what could not be measured, misses."""
    if least == -math.inf:
        target = f"≤ {most:g}"
    else:
        target = f"≥ {least:g}" if most == math.inf else f"{least:g} to {most:g}"
    verdict = "met" if least <= value <= most else "**missed**"
    shown = f"{value:.3g}" if abs(value) < 100 else f"{value:.0f}"
    print(f"{MARK}| {name} | {shown} | {target} | {verdict} |", flush=True)
