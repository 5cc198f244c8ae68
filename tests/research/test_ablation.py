import pytest
from scipy import stats

from gaze_fusion_ros.research.ablation import ablate

ACCURACY = {"without": [0.5, 0.6, 0.7], "with": [0.52, 0.63, 0.74]}
ABLATION = ablate(ACCURACY, lambda arm, seed: {"Accuracy": ACCURACY[arm][seed]})


def test_the_difference_has_the_interval_of_a_paired_t_test():
    mean, half = ABLATION.difference("with", "without", "Accuracy")
    interval = stats.ttest_rel(ACCURACY["with"], ACCURACY["without"]).confidence_interval()
    assert (mean - half, mean + half) == pytest.approx(interval)


def test_the_table_has_the_baseline_the_arms_and_their_difference():
    assert ABLATION.table({"Guess": {"Accuracy": 0.25}}, {"with": "without"}, 2).splitlines() == [
        "|  | Accuracy |",
        "|---|---|",
        "| Guess | 0.25 |",
        "| without | 0.60 ± 0.10 |",
        "| with | 0.63 ± 0.11 |",
        "| Difference (95%) | +0.03 ± 0.02 |",
    ]
