"""`models fetch`, against a web server on loopback."""

import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from typer.testing import CliRunner

from benchmarks.fixtures.reference_data import MODELS, needs_reference_data
from gaze_fusion_ros.cli.commands import app
from gaze_fusion_ros.detection.darknet.model import load_model
from gaze_fusion_ros.detection.darknet.official import OFFICIAL_MODELS, OfficialFile, fetch
from gaze_fusion_ros.errors import GazeFusionError

CONTENT = b"weights" * 1000


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    servers = []

    def start(folder):
        handler = partial(SimpleHTTPRequestHandler, directory=folder)
        servers.append(ThreadingHTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=servers[0].serve_forever, args=[0.01]).start()
        return f"http://127.0.0.1:{servers[0].server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def file(serve, tmp_path):
    (tmp_path / "net.weights").write_bytes(CONTENT)
    return OfficialFile(serve(tmp_path), "net.weights", hashlib.sha256(CONTENT).hexdigest())


def test_a_file_is_downloaded_once_with_a_progress_bar(file, tmp_path, capsys):
    assert fetch(file, tmp_path / "models", progress=True).read_bytes() == CONTENT
    assert "100%" in capsys.readouterr().err
    (tmp_path / file.name).unlink()
    assert fetch(file, tmp_path / "models").read_bytes() == CONTENT


def test_a_download_with_the_wrong_checksum_leaves_nothing(file, tmp_path):
    (tmp_path / file.name).write_bytes(CONTENT[:-1])
    with pytest.raises(GazeFusionError, match="is refused: SHA256"):
        fetch(file, tmp_path / "models")
    assert not list(tmp_path.glob("models/*"))


def test_a_failed_download_names_the_address_and_the_remedy(file, tmp_path):
    (tmp_path / file.name).unlink()
    with pytest.raises(GazeFusionError, match=r"cannot download http.*404.*--mirror"):
        fetch(file, tmp_path / "models")


def test_a_users_own_file_of_the_same_name_is_kept(file, tmp_path):
    own = tmp_path / "models" / file.name
    own.parent.mkdir()
    own.write_bytes(b"fine-tuned")
    with pytest.raises(GazeFusionError, match="not the official file"):
        fetch(file, own.parent)
    assert own.read_bytes() == b"fine-tuned"


@needs_reference_data
def test_the_command_fetches_a_model_that_then_loads_by_name(serve, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    result = CliRunner().invoke(app, ["models", "fetch", "yolov4-tiny", "--mirror", serve(MODELS)])
    assert result.exit_code == 0
    assert "%" not in result.stderr  # A progress bar is only for a terminal.
    assert load_model("yolov4-tiny").sha256 == OFFICIAL_MODELS["yolov4-tiny"][1].sha256
