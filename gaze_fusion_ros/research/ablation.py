"""Whether attention helps a model: each arm trained from the same seeds, as one table."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

Scores = Mapping[str, float]
"""Held-out measures, by the name of their column."""
TRAINING_SEEDS = (0, 1, 2)


@dataclass(frozen=True)
class Ablation:
    """For each arm, its scores from each training seed."""

    runs: Mapping[str, Sequence[Scores]]

    def values(self, arm: str, measure: str) -> np.ndarray:
        """Return one measure of an arm, seed by seed."""
        return np.array([scores[measure] for scores in self.runs[arm]])

    def difference(self, arm: str, control: str, measure: str) -> tuple[float, float]:
        """Return the mean of arm less control, paired by seed, and its 95% interval's half."""
        differences = self.values(arm, measure) - self.values(control, measure)
        half = stats.t.ppf(0.975, len(differences) - 1) * stats.sem(differences)
        return float(differences.mean()), float(half)

    def table(
        self, baselines: Mapping[str, Scores], controls: Mapping[str, str], digits: int = 3
    ) -> str:
        """Return Markdown: the baselines, then each arm's mean ± standard deviation.

        Args:
            baselines: The scores of what needs no training.
            controls: For an arm, the arm to compare it with. A row below it gives the paired
                difference ± its 95% interval, so a gain that is smaller than its ± is none.
            digits: The decimal places.
        """
        measures = list(next(iter(self.runs.values()))[0])
        rows = [["", *measures]]
        for name, scores in baselines.items():
            rows.append([name, *(f"{scores[measure]:.{digits}f}" for measure in measures)])
        for arm in self.runs:
            columns = [self.values(arm, measure) for measure in measures]
            rows.append(
                [arm, *(f"{c.mean():.{digits}f} ± {c.std(ddof=1):.{digits}f}" for c in columns)]
            )
            if arm in controls:
                pairs = [self.difference(arm, controls[arm], measure) for measure in measures]
                cells = [f"{mean:+.{digits}f} ± {half:.{digits}f}" for mean, half in pairs]
                rows.append(["Difference (95%)", *cells])
        lines = [f"| {' | '.join(row)} |" for row in rows]
        return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])


def ablate(
    arms: Iterable[str],
    train_and_score: Callable[[str, int], Scores],
    seeds: Sequence[int] = TRAINING_SEEDS,
) -> Ablation:
    """Call `train_and_score(arm, seed)` for every arm and seed."""
    return Ablation({arm: [train_and_score(arm, seed) for seed in seeds] for arm in arms})
