"""An HTTP server on loopback that serves its own pages, and no other site's."""

from __future__ import annotations

import re
import sys
import threading
from collections.abc import Callable, Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, NamedTuple, TypeAlias

from gaze_fusion_ros.errors import GazeFusionError

MOST_CONNECTIONS = 32
"""A browser opens up to six."""
MOST_BODY_BYTES = 2048
_PATIENCE_S = 3.0  # With a client that neither sends nor reads.
_CLOSING_S = 0.05

# Another site can point its own name at this address, but cannot change the name that is sent.
# The port is left open, for a tunnel.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cache-Control": "no-store",
}


class Reply(NamedTuple):
    """The answer to a request."""

    content: bytes = b""
    content_type: str = "text/plain; charset=utf-8"
    status: HTTPStatus = HTTPStatus.OK


def refusal(status: HTTPStatus, reason: str) -> Reply:
    """Return an answer that says why a request is not served."""
    return Reply(reason.encode(), status=status)


Routes: TypeAlias = Mapping[tuple[str, str], Callable[[bytes], Reply]]
"""By method and path. Each takes the query of a GET, or the body of a POST."""


class Server(ThreadingTCPServer):
    """Serves from the moment it is made, each request on a thread that nothing waits for."""

    allow_reuse_address = daemon_threads = True
    request_queue_size = MOST_CONNECTIONS

    def __init__(self, port: int, routes: Routes) -> None:
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise GazeFusionError(
                f"the page cannot have port {port} ({error.strerror}). Choose another page.port, "
                "or 0 for any free one."
            ) from None
        self.routes = routes
        self.url = f"http://127.0.0.1:{self.server_address[1]}/"
        self._places = threading.Semaphore(MOST_CONNECTIONS)
        threading.Thread(
            target=self.serve_forever, args=[_CLOSING_S], name="page", daemon=True
        ).start()

    def close(self) -> None:
        """Stop listening, and free the port."""
        self.shutdown()
        self.server_close()

    def verify_request(self, request: Any, client_address: Any) -> bool:  # noqa: ARG002
        """Hang up on a connection for which there is no place."""
        return self._places.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        """Serve a connection, and give up its place."""
        try:
            super().finish_request(request, client_address)
        finally:
            self._places.release()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Print a bug's traceback. A browser that has left is none."""
        if not isinstance(sys.exc_info()[1], ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    """One request a connection. The base class bounds the request line and the headers."""

    server: Server
    timeout = _PATIENCE_S
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        reply = self._reply()
        self.send_response(reply.status)
        self.send_header("Content-Type", reply.content_type)
        self.send_header("Content-Length", str(len(reply.content)))
        self.end_headers()
        self.wfile.write(reply.content)

    do_POST = do_GET  # noqa: N815

    def end_headers(self) -> None:
        for name, value in _HEADERS.items():
            self.send_header(name, value)
        super().end_headers()

    def log_message(self, *_: Any) -> None:
        """Keep several requests a second out of the node's log."""

    def _reply(self) -> Reply:
        if not self._is_from_our_page():
            return refusal(
                HTTPStatus.FORBIDDEN,
                f"No other site may use this page. Type {self.server.url} into the address bar.",
            )
        path, _, query = self.path.partition("?")
        if not (route := self.server.routes.get((self.command, path))):
            return refusal(HTTPStatus.NOT_FOUND, "There is no such page.")
        if self.command == "GET":
            return route(query.encode())
        length = self.headers.get("Content-Length", "")
        if not (re.fullmatch(r"[0-9]{1,9}", length) and int(length) <= MOST_BODY_BYTES):
            return refusal(
                HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
                f"A request needs a Content-Length of at most {MOST_BODY_BYTES} bytes.",
            )
        return route(self.rfile.read(int(length)))

    def _is_from_our_page(self) -> bool:
        """Browsers name the origin of every POST, and all but old ones the site of every GET."""
        host = self.headers.get("Host", "")
        own_origin = f"http://{host}"
        origin = self.headers.get("Origin", own_origin if self.command == "GET" else None)
        is_own_site = self.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
        return bool(_OWN_HOST.fullmatch(host)) and origin == own_origin and is_own_site
