import multiprocessing
import os
import resource
import signal
from itertools import count
from pathlib import Path

import pytest

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.support.provenance import RECORD
from gaze_fusion_ros.support.staging import check_file, check_files, staged_files, write_whole

NAMES = ("optional", "frames", "summary")
OLD = dict.fromkeys(NAMES, "old")
NEW = {"frames": "new", "summary": "new"}


def write(out, files):
    with staged_files(out, NAMES) as scratch:
        for name, text in files.items():
            (scratch / name).write_text(text)


def held(folder):
    return {path.name: path.read_text() for path in listed(folder) if path.is_file()}


def listed(folder):
    return [path for path in folder.iterdir() if path.name != RECORD]


def stop_after_rename(patch, number, stop):
    rename, calls = Path.rename, count(1)

    def stopping(source, target):
        rename(source, target)
        if next(calls) == number:
            stop()

    patch.setattr(Path, "rename", stopping)


def in_child(work):
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join()
    return child.exitcode


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def test_new_files_replace_all_earlier_ones_and_no_others(tmp_path):
    write(tmp_path, OLD)
    (tmp_path / "notes").write_text("mine")
    write(tmp_path, NEW)
    assert held(tmp_path) == NEW | {"notes": "mine"}
    assert len(listed(tmp_path)) == 3


@pytest.mark.parametrize("renames", range(1, 6))
def test_ctrl_c_between_the_renames_puts_the_earlier_output_back(tmp_path, monkeypatch, renames):
    write(tmp_path, OLD)
    stop_after_rename(monkeypatch, renames, lambda: signal.default_int_handler(2, None))
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, NEW)
    assert held(tmp_path) == OLD
    assert len(listed(tmp_path)) == 3


@pytest.mark.parametrize("renames", range(1, 5))
def test_a_kill_between_the_renames_looks_unfinished_and_loses_nothing(tmp_path, renames):
    def work():
        stop_after_rename(pytest.MonkeyPatch(), renames, kill)
        write(tmp_path, NEW)

    write(tmp_path, OLD)
    assert in_child(work) == -signal.SIGKILL
    assert "summary" not in held(tmp_path)
    write_whole(tmp_path / "later", b"")
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert sum(path.read_text() == "old" for path in files) == len(OLD)
    write(tmp_path, NEW)
    assert held(tmp_path) == NEW | {"later": ""}


def test_a_later_run_clears_what_a_kill_left_but_not_what_is_in_use(tmp_path):
    def work():
        with staged_files(tmp_path, NAMES):
            kill()

    with staged_files(tmp_path, ["slow"]) as scratch:
        (scratch / "slow").write_text("kept")
        in_child(work)
        assert len(listed(tmp_path)) == 2
        write(tmp_path, NEW)
    assert sorted(path.name for path in listed(tmp_path)) == ["frames", "slow", "summary"]


def test_of_two_commands_in_one_folder_the_second_does_not_replace_the_first(tmp_path):
    def slow():
        with staged_files(tmp_path, NAMES) as scratch:
            (scratch / "summary").write_text("slow")
            write(tmp_path, NEW)

    with pytest.raises(GazeFusionError, match="another command has written"):
        slow()
    assert held(tmp_path) == NEW


def test_without_force_nothing_is_replaced_that_came_after_the_check(tmp_path):
    write(tmp_path, OLD)
    with (
        pytest.raises(GazeFusionError, match="another command has written"),
        staged_files(tmp_path, NAMES, force=False),
    ):
        pass
    assert held(tmp_path) == OLD


def test_without_room_the_earlier_file_stays(tmp_path):
    write_whole(tmp_path / "model", b"old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(GazeFusionError, match="Make room"):
            write_whole(tmp_path / "model", bytes(2000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_file_is_on_the_disk_before_it_has_its_name(tmp_path, monkeypatch):
    flushed = {}

    def fsync(descriptor):
        flushed[os.fstat(descriptor).st_ino] = (tmp_path / "summary").exists()

    monkeypatch.setattr(os, "fsync", fsync)
    write(tmp_path, NEW)
    assert [flushed[(tmp_path / name).stat().st_ino] for name in NEW] == [False, False]
    assert flushed[tmp_path.stat().st_ino]


def test_an_input_is_never_replaced_even_if_it_is_a_link(tmp_path):
    (tmp_path / "recording").touch()
    (tmp_path / "frames").symlink_to("recording")
    with pytest.raises(GazeFusionError, match="would change the input"):
        check_files(tmp_path, NAMES, [tmp_path / "frames"], force=True)


def test_a_users_file_that_came_meanwhile_stays(tmp_path):
    write(tmp_path, OLD)
    with pytest.raises(GazeFusionError, match="not even --force"), staged_files(tmp_path, NAMES):
        (tmp_path / "frames").write_text("mine")
    assert held(tmp_path) == OLD | {"frames": "mine"}


def test_a_folder_that_only_looks_like_a_scratch_folder_stays(tmp_path):
    (notes := tmp_path / ".unfinished-thesis/notes").parent.mkdir()
    notes.touch()
    write(tmp_path, NEW)
    assert list(notes.parent.iterdir()) == [notes]


def test_a_pipe_is_never_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(GazeFusionError, match="Name a file"):
        check_file(tmp_path / "pipe", (), force=True)
