"""Starting a launch file."""

import os
import sys
from pathlib import Path

from benchmarks.fixtures.reference_data import ROOT
from benchmarks.fixtures.ros_graph import Process


def launch(name, *arguments):
    """Start the file. NAME:=VALUE is an argument, and NAME=NUMBER a parameter of all its nodes."""
    command = (
        sys.executable,
        "-m",
        "tests.nodes.run_launch_file",
        ROOT / "launch" / name,
        *arguments,
    )
    programs = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return Process(*command, *arguments, cwd=ROOT, env=os.environ | {"PATH": programs})
