"""Calls a repo's API with a token for that one repo and one permission."""

import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime
from http import HTTPStatus
from itertools import count
from typing import Any, NamedTuple

import msgspec
import requests
from msgspec import Struct
from msgspec.structs import replace

from crcr.adapters.github.app_key import app_jwt
from crcr.adapters.github.http import Call, read
from crcr.adapters.github.pacing import THE_APP, PacedHttp
from crcr.domain.dispatches import CREDENTIALS, Link, Refusal
from crcr.domain.errors import GitHubError, RateLimited, Unreachable
from crcr.domain.times import MINUTE
from crcr.ports.platform import Clock
from crcr.stores.access import Links, Refusals

RENEW_BEFORE_EXPIRY = 5 * MINUTE
PAGE_SIZE = 100

_NO_ACCESS = (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)


class Scope(NamedTuple):
    repo: str
    permission: str
    access: str
    reads: str | None = None  # a second permission, for the one call that needs two

    def __str__(self) -> str:
        return f"{self.permission}:{self.access}"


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
    def __init__(
        self,
        http: PacedHttp,
        *,
        app_id: str,
        pem: Callable[[], str],
        upstream: str,
        links: Links,
        refusals: Refusals,
        clock: Clock,
    ) -> None:
        self._http = http
        self._app_id = app_id
        self._pem = pem
        self._upstream = upstream
        self._links = links
        self._refusals = refusals
        self._clock = clock
        self._tokens: dict[Scope, _Token] = {}
        self._minting: defaultdict[Scope, threading.Lock] = defaultdict(threading.Lock)

    def send(self, call: Call, scope: Scope) -> requests.Response:
        try:
            return self._send_with_good_token(call, scope)
        except Unreachable as error:
            if scope.repo == self._upstream:
                # Dropped, because the next new token is what clears the refusal.
                self._tokens.pop(scope, None)
                self._refusals.save(Refusal(str(scope), str(error)))
            raise

    def pages(self, path: str, params: dict[str, str], scope: Scope, field: str | None = None) -> Iterator[Any]:
        """The entries of a listing, which is the answer itself or its `field`."""
        for page in count(1):
            call = Call("GET", path, params={**params, "per_page": PAGE_SIZE, "page": page})
            response = self.send(call, scope)
            entries = read(response, dict[str, Any])[field] if field else read(response, list[Any])
            yield from entries
            if len(entries) < PAGE_SIZE:
                return

    def is_paused(self, repo: str) -> bool:
        link = self._links.get(self._links.key(repo))
        return link is not None and self._http.paused_until(str(link.installation_id)) is not None

    def _send_with_good_token(self, call: Call, scope: Scope) -> requests.Response:
        token, is_new = self._token(scope, call, rejected=None)
        try:
            return self._send(call, scope, token)
        except GitHubError as error:
            if is_new or not (isinstance(error, Unreachable) or error.status == HTTPStatus.UNAUTHORIZED):
                raise
        # The token may date from before a reinstall or a change of permissions.
        return self._send(call, scope, self._token(scope, call, rejected=token)[0])

    def _send(self, call: Call, scope: Scope, token: _Token) -> requests.Response:
        try:
            return self._http.send(call, token.value, str(token.installation_id))
        except GitHubError as error:
            if error.status not in _NO_ACCESS or isinstance(error, RateLimited):
                raise
            if call.may_be_refused and not re.search("not accessible|suspended", str(error)):
                raise
            raise Unreachable(f"the App has no access to {scope.repo}. {error}", status=error.status) from error

    def _token(self, scope: Scope, call: Call, rejected: _Token | None) -> tuple[_Token, bool]:
        """Also says whether it is new."""
        with self._minting[scope]:
            token = self._tokens.get(scope)
            if token and token != rejected and self._clock() < token.renew_at:
                return token, False
            self._tokens.pop(scope, None)
            try:
                token = self._new_token(scope, call.is_urgent)
            except GitHubError as error:
                # The call that the token was for has not been made.
                error.in_doubt = False
                if error.status == HTTPStatus.UNAUTHORIZED:
                    self._refusals.save(Refusal(CREDENTIALS, str(error)))
                raise
            for what in [CREDENTIALS, str(scope)] if scope.repo == self._upstream else [CREDENTIALS]:
                self._refusals.clear(what)
            self._tokens[scope] = token
            return token, True

    def _new_token(self, scope: Scope, is_urgent: bool) -> _Token:
        link = self._links.get(self._links.key(scope.repo))
        if link is None or link.installation_id is None:
            return self._mint(scope, self._look_up(scope.repo, is_urgent), is_urgent)
        try:
            return self._mint(scope, link.installation_id, is_urgent)
        except Unreachable:
            if (installation_id := self._look_up(scope.repo, is_urgent)) == link.installation_id:
                raise
            return self._mint(scope, installation_id, is_urgent)

    def _look_up(self, repo: str, is_urgent: bool) -> int:
        call = Call("GET", f"/repos/{repo}/installation", may_be_missing=True, is_urgent=is_urgent)
        response = self._http.send(call, self._jwt(), THE_APP)
        found = read(response, _Installation).id if response.ok else None
        self._links.upsert(self._links.key(repo), lambda link: replace(link or Link(repo), installation_id=found))
        if found is None:
            raise Unreachable(f"the GitHub App is not installed on {repo}, or there is no such repo")
        return found

    def _mint(self, scope: Scope, installation_id: int, is_urgent: bool) -> _Token:
        permissions = {scope.permission: scope.access} | ({scope.reads: "read"} if scope.reads else {})
        narrowing = {"repositories": [scope.repo.partition("/")[2]], "permissions": permissions}
        path = f"/app/installations/{installation_id}/access_tokens"
        call = Call("POST", path, msgspec.json.encode(narrowing), is_urgent=is_urgent)
        try:
            minted = read(self._http.send(call, self._jwt(), str(installation_id)), _Minted)
        except GitHubError as error:
            if isinstance(error, RateLimited) or error.status not in (*_NO_ACCESS, HTTPStatus.UNPROCESSABLE_ENTITY):
                raise
            raise Unreachable(f"the App cannot get {scope} on {scope.repo}. {error}") from error
        return _Token(minted.token, installation_id, minted.expires_at.timestamp() - RENEW_BEFORE_EXPIRY)

    def _jwt(self) -> str:
        return app_jwt(self._app_id, self._pem(), self._clock())
