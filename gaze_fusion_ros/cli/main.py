"""The entry point. Each command imports what it needs when it runs, so `--help` is quick."""

import sys

import typer

from gaze_fusion_ros.cli.detect import detect
from gaze_fusion_ros.cli.inspect import inspect
from gaze_fusion_ros.cli.models import models
from gaze_fusion_ros.cli.replay import replay
from gaze_fusion_ros.cli.settings import settings
from gaze_fusion_ros.errors import GazeFusionError

app = typer.Typer(
    help="Road users' trajectories, and warnings about those that the driver has missed.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (replay, inspect, detect, settings):
    app.command()(command)
app.add_typer(models, name="models")


def main() -> None:
    """Run a command. A fault that the user can mend is one message, with no traceback."""
    try:
        app()
    except GazeFusionError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(
            f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}"
        )
