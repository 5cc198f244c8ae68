"""A comparison of attention as tables, a figure and lines of text."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import astuple, fields
from pathlib import Path

import numpy as np
from scipy import stats

from gaze_fusion_ros.detection.attention.features import GRID
from gaze_fusion_ros.formats.tables.table import csv_rows
from gaze_fusion_ros.research.attention.anova import Effect
from gaze_fusion_ros.research.attention.comparison import Comparison, Pair
from gaze_fusion_ros.research.attention.correlation import significance
from gaze_fusion_ros.research.attention.map_sets import WHOLE, Viewers

CORRELATIONS, PAIRS, ANOVA, FIGURE = NAMES = (
    "correlations.csv",
    "pairs.csv",
    "anova.csv",
    "correlations.png",
)
_VERSION = 1


def write(comparison: Comparison, folder: Path) -> None:
    """Write those of `NAMES` for which there is something."""
    pairs = [*comparison.with_models, *comparison.between_people, *comparison.between_models]
    _write_rows(folder / PAIRS, pairs)
    if comparison.effects:
        _write_rows(folder / ANOVA, comparison.effects)
    if comparison.correlations:
        titles = "format_version", "group", "phase", "model", "image", "r", "p"
        with csv_rows(folder / CORRELATIONS, titles) as write_row:
            for (viewers, model), by_image in comparison.correlations.items():
                for image, r in by_image.items():
                    p = significance(r, math.prod(GRID))
                    write_row([_VERSION, *viewers, model, image, r, f"{p:.3g}"])
        _draw(comparison, folder / FIGURE)


def describe(comparison: Comparison) -> Iterator[str]:
    """Yield the mean correlations with people, and the ANOVA."""
    pairs = [*comparison.with_models, *comparison.between_people]
    first = max(len(pair.first) for pair in pairs) + 2
    second = max(len(pair.second) for pair in pairs) + 2
    yield f"{'':{first + second}}{'Images':>6}{'r':>8}{'|r|':>8}"
    for pair in pairs:
        figures = f"{pair.images:6}{pair.mean_r:8.3f}{pair.mean_absolute_r:8.3f}"
        yield f"{pair.first:{first}}{pair.second:{second}}{figures}"
    if comparison.effects:
        yield ""
        yield f"Repeated measures on {comparison.effects[0].images} images, Greenhouse-Geisser:"
    for each in comparison.effects:
        yield (
            f"{each.source}: F({each.df:.2f}, {each.df_error:.2f}) = {each.f:.2f}, "
            f"p = {each.p:.2g}, partial eta squared = {each.partial_eta_squared:.2f}"
        )


def _write_rows(path: Path, rows: Sequence[Pair | Effect]) -> None:
    names = [field.name for field in fields(rows[0])]
    with csv_rows(path, ["format_version", *names]) as write_row:
        for row in rows:
            # Three decimals would leave nothing of a small p.
            cells = zip(names, astuple(row), strict=True)
            write_row([_VERSION, *(f"{cell:.3g}" if name == "p" else cell for name, cell in cells)])


def _draw(comparison: Comparison, path: Path) -> None:
    """A panel a phase and a row a model: each image's dot, and each group's mean and interval."""
    import matplotlib as mpl
    from matplotlib.figure import Figure

    keys = [(*viewers, model) for viewers, model in comparison.correlations]
    groups, phases, models = (list(dict.fromkeys(column)) for column in zip(*keys, strict=True))
    size_in = 3 + 3.5 * len(phases), 1.4 + len(models) * (0.2 + 0.2 * len(groups))
    with mpl.rc_context({"text.parse_math": False}):  # Names are text, even with a $ in them.
        figure = Figure(size_in, dpi=130, layout="constrained")
        panels = figure.subplots(1, len(phases), sharex=True, sharey=True, squeeze=False)[0]
        marks = {}
        for group, phase, model in keys:
            values = list(comparison.correlations[Viewers(group, phase), model].values())
            panel, number = panels[phases.index(phase)], groups.index(group)
            row = models.index(model) + 0.8 * ((number + 0.5) / len(groups) - 0.5)
            jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(values)) / len(groups)
            panel.scatter(values, row + jitter, 8, f"C{number}", alpha=0.3, linewidths=0)
            marks[group] = panel.errorbar(
                np.mean(values), row, xerr=_margin(values), fmt="o", color=f"C{number}", mec="black"
            )
        for panel, phase in zip(panels, phases, strict=True):
            panel.set_title("Full duration" if phase == WHOLE else phase.capitalize())
            panel.axvline(0, color="grey", linewidth=0.6)
            panel.grid(axis="x", alpha=0.25)
            panel.spines[["top", "right"]].set_visible(False)
        panels[0].set_yticks(range(len(models)), models)
        panels[0].set_ylim(len(models) - 0.5, -0.5)
        figure.supxlabel("Pearson's r with people: each image, mean and 95% interval", size=10)
        figure.legend(marks.values(), marks, loc="outside upper right", ncols=4, frameon=False)
        figure.savefig(path)


def _margin(values: Sequence[float]) -> float:
    """Return half of the mean's 95% confidence interval."""
    return float(stats.sem(values) * stats.t.ppf(0.975, len(values) - 1)) if values[1:] else 0.0
