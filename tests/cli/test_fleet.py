import csv
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.networks import write_small_model
from gaze_fusion_ros.adapters.replay import replay
from gaze_fusion_ros.adapters.settings_file import settings_from
from tests.cli.command import COMMAND, gaze_fusion, succeeds
from tests.cli.test_replay import approach, camera_bag

SAME = ("frames.jsonl", "conflicts.csv", "glances.csv")
LOOPBACK = {"0100007F", "0000000000000000FFFF00000100007F", "00000000000000000000000001000000"}


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def results_of(out):
    return {Path(r["bag"]): out / r["folder"] for r in table(out / "fleet.csv") if r["folder"]}


def assert_same_as_single_replays(out, scratch, settings=None):
    for number, (bag, folder) in enumerate(results_of(out).items()):
        replay(bag, alone := scratch / f"alone{number}", settings)
        for name in SAME:
            assert (folder / name).read_bytes() == (alone / name).read_bytes()


def children(pid):
    return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


def workers(pid):
    """Leave out the pool's resource trackers, which have our own arguments until they start."""
    lines = {each: Path(f"/proc/{each}/cmdline").read_bytes() for each in children(pid)}
    return [each for each, line in lines.items() if b"popen_loky" in line]


def until(condition):
    deadline_s = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline_s
        time.sleep(0.005)
    return found


def test_a_fleet_goes_past_a_bad_bag_and_gives_what_single_replays_give(tmp_path):
    drives, out, model = tmp_path / "drives", tmp_path / "out", write_small_model(tmp_path)
    approach(drives / "[bold]seen/bag", looks_at_it=True)
    approach(drives / "missed\x1b[2J/bag", looks_at_it=False)
    camera_bag(drives / "images", frames=3)
    for name in ("bad.mcap", "worse.mcap"):
        (drives / name).write_text("no bag at all")

    run = gaze_fusion("replay", drives, "--out", out, "--jobs", 2, "--model", model)
    assert run.returncode == 1
    assert "error: 2 of 5 bags failed" in run.stderr
    assert run.stderr.count("no MCAP") == run.stdout.count("no MCAP") == 1
    assert "[bold]seen/bag" in run.stdout
    assert "\x1b" not in run.stdout
    rows = table(out / "fleet.csv")
    assert [row["format_version"] for row in rows] == ["2"] * 5
    assert [row["minutes"] for row in rows if "no MCAP" in row["failure"]] == ["", ""]
    seconds = 4.3 + 4.3 + 0.2
    _, _, advisories_per_hour, _, gaze, *_ = run.stdout[run.stdout.index("Total") :].split()
    assert float(advisories_per_hour) == pytest.approx(3600 / seconds, abs=0.1)
    assert float(gaze.rstrip("%")) == pytest.approx(860 / seconds, abs=3)
    held = {Path(r["bag"]).parent.name: r["held_back"] for r in table(out / "fleet_conflicts.csv")}
    assert (held["[bold]seen"], held["missed\x1b[2J"]) == ("1", "0")
    assert_same_as_single_replays(out, tmp_path, settings_from({"detector.model": str(model)}))


def test_jobs_gives_one_bag_the_place_that_it_will_have_among_many(tmp_path):
    bag = approach(tmp_path / "bag", looks_at_it=True)
    succeeds("replay", bag, "--out", tmp_path / "out", "--jobs", 2)
    assert list(results_of(tmp_path / "out")) == [bag]


def test_a_killed_worker_fails_one_bag_and_ctrl_c_stops_the_rest_for_a_later_run(tmp_path):
    drives, out = tmp_path / "drives", tmp_path / "out"
    frames = [("/camera/detections", build.detections(n / 10)) for n in range(300)]
    build.write_bag(drives / "a", [*build.rig(), *frames])
    for name in "bcde":
        shutil.copytree(drives / "a", drives / name)
    arguments = ["replay", drives, "--out", out, "--jobs", "1"]
    with subprocess.Popen(
        [COMMAND, *arguments], stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as command:
        try:
            os.kill(until(lambda: workers(command.pid))[0], signal.SIGKILL)
            until(lambda: len(list(out.glob("*/summary.json"))) > 1)
            (worker,) = workers(command.pid)
        finally:
            os.killpg(command.pid, signal.SIGINT)
        said = command.communicate(timeout=10)[1]
    assert command.returncode != 0
    assert f"{drives / 'a'} failed: its worker was killed" in said
    assert "Traceback" not in said
    assert not Path(f"/proc/{worker}").exists()
    assert not (out / "fleet.csv").exists()

    succeeds(*arguments)
    states = [row["state"] for row in table(out / "fleet.csv")]
    assert states[:2] == ["replayed", "up to date"]


def test_a_script_runs_once_and_its_workers_import_nothing_from_the_working_folder(tmp_path):
    approach(tmp_path / "bag", looks_at_it=True)
    (tmp_path / "pickle.py").write_text("raise SystemExit(3)")
    (script := tmp_path / "scripts/study.py").parent.mkdir()
    script.write_text(
        "from gaze_fusion_ros.adapters.fleet.replay import replay_fleet\n"
        "print('failed:', replay_fleet('bag', 'out').failed)"
    )
    run = subprocess.run(
        [sys.executable, script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert (run.stdout, run.stderr) == ("failed: 0\n", "")


def test_a_private_ray_gives_the_same_results_and_listens_on_loopback_only(tmp_path):
    pytest.importorskip("ray")
    drives, out = tmp_path / "drives", tmp_path / "out"
    approach(drives / "seen", looks_at_it=True)
    approach(drives / "missed", looks_at_it=False)
    (drives / "bad.mcap").write_text("no bag at all")
    arguments = [COMMAND, "replay", drives, "--out", out, "--ray", "local", "--jobs", "1"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as command:
        until(lambda: list(out.glob("*/summary.json")) or command.poll() is not None)
        command.send_signal(signal.SIGSTOP)  # So that Ray stays up to be looked at.
        try:
            family = [command.pid]
            for pid in family:
                family += children(pid)
            programs = " ".join(Path(f"/proc/{pid}/cmdline").read_text() for pid in family)
            addresses = local_addresses(family)
        finally:
            command.send_signal(signal.SIGCONT)
        said = command.communicate(timeout=60)[1]
    assert "1 of 3 bags failed" in said
    assert "raylet" in programs
    assert "dashboard.py" not in programs  # It would ask for the cloud's metadata.
    assert addresses
    assert addresses <= LOOPBACK
    assert_same_as_single_replays(out, tmp_path)


def local_addresses(pids):
    """Return the address of each of their IP sockets, as the kernel writes it."""
    sockets = set()
    for descriptor in (each for pid in pids for each in Path(f"/proc/{pid}/fd").iterdir()):
        with suppress(FileNotFoundError):
            sockets.add(descriptor.readlink().name)
    tables = (Path("/proc/net", name) for name in ("tcp", "tcp6", "udp", "udp6"))
    rows = [row.split() for t in tables if t.exists() for row in t.read_text().splitlines()[1:]]
    return {row[1].partition(":")[0] for row in rows if f"socket:[{row[9]}]" in sockets}
