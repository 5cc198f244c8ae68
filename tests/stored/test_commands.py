"""Every `gaze-fusion` line among the examples of commit 3690f80's manual is still understood."""

from pathlib import Path

import pytest

from gaze_fusion_ros.adapters.settings_file import load_settings
from tests.test_docs import COMMANDS

LINES = Path(__file__).with_name("3690f80-commands.txt").read_text("utf-8").splitlines()


@pytest.mark.parametrize("line", LINES)
def test_a_command_takes_its_arguments_and_settings(line):
    words = line.split()
    depth = 2 if hasattr(COMMANDS[words[0],], "commands") else 1
    with COMMANDS[tuple(words[:depth])].make_context("gaze-fusion", words[depth:]) as context:
        load_settings(None, context.params.get("overrides"))
