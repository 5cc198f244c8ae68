import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.command import COMMAND

HELP_OF_ALL = """
import sys
from typer.main import get_command
before = {name.partition(".")[0] for name in sys.modules}
from gaze_fusion_ros.cli.commands import app

def ask(command, words):
    app([*words, "--help"], standalone_mode=False)
    for name, each in getattr(command, "commands", {}).items():
        ask(each, [*words, name])

ask(get_command(app), [])
print(*{name.partition(".")[0] for name in sys.modules} - before, file=sys.stderr)
"""
STOP_AT_IMPORT = """
import contextlib, sys, time

def send(*_):
    signal.raise_signal({number})

class Finaliser:
    __del__ = send

def swallow():
    with contextlib.suppress(BaseException):
        send()

def stop(event, arguments):
    if event == "import" and arguments[0] == "typer":
        {how}

sys.addaudithook(stop)
from gaze_fusion_ros.cli.main import main
main()
"""


def python(script, *arguments):
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_no_commands_help_imports_more_than_typer():
    result = python(HELP_OF_ALL)
    assert "Adapt a YOLOv4 detector" in result.stdout, result.stderr
    public = {name for name in result.stderr.split() if not name.startswith("_")}
    assert public - sys.stdlib_module_names == {"gaze_fusion_ros"}


@pytest.mark.parametrize(
    ("number", "how"),
    [
        (signal.SIGINT, "send()"),
        (signal.SIGTERM, "send()"),
        (signal.SIGINT, "Finaliser(); time.sleep(30)"),
        (signal.SIGINT, "swallow(); time.sleep(30)"),
    ],
)
def test_a_stop_ends_quietly_in_the_first_import_even_if_it_is_swallowed(number, how):
    default = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    result = python(default + STOP_AT_IMPORT.format(number=int(number), how=how), "settings")
    assert (result.returncode, result.stdout, result.stderr) == (130, "", "")


def version(**options):
    environment = os.environ | {"PYTHONUNBUFFERED": ""}
    command = [COMMAND, "--version"]
    return subprocess.run(command, stderr=subprocess.PIPE, check=False, env=environment, **options)


def test_a_full_stdout_is_an_error():
    with Path("/dev/full").open("w") as full:
        result = version(stdout=full)
    assert result.returncode == 1
    assert result.stderr == b"error: cannot print the results: No space left on device.\n"


def test_a_closed_stdout_is_passed_over_in_silence():
    reader, writer = os.pipe()
    os.close(reader)
    assert version(stdout=writer).stderr == b""
    os.close(writer)
    assert version(preexec_fn=lambda: os.close(1)).stderr == b""
