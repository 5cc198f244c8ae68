"""Runs a command in the test's own process, which saves a second of imports each time."""

from typer.testing import CliRunner

from gaze_fusion_ros.cli.commands import app


def in_process(*arguments):
    """Return what the command prints on stdout."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout
