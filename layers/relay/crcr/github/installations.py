"""Calls a repo's API with a token for that one repo and one permission."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime
from http import HTTPStatus
from itertools import count
from typing import Any, NamedTuple

import msgspec
import requests
from msgspec import Struct
from msgspec.structs import replace

from crcr.core.clock import Clock
from crcr.core.errors import GitHubError, NotGranted, RateLimited, Unreachable
from crcr.core.metrics import Measure, Meter
from crcr.core.settings import PRIVATE_KEY, Secrets, Settings
from crcr.core.times import MINUTE
from crcr.github.app_key import app_jwt
from crcr.github.budget import Priority
from crcr.github.http import Call, read
from crcr.github.model import CREDENTIALS, Link, Refusal
from crcr.github.pacing import THE_APP, PacedHttp
from crcr.github.pins import Pin, RepoIdentity
from crcr.github.store import Links, Pins, Refusals

RENEW_BEFORE_EXPIRY = 5 * MINUTE
PAGE_SIZE = 100
# For a new token to reach all of GitHub's servers.
TOKEN_SETTLES = 1

_NO_ACCESS = (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)


class Scope(NamedTuple):
    repo: str
    permission: str
    access: str
    reads: str | None = None  # a second permission, for the one call that needs two
    is_backend: bool = False  # it is then reached by its pinned id

    def __str__(self) -> str:
        return f"{self.permission}:{self.access}"


class _Token(NamedTuple):
    """Tokens live in memory only: the public functions can read the tables."""

    value: str
    installation_id: int
    renew_at: float
    pin: Pin | None = None

    def is_for(self, pin: Pin | None) -> bool:
        mine, present = (each and (each.id, each.name, each.access_changed_at) for each in (self.pin, pin))
        return mine == present


class Installation(Struct):
    id: int
    permissions: dict[str, str] = {}
    suspended_at: str | None = None
    events: tuple[str, ...] = ()


class _Minted(Struct):
    token: str
    expires_at: datetime
    repositories: list[RepoIdentity] = []


class Installations:
    def __init__(
        self,
        http: PacedHttp,
        settings: Settings,
        secrets: Secrets,
        links: Links,
        pins: Pins,
        refusals: Refusals,
        measure: Meter,
        clock: Clock,
    ) -> None:
        self._http = http
        self._app_id = settings.app_id
        self._secrets = secrets
        self._upstream = settings.upstream_repo
        self._links = links
        self._pins = pins
        self._refusals = refusals
        self._measure = measure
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

    def pages(
        self,
        path: str,
        params: dict[str, str],
        scope: Scope,
        field: str | None = None,
        priority: Priority = Priority.GATE,
    ) -> Iterator[Any]:
        """The entries of a listing, which is the answer itself or its `field`."""
        for page in count(1):
            call = Call("GET", path, params={**params, "per_page": PAGE_SIZE, "page": page}, priority=priority)
            response = self.send(call, scope)
            entries = read(response, dict[str, Any])[field] if field else read(response, list[Any])
            yield from entries
            if len(entries) < PAGE_SIZE:
                return

    def send_as_app(self, call: Call) -> requests.Response:
        return self._http.send(call, self._jwt(), THE_APP)[0]

    def check_access(self, scope: Scope) -> None:
        self._token(scope, rejected=self._tokens.get(scope))

    def installation_on(self, repo: str) -> Installation | None:
        call = Call("GET", f"/repos/{repo}/installation", may_be_missing=True, priority=Priority.MAINTAINER)
        response = self.send_as_app(call)
        return read(response, Installation) if response.ok else None

    def identify(self, repo: str) -> RepoIdentity | None:
        """The repo that has this name, or that it leads to. None if the App cannot see one."""
        call = Call("GET", f"/repos/{repo}", may_be_missing=True)
        response = self.send(call, Scope(self._upstream, "metadata", "read"))
        if response.ok:
            return read(response, RepoIdentity)
        installation = self.installation_on(repo)
        return self._identify_through(installation.id, repo) if installation else None

    def _identify_through(self, installation_id: int, repo: str) -> RepoIdentity | None:
        """The one token that is not narrowed to a repo, since which repo is the question."""
        try:
            token = self._ask_for_token(installation_id, {"permissions": {"metadata": "read"}}).token
            response, _ = self._http.send(Call("GET", f"/repos/{repo}"), token, str(installation_id))
        except GitHubError as error:
            if error.is_final:
                return None
            raise
        return read(response, RepoIdentity)

    def _send_with_good_token(self, call: Call, scope: Scope) -> requests.Response:
        token, is_new = self._token(scope, rejected=None)
        if not is_new:
            try:
                return self._send(call, scope, token)
            except GitHubError as error:
                if not (isinstance(error, Unreachable) or error.status == HTTPStatus.UNAUTHORIZED):
                    raise
            # The token may date from before a reinstall or a change of permissions.
            token, _ = self._token(scope, rejected=token)
        try:
            return self._send(call, scope, token)
        except GitHubError as error:
            if error.status != HTTPStatus.UNAUTHORIZED:
                raise
        # GitHub can refuse a token that it has just made. Work has its own retries, but a person has only this one.
        if call.priority is Priority.MAINTAINER:
            time.sleep(TOKEN_SETTLES)
        return self._send(call, scope, token)

    def _send(self, call: Call, scope: Scope, token: _Token) -> requests.Response:
        if token.pin:
            call = replace(call, path=call.path.replace(f"/repos/{scope.repo}", f"/repos/{token.pin.name}", 1))
        try:
            response, quota = self._http.send(call, token.value, str(token.installation_id))
        except GitHubError as error:
            if error.status not in _NO_ACCESS or isinstance(error, RateLimited):
                raise
            if call.may_be_refused and not error.says("not accessible", "suspended"):
                raise
            raise Unreachable(
                f"the App has no access to {scope.repo}. {error}", status=error.status, said=error.said
            ) from error
        if quota and quota.limit and scope.repo == self._upstream:
            self._measure(Measure.QUOTA_PERCENT, round(100 * quota.left / quota.limit, 1))
        if response.history and token.pin:
            # It has been renamed, and the next token comes with the new name.
            self._tokens.pop(scope, None)
        return response

    def _token(self, scope: Scope, rejected: _Token | None) -> tuple[_Token, bool]:
        """Also says whether it is new."""
        with self._minting[scope]:
            token, pin = self._tokens.get(scope), self._pins.of(scope.repo) if scope.is_backend else None
            if token and token != rejected and token.is_for(pin) and self._clock() < token.renew_at:
                return token, False
            self._tokens.pop(scope, None)
            try:
                token = self._new_token(scope, pin)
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

    def _new_token(self, scope: Scope, pin: Pin | None) -> _Token:
        link = self._links.of(scope.repo)
        known = link.installation_id if link else None
        installation_id = known or self._look_up(scope, pin)
        try:
            return self._mint(scope, pin, installation_id)
        except Unreachable as error:
            if known and (installation_id := self._look_up(scope, pin)) != known:
                return self._new_token(scope, pin)
            if not scope.is_backend or error.status != HTTPStatus.UNPROCESSABLE_ENTITY:
                raise
            # The name may lead to another repo than the pinned one, or be an old name of one never seen.
            seen = self._identify_through(installation_id, scope.repo)
            if seen is None or (pin and pin.id == seen.id):
                raise
        return self._mint(scope, self._pinned(scope.repo, seen), installation_id)

    def _look_up(self, scope: Scope, pin: Pin | None) -> int:
        repo = scope.repo
        installation = self.installation_on(pin.name if pin else repo)
        found = installation.id if installation else None
        self._links.upsert(self._links.key(repo), lambda link: replace(link or Link(repo), installation_id=found))
        if found is None:
            raise Unreachable(
                f"the GitHub App is not installed on {pin.name if pin else repo}, or there is no such repo"
            )
        return found

    def _mint(self, scope: Scope, pin: Pin | None, installation_id: int) -> _Token:
        permissions = {scope.permission: scope.access} | ({scope.reads: "read"} if scope.reads else {})
        narrowing: dict[str, object] = (
            {"repository_ids": [pin.id]} if pin else {"repositories": [scope.repo.partition("/")[2]]}
        )
        try:
            minted = self._ask_for_token(installation_id, narrowing | {"permissions": permissions})
        except GitHubError as error:
            if isinstance(error, RateLimited) or error.status not in (*_NO_ACCESS, HTTPStatus.UNPROCESSABLE_ENTITY):
                raise
            refusal = NotGranted if error.status == HTTPStatus.UNPROCESSABLE_ENTITY else Unreachable
            raise refusal(f"the App cannot get {scope} on {scope.repo}. {error}", status=error.status) from error
        if scope.is_backend and minted.repositories:
            pin = self._pinned(scope.repo, minted.repositories[0])
        return _Token(minted.token, installation_id, minted.expires_at.timestamp() - RENEW_BEFORE_EXPIRY, pin)

    def _ask_for_token(self, installation_id: int, narrowing: Mapping[str, object]) -> _Minted:
        path = f"/app/installations/{installation_id}/access_tokens"
        body = msgspec.json.encode(narrowing)
        call = Call("POST", path, body, priority=Priority.MAINTAINER, spends_quota=False, may_be_repeated=True)
        return read(self._http.send(call, self._jwt(), str(installation_id))[0], _Minted)

    def _pinned(self, repo: str, seen: RepoIdentity) -> Pin:
        if (pin := self._pins.see(repo, seen)).id != seen.id:
            raise Unreachable(pin.takeover)
        return pin

    def _jwt(self) -> str:
        return app_jwt(self._app_id, self._secrets(*PRIVATE_KEY), self._clock())
