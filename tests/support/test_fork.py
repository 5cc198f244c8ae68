import os
import signal
from itertools import count

import numpy as np
import pytest

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.support.fork import consume_in_fork


def is_gone(pid):
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
    return True


def test_items_arrive_whole_and_in_order_in_another_process():
    table = np.arange(12.0).reshape(3, 4)
    items = [table[:, ::2], table.T, table > 5, np.empty((0, 4)), *map(np.arange, range(30))]

    def consume(arrays):
        return os.getpid(), [(each.dtype, each.shape, each.tolist()) for each in arrays]

    pid, arrived = consume_in_fork(consume, items)
    assert arrived == [(each.dtype, each.shape, each.tolist()) for each in items]
    assert is_gone(pid)


def test_a_caller_that_ignores_its_childrens_ends_gets_the_outcome():
    before = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        assert consume_in_fork(sum, range(5)) == 10
    finally:
        signal.signal(signal.SIGCHLD, before)


def test_a_full_disk_there_stops_the_work_here():
    def consume(items):
        with open("/dev/full", "w") as file:  # noqa: PTH123
            file.writelines(map(str, items))

    with pytest.raises(OSError, match="No space left"):
        consume_in_fork(consume, count())


def test_a_fork_that_is_killed_is_an_error_with_a_remedy():
    with pytest.raises(GazeFusionError, match=r"has died.*GAZE_FUSION_CORES=1"):
        consume_in_fork(lambda _: os.kill(os.getpid(), signal.SIGKILL), count())


def test_ctrl_c_here_ends_a_fork_that_is_busy(tmp_path):
    os.mkfifo(pid_file := tmp_path / "pid")
    pids = []

    def consume(_items):
        signal.raise_signal(signal.SIGINT)  # The terminal sends it to both.
        pid_file.write_text(str(os.getpid()))
        signal.pause()

    def items():
        pids.append(int(pid_file.read_text()))
        yield signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        consume_in_fork(consume, items())
    assert is_gone(*pids)
