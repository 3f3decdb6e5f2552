"""A web page on loopback that only the person who started it can use.

Other users of the host, and other sites in the browser, can reach a loopback port. So every
address starts with a secret. A cookie would not do: browsers send it to every port of a host.
Use relative addresses in the page, and they carry the secret.
"""

from __future__ import annotations

import hmac
import secrets
import tempfile
import threading
import webbrowser
from collections.abc import Callable
from pathlib import Path
from typing import Self

from werkzeug.exceptions import HTTPException
from werkzeug.serving import WSGIRequestHandler, make_server
from werkzeug.wrappers import Request, Response

from farm.errors import InputError

Handler = Callable[[str, Request], Response]
"""Takes the path after the secret ("" for the page itself). It runs in one thread per request."""

_HOST = "127.0.0.1"
_MAX_REQUEST_BYTES = 4 * 2**20
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": (
        "default-src 'self' 'unsafe-inline' data: blob:; frame-ancestors 'none'; base-uri 'none'"
    ),
}


class _QuietRequests(WSGIRequestHandler):
    def log(self, type: str, message: str, *args: object) -> None:
        """Each line would hold the secret."""


class LocalPage:
    """Serves `handler` inside a `with` block. `url` is the address to give to the user."""

    def __init__(self, handler: Handler, port: int = 0) -> None:
        self._handler = handler
        self._secret = secrets.token_urlsafe(24)
        self._finished = threading.Event()
        try:
            self._server = make_server(
                _HOST,
                port,
                Request.application(self._answer),
                threaded=True,
                request_handler=_QuietRequests,
            )
        except (OSError, OverflowError, SystemExit):  # Werkzeug exits when it cannot bind.
            raise InputError(f"port {port} cannot be used", "Choose another port.") from None
        self._scratch = tempfile.TemporaryDirectory(prefix="farm-page-")
        self.url = f"http://{_HOST}:{self._server.port}/{self._secret}/"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._server.shutdown()
        self._server.server_close()
        self._scratch.cleanup()

    def open_browser(self) -> None:
        """Goes through a private file, because every user can read a browser's command line."""
        redirect = Path(self._scratch.name, "open.html")
        redirect.write_text(f'<meta http-equiv="refresh" content="0;url={self.url}">')
        threading.Thread(target=webbrowser.open, args=(redirect.as_uri(),), daemon=True).start()

    def finish(self) -> None:
        """Ends `wait`. A handler calls this when the user is done."""
        self._finished.set()

    def wait(self) -> None:
        """Returns after `finish`, or Ctrl+C."""
        try:
            self._finished.wait()
        except KeyboardInterrupt:
            return

    def _answer(self, request: Request) -> Response | HTTPException:
        secret, slash, path = request.path.removeprefix("/").partition("/")
        if not (slash and hmac.compare_digest(secret.encode(), self._secret.encode())):
            return Response("Open the whole address that the command printed.\n", 403)
        request.max_content_length = _MAX_REQUEST_BYTES
        response = self._handler(path, request)
        response.headers.update(_HEADERS)
        return response
