"""Runs the command as a user does."""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryFile

from tests.cli.forked import Forked

COMMAND = Path(sys.executable).with_name("gaze-fusion")


def gaze_fusion(*arguments, **options):
    """Run it to its end. With any of `subprocess`'s options, it gets a new interpreter."""
    command = [str(COMMAND), *map(str, arguments)]
    if options:
        return subprocess.run(command, capture_output=True, text=True, check=False, **options)
    with TemporaryFile("w+") as stdout, TemporaryFile("w+") as stderr:
        exit_code = Forked(command, stdout, stderr).wait()
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(command, exit_code, stdout.read(), stderr.read())


def succeeds(*arguments, **options):
    """Return what the command prints on stdout."""
    result = gaze_fusion(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def fails(*arguments, **options):
    """Return the command's one error message."""
    result = gaze_fusion(*arguments, **options)
    assert result.returncode != 0
    assert "Traceback" not in result.stderr, result.stderr
    assert result.stderr.count("error: ") == 1
    return result.stderr.partition("error: ")[2]


def json_lines(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return [json.loads(line, parse_constant=refuse) for line in text.splitlines()]
