"""The small planner without and with predicted attention, on held-out simulated drives."""

from benchmarks.figures import figure
from gaze_fusion_ros.cli.branch import PLANNER_DRIVES, PLANNER_STEPS
from gaze_fusion_ros.research.ablation import Scores, ablate
from gaze_fusion_ros.research.planner.examples import constant_velocity, simulated_examples
from gaze_fusion_ros.research.planner.expert import score
from gaze_fusion_ros.research.planner.network import train

WITHOUT, WITH = "No attention", "Predicted attention"


def main() -> None:
    """Train as `gaze-fusion train planner` does, from three seeds for each arm."""
    examples, held_out = simulated_examples(PLANNER_DRIVES)

    def train_and_score(arm: str, seed: int) -> Scores:
        planner = train(examples, PLANNER_STEPS, seed, with_attention=arm == WITH)
        return score(planner.plan(held_out.observations), held_out.futures)

    ablation = ablate([WITHOUT, WITH], train_and_score)
    trivial = score(constant_velocity(held_out.observations), held_out.futures)
    print(f"{len(examples.futures)} moments for training, {len(held_out.futures)} held out")
    print(ablation.table({"Constant velocity": trivial}, {WITH: WITHOUT}, digits=2))
    for measure in ("L2 3 s, m", "Collisions 3 s, %"):
        ratio = ablation.values(WITH, measure).mean() / trivial[measure]
        figure(f"Planner: {measure.partition(',')[0]} over constant velocity's", ratio, most=1)


if __name__ == "__main__":
    main()
