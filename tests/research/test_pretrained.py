import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import transformers
from huggingface_hub import constants

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.research.pretrained import from_pretrained


@pytest.fixture
def asked(monkeypatch):
    """The paths that a hub with no models is asked for."""
    paths = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            paths.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        address = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield paths
        server.shutdown()


def test_the_hub_is_asked_only_for_what_has_not_been_downloaded(asked, tmp_path):
    model, commit = tmp_path / "models--owner--here", "0" * 40
    transformers.LlamaConfig().save_pretrained(model / "snapshots" / commit)
    (model / "refs").mkdir()
    (model / "refs" / "main").write_text(commit)
    assert from_pretrained("AutoConfig", "owner/here", cache_dir=tmp_path).model_type == "llama"
    assert asked == []
    with pytest.raises(GazeFusionError, match="cannot load owner/absent"):
        from_pretrained("AutoConfig", "owner/absent", cache_dir=tmp_path)
    assert "/owner/absent/resolve/main/config.json" in asked
