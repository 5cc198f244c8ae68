"""The entry point. Each command imports what it needs when it runs, so `--help` is quick."""

import sys

import typer

from gaze_fusion_ros.cli.settings import settings
from gaze_fusion_ros.errors import GazeFusionError

app = typer.Typer(
    help="Road users' trajectories, and warnings about those that the driver has missed.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.callback()(lambda: None)
for command in (settings,):
    app.command()(command)


def main() -> None:
    """Run a command. A fault that the user can mend is one message, with no traceback."""
    try:
        app()
    except (GazeFusionError, OSError) as error:
        sys.exit(f"error: {error}")
