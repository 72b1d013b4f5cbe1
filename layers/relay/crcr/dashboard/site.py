"""What every page shares: who is reading, the frame around it, and how an error is shown."""

from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from aws_lambda_powertools.event_handler import Response
from aws_lambda_powertools.shared.cookies import Cookie

from crcr.api.http import HttpApp, describe, error_response
from crcr.core.container import Parts
from crcr.core.text import digest
from crcr.dashboard.rendering import HEADERS, render
from crcr.dashboard.sessions import Session, Sessions


class Site:
    def __init__(self, app: HttpApp, relay: Parts) -> None:
        self.app = app
        self.relay = relay
        self.sessions = Sessions(app, relay)
        app.on_error = self._on_error

    def live_page(self, template: str, version: str, read: Callable[[bool], dict[str, Any]]) -> Response[str]:
        """`read` is told whether the reader is a maintainer."""
        session, cookies = self.sessions.for_reading()
        return self.versioned(template, version, session, cookies, lambda: read(session is not None))

    def versioned(
        self,
        template: str,
        version: str,
        session: Session | None,
        cookies: list[Cookie],
        read: Callable[[], dict[str, Any]],
    ) -> Response[str]:
        """`read` is not called if the reader has this version."""
        etag = f'"{digest(version, session.csrf if session else "")}"'
        if self.app.header("if-none-match").removeprefix("W/") == etag:
            return Response(HTTPStatus.NOT_MODIFIED.value, None, "", {**HEADERS, "ETag": etag}, cookies)
        return self.page(template, session, {"ETag": etag}, cookies, etag=etag, **read())

    def page(
        self,
        template: str,
        session: Session | None,
        headers: dict[str, str] | None = None,
        cookies: list[Cookie] | None = None,
        status: int = HTTPStatus.OK,
        **values: Any,
    ) -> Response[str]:
        settings = self.relay.settings
        frame = {
            "session": session,
            "now": self.relay.clock(),
            "upstream": settings.upstream_repo,
            "github": settings.server_url,
            "note": settings.optional("DASHBOARD_NOTE"),
            "etag": None,
        }
        return render(template, status, headers or {}, cookies or [], **frame | values)

    def _on_error(self, error: Exception) -> Response[str]:
        path = self.app.current_event.path
        if path == "/health" or path.startswith("/api/"):
            return error_response(error)
        status, detail, headers = describe(error)
        is_admin = path.startswith("/admin")
        return self.page("error.html", None, headers, status=status, error=status, detail=detail, is_admin=is_admin)
