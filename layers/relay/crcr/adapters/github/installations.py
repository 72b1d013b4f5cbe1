"""Calls a repo's API with a token for that one repo and one permission."""

import threading
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from http import HTTPStatus
from typing import NamedTuple

import msgspec
import requests
from msgspec import Struct
from msgspec.structs import replace

from crcr.adapters.github.app_key import app_jwt
from crcr.adapters.github.http import Call, read
from crcr.adapters.github.pacing import THE_APP, PacedHttp
from crcr.domain.dispatches import Link
from crcr.domain.errors import GitHubError, RateLimited, Unreachable
from crcr.domain.times import MINUTE
from crcr.ports.platform import Clock
from crcr.stores.dispatches import Links

RENEW_BEFORE_EXPIRY = 5 * MINUTE

_NO_ACCESS = (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)


class Scope(NamedTuple):
    repo: str
    permission: str
    access: str


class _Token(NamedTuple):
    """Tokens live in memory only: the public functions can read the tables."""

    value: str
    installation_id: int
    renew_at: float


class _Installation(Struct):
    id: int


class _Minted(Struct):
    token: str
    expires_at: datetime


class Installations:
    def __init__(self, http: PacedHttp, app_id: str, pem: Callable[[], str], links: Links, clock: Clock) -> None:
        self._http = http
        self._app_id = app_id
        self._pem = pem
        self._links = links
        self._clock = clock
        self._tokens: dict[Scope, _Token] = {}
        self._minting: defaultdict[Scope, threading.Lock] = defaultdict(threading.Lock)

    def send(self, call: Call, scope: Scope) -> requests.Response:
        token, is_new = self._token(scope, rejected=None)
        try:
            return self._send(call, scope, token)
        except GitHubError as error:
            if is_new or not (isinstance(error, Unreachable) or error.status == HTTPStatus.UNAUTHORIZED):
                raise
        # The token may date from before a reinstall or a change of permissions.
        return self._send(call, scope, self._token(scope, rejected=token)[0])

    def _send(self, call: Call, scope: Scope, token: _Token) -> requests.Response:
        try:
            return self._http.send(call, token.value, str(token.installation_id))
        except GitHubError as error:
            if error.status in _NO_ACCESS and not isinstance(error, RateLimited):
                raise Unreachable(f"the App has no access to {scope.repo}. {error}", status=error.status) from error
            raise

    def _token(self, scope: Scope, rejected: _Token | None) -> tuple[_Token, bool]:
        """Also says whether it is new."""
        with self._minting[scope]:
            token = self._tokens.get(scope)
            if token and token != rejected and self._clock() < token.renew_at:
                return token, False
            self._tokens.pop(scope, None)
            try:
                self._tokens[scope] = token = self._new_token(scope)
            except GitHubError as error:
                # The call that the token was for has not been made.
                error.in_doubt = False
                raise
            return token, True

    def _new_token(self, scope: Scope) -> _Token:
        link = self._links.get(self._links.key(scope.repo))
        if link is None or link.installation_id is None:
            return self._mint(scope, self._look_up(scope.repo))
        try:
            return self._mint(scope, link.installation_id)
        except Unreachable:
            if (installation_id := self._look_up(scope.repo)) == link.installation_id:
                raise
            return self._mint(scope, installation_id)

    def _look_up(self, repo: str) -> int:
        response = self._http.send(
            Call("GET", f"/repos/{repo}/installation", may_be_missing=True), self._jwt(), THE_APP
        )
        found = read(response, _Installation).id if response.ok else None
        self._links.upsert(self._links.key(repo), lambda link: replace(link or Link(repo), installation_id=found))
        if found is None:
            raise Unreachable(f"the GitHub App is not installed on {repo}, or there is no such repo")
        return found

    def _mint(self, scope: Scope, installation_id: int) -> _Token:
        narrowing = {
            "repositories": [scope.repo.partition("/")[2]],
            "permissions": {scope.permission: scope.access},
        }
        call = Call("POST", f"/app/installations/{installation_id}/access_tokens", msgspec.json.encode(narrowing))
        try:
            minted = read(self._http.send(call, self._jwt(), str(installation_id)), _Minted)
        except GitHubError as error:
            if isinstance(error, RateLimited) or error.status not in (
                *_NO_ACCESS,
                HTTPStatus.UNPROCESSABLE_ENTITY,
            ):
                raise
            raise Unreachable(
                f"the App cannot get {scope.permission}:{scope.access} on {scope.repo}. {error}"
            ) from error
        return _Token(minted.token, installation_id, minted.expires_at.timestamp() - RENEW_BEFORE_EXPIRY)

    def _jwt(self) -> str:
        return app_jwt(self._app_id, self._pem(), self._clock())
