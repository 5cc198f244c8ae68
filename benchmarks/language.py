"""SmolVLM's adapters without and with predicted attention, on held-out simulated drives."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.figures import figure
from gaze_fusion_ros.cli.branch import DETECTOR, LANGUAGE_STEPS, SMOLVLM
from gaze_fusion_ros.formats.tables.picture_labels import read_picture_labels
from gaze_fusion_ros.research.ablation import Scores, ablate
from gaze_fusion_ros.research.language.pictures import Pictures, look_at
from gaze_fusion_ros.research.language.smolvlm import SmolVlm
from gaze_fusion_ros.research.language.training import AdaptedModel, train
from gaze_fusion_ros.research.language.wording import (
    QUESTIONS,
    Facts,
    Form,
    accuracy,
    choices,
    commonest,
    understood,
)
from gaze_fusion_ros.simulation.pictures.hazards import write_hazard_pictures

ARMS = {
    f"{form.value.capitalize()}, {name} attention": (form, name == "predicted")
    for form in Form
    for name in ("no", "predicted")
}


def simulated(model: SmolVlm, count: int, seed: int) -> tuple[Pictures, list[Facts]]:
    """Return the pictures of one seed's drives, and their facts."""
    with TemporaryDirectory() as scratch:
        write_hazard_pictures(Path(scratch), count, seed)
        rows = read_picture_labels(Path(scratch))
        return look_at([row.image for row in rows], model, DETECTOR), list(map(Facts.of, rows))


def main() -> None:
    """Train as `gaze-fusion train language` does, from three seeds for each arm."""
    model = SmolVlm(SMOLVLM)
    (seen, known), (unseen, true) = simulated(model, 360, seed=0), simulated(model, 120, seed=1)
    offered = choices(known)

    def scored(replies: Sequence[Sequence[str]]) -> Scores:
        return accuracy([understood(each, offered) for each in replies], true)

    def train_and_score(arm: str, seed: int) -> Scores:
        form, attends = ARMS[arm]
        adapter = train(model, seen, known, form, LANGUAGE_STEPS, seed, with_attention=attends)
        replies = AdaptedModel(model, adapter, DETECTOR).replies(unseen)
        scores = scored(replies)
        print(f"{arm}, seed {seed}: {scores['Mean']:.3f}, as in {replies[0]}", flush=True)
        return scores

    ablation = ablate(ARMS, train_and_score)
    # Untrained, the model has to be told which words count.
    untrained = [
        model.reply(unseen.tokens, f"{question} Answer with one of: {', '.join(answers)}.")
        for question, answers in zip(QUESTIONS, offered, strict=True)
    ]
    trivial = accuracy([commonest(known)] * len(unseen), true)
    baselines = {
        "Commonest answer": trivial,
        "Untrained": scored(list(zip(*untrained, strict=True))),
    }
    names = list(ARMS)
    controls = dict(zip(names[1::2], names[::2], strict=True))
    print(f"{len(seen)} pictures for training, {len(unseen)} held out")
    print(ablation.table(baselines, controls, digits=2))
    for arm in controls:
        lead = ablation.values(arm, "Mean").mean() - trivial["Mean"]
        figure(
            f"Language: {ARMS[arm][0].value}' accuracy less the commonest answer's", lead, least=0
        )


if __name__ == "__main__":
    main()
