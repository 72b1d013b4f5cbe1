"""The page on this machine that sends the browser to GitHub with the manifest, and takes it back with a code."""

import hmac
import json
import secrets
import threading
from collections.abc import Iterable
from contextlib import suppress
from http import HTTPStatus
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

from jinja2 import Template
from werkzeug import Request, Response

from crcr.core.errors import GitHubError, Unavailable
from crcr.core.times import HOUR
from crcr_cli.http_server import HttpServer
from crcr_cli.registration.new_app import NewApp, convert
from crcr_cli.terminal import warn

# GitHub's own limit on the whole flow.
PATIENCE = HOUR
RETURN_PATH = "/registered"

_PAGE = Template(
    """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>crcr setup</title>
<style>:root { color-scheme: light dark } body { font: 1rem/1.5 system-ui; max-width: 40rem; margin: 4rem auto }</style>
<h1>crcr setup</h1>
<p>{{ text }}</p>
{% if manifest %}
<ul>
{% for name, access in manifest.default_permissions.items() %}<li>{{ name }}: {{ access }}</li>{% endfor %}
</ul>
<p>It sends its webhooks to <code>{{ manifest.hook_attributes.url }}</code>.</p>
<form method="post" action="{{ action }}">
<input type="hidden" name="manifest" value="{{ field }}">
<button autofocus>Continue on GitHub</button>
</form>
{% endif %}
</html>""",
    autoescape=True,
)
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
}


class LoopbackPage:
    def __init__(self, manifest: dict[str, Any], form_url: str, api_url: str, port: int) -> None:
        try:
            self._server = HttpServer("127.0.0.1", port)
        except OSError as error:
            raise Unavailable(f"cannot listen on 127.0.0.1 port {port}: {error.strerror}") from error
        self._manifest = manifest | {"redirect_url": self._server.url + RETURN_PATH}
        self._form_url = form_url
        self._api_url = api_url
        self._state = secrets.token_urlsafe(24)
        self._converting = threading.Lock()
        self._converted = threading.Event()
        self._app: NewApp | None = None
        # The first page needs the state too, or any user of this machine could read it there and plant an App.
        self.url = f"{self._server.url}/?state={self._state}"
        self._server.start(self._answer, threads=2)

    def wait(self) -> NewApp:
        """Ctrl-C ends the wait, but not a conversion that has begun."""
        with suppress(KeyboardInterrupt):
            self._converted.wait(PATIENCE)
        with suppress(KeyboardInterrupt):
            self._server.stop(grace=5)
        with self._converting:
            if self._app is None:
                raise Unavailable("GitHub gave no App, and nothing was stored. If it made one, delete that there")
            return self._app

    def _answer(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        return self._page_for(Request(environ))(environ, start_response)

    def _page_for(self, request: Request) -> Response:
        if not hmac.compare_digest(request.args.get("state", "").encode(), self._state.encode()):
            return _page(
                "This address has the wrong state. Open the one that `crcr setup` printed.", HTTPStatus.FORBIDDEN
            )
        if request.path == RETURN_PATH:
            return self._take(request.args.get("code", ""))
        return _page(
            f"GitHub will offer to create the App {self._manifest['name']}, with these permissions:",
            manifest=self._manifest,
            field=json.dumps(self._manifest),
            action=f"{self._form_url}?state={self._state}",
        )

    def _take(self, code: str) -> Response:
        if not code:
            return _page("GitHub sent no code. Open the address that `crcr setup` printed.", HTTPStatus.BAD_REQUEST)
        try:
            with self._converting:
                self._app = self._app or convert(self._api_url, code)
        except GitHubError as error:
            warn(f"{error}; reload the page in the browser to try again")
            return _page(f"That failed: {error}. Reload this page to try again.", HTTPStatus.BAD_GATEWAY)
        self._converted.set()
        return _page("GitHub has created the App. Go back to the terminal for the next steps.")


def _page(text: str, status: HTTPStatus = HTTPStatus.OK, **form: object) -> Response:
    return Response(_PAGE.render(text=text, **form), status, _HEADERS, mimetype="text/html")
