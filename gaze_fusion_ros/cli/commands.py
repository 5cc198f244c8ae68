"""The list of commands. Each imports what it needs when it runs, so `--help` is quick."""

from typing import Annotated

import typer

from gaze_fusion_ros.cli.areas import areas
from gaze_fusion_ros.cli.attention import attention, compare
from gaze_fusion_ros.cli.axanet import axanet, train_axanet
from gaze_fusion_ros.cli.branch import describe, train_language, train_planner
from gaze_fusion_ros.cli.doctor import compile_, doctor, settings
from gaze_fusion_ros.cli.evaluate import evaluate
from gaze_fusion_ros.cli.explain import explain
from gaze_fusion_ros.cli.eye import calibrate, events, pupil
from gaze_fusion_ros.cli.models import detect, models
from gaze_fusion_ros.cli.recordings import import_, inspect
from gaze_fusion_ros.cli.replay import replay
from gaze_fusion_ros.cli.run import WithRosArguments, play, run
from gaze_fusion_ros.cli.simulate import demo, simulate
from gaze_fusion_ros.cli.study import study
from gaze_fusion_ros.cli.train.attention import train_attention
from gaze_fusion_ros.cli.train.awareness import train_awareness
from gaze_fusion_ros.cli.train.detector import train_detector
from gaze_fusion_ros.cli.train.explanation import train_explanation
from gaze_fusion_ros.cli.train.tracker import train_tracker

# typer loads pydantic to check a flag that is None, which would double the time of any --help.
_NO_HELP: dict[str, object] = {"help": False}

app = typer.Typer(
    help="Road users' trajectories, and warnings about those that the driver has missed.",
    context_settings={"default_map": _NO_HELP | {"models": _NO_HELP, "train": _NO_HELP}},
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo)
app.command()(replay)
app.command(cls=WithRosArguments)(run)
for command in (play, inspect, detect, pupil, events, calibrate, settings, doctor):
    app.command()(command)
app.command()(study)
app.command("import")(import_)
app.command()(areas)
app.command()(simulate)
app.command()(evaluate)
app.command()(explain)
app.command()(axanet)
app.command()(describe)
app.command()(attention)
app.command()(compare)
app.command("compile")(compile_)
app.add_typer(models, name="models")

train = typer.Typer(help="Train a model on your own data.", no_args_is_help=True)
train.command("attention")(train_attention)
train.command("awareness")(train_awareness)
train.command("axanet")(train_axanet)
train.command("detector")(train_detector)
train.command("explanation")(train_explanation)
train.command("language")(train_language)
train.command("planner")(train_planner)
train.command("tracker")(train_tracker)
app.add_typer(train, name="train")


def _print_version(is_asked: bool) -> None:  # noqa: FBT001
    if is_asked:
        from importlib.metadata import version

        print(version("gaze_fusion_ros"))
        raise typer.Exit


@app.callback()
def _options(
    *,
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass
