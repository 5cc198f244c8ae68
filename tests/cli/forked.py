"""Runs `gaze-fusion` in a fork of a process that has loaded its libraries and compiled code.

The command has a process, signals, files and an exit code of its own, and starts seconds sooner.
A test of what it imports, or of the interpreter's start or end, needs `subprocess`.
"""

import multiprocessing
import os
import signal
import subprocess
import sys
from functools import cache
from multiprocessing import forkserver, reduction
from pathlib import Path

import pytest

from gaze_fusion_ros.cli.main import main
from gaze_fusion_ros.detection.workers import environment_for


class Forked:
    """The part of `subprocess.Popen` that the tests use."""

    def __init__(self, command, stdout, stderr):
        output = _Shared(stdout)
        streams = output, output if stderr == subprocess.STDOUT else _Shared(stderr)
        self._process = _server().Process(target=_run, args=(command, dict(os.environ), streams))
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=300):
        self._process.join(timeout)
        assert self.poll() is not None, f"still running after {timeout} s"
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


class _Shared:
    """An open file, which arrives in the new process as its descriptor."""

    def __init__(self, file):
        self._file = file

    def __reduce__(self):
        return _descriptor, (reduction.DupFd(self._file.fileno()),)


def _descriptor(duplicate):
    return duplicate.detach()


@cache
def _server():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "tests.cli.warm"])
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(Path(__file__).parents[2])  # It finds `tests` only in its working folder.
        for name, value in environment_for(cores=1).items():  # A fork has no pool's threads.
            patch.setenv(name, value)
        forkserver.ensure_running()
    return context


def _run(command, environment, streams):
    for number, stream in enumerate(streams, 1):
        os.dup2(stream, number)
    os.environ.clear()
    os.environ.update(environment)
    multiprocessing.set_start_method(None, force=True)
    sys.argv = command
    main()
