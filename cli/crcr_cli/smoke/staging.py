"""The relay, the App and the repos that the probes try things on."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from http import HTTPStatus
from typing import Any

import requests

from crcr.core.errors import GitHubError
from crcr.core.json_body import compact
from crcr.core.settings import PRIVATE_KEY, BlobUrl, Settings
from crcr.github.app_key import app_jwt
from crcr.github.http import Call, GitHubHttp, read
from crcr_cli.client import TIMEOUT
from crcr_cli.smoke.outcomes import NotChecked, is_refusal

_NEW_TOKEN_WAITS = 0.5, 1.5, 3


@dataclass
class Staging:
    settings: Settings
    relay_url: str
    backend: str  # gets the test dispatch
    public_file: BlobUrl | None
    pr_number: int | None
    _tokens: dict[tuple[str, str, str], str] = field(default_factory=dict, repr=False)
    _installations: dict[str, Any] = field(default_factory=dict)

    @property
    def upstream(self) -> str:
        return self.settings.upstream_repo

    @property
    def pull(self) -> Any:
        if isinstance(self._pull_or_why_not, str):
            raise NotChecked(self._pull_or_why_not)
        return self._pull_or_why_not

    def check_github_answers(self) -> None:
        """Without GitHub nothing would be found wrong, and that must not pass for success."""
        try:
            self.installation(self.upstream)
        except GitHubError as error:
            if not is_refusal(error):
                raise

    def call(
        self, token: str, method: str, path: str, body: object = None, query: Mapping[str, str | int] | None = None
    ) -> Any:
        response = self._send(Call(method, path, None if body is None else compact(body), query or {}), token)
        return read(response, object) if response.content else None

    def as_app(self, method: str, path: str, body: object = None, query: Mapping[str, str | int] | None = None) -> Any:
        token = app_jwt(self.settings.app_id, self.settings.required(*PRIVATE_KEY), time.time())
        return self.call(token, method, path, body, query)

    def installation(self, repo: str) -> Any:
        if repo not in self._installations:
            self._installations[repo] = self.as_app("GET", f"/repos/{repo}/installation")
        return self._installations[repo]

    def mint(self, repo: str, permission: str, access: str) -> Any:
        """Narrowed as the relay's tokens are."""
        narrowing = {"repositories": [repo.partition("/")[2]], "permissions": {permission: access}}
        return self.as_app("POST", f"/app/installations/{self.installation(repo)['id']}/access_tokens", narrowing)

    def token(self, permission: str, access: str, repo: str | None = None) -> str:
        """For the upstream, unless a repo is named."""
        scope = repo or self.upstream, permission, access
        if scope not in self._tokens:
            try:
                self._tokens[scope] = self.mint(*scope)["token"]
            except GitHubError as error:
                raise NotChecked(f"the App cannot get {permission}:{access} on {scope[0]}. {error}") from error
        return self._tokens[scope]

    def ask_relay(
        self, method: str, path: str, body: bytes | None = None, headers: Mapping[str, str] | None = None
    ) -> requests.Response:
        try:
            return requests.request(
                method,
                self.relay_url + path,
                data=body,
                headers=headers,
                # Keeps the credentials in ~/.netrc out of it.
                auth=lambda request: request,
                allow_redirects=False,
                timeout=TIMEOUT,
            )
        except requests.RequestException as error:
            raise NotChecked(f"no answer from {self.relay_url} ({type(error).__name__})") from None

    def _send(self, call: Call, token: str) -> requests.Response:
        """An installation's token can get 401 for a moment after it is minted."""
        for seconds in _NEW_TOKEN_WAITS if token in self._tokens.values() else ():
            try:
                return self._github.send(call, token)
            except GitHubError as error:
                if error.status != HTTPStatus.UNAUTHORIZED:
                    raise
            time.sleep(seconds)
        return self._github.send(call, token)

    @cached_property
    def _github(self) -> GitHubHttp:
        return GitHubHttp(self.settings, time.time)

    @cached_property
    def _pull_or_why_not(self) -> Any:
        """The one that was named, or else the newest open one. Asked once, so that writes go where they were told."""
        path = f"/repos/{self.upstream}/pulls"
        try:
            token = self.token("pull_requests", "read")
            if self.pr_number:
                return self.call(token, "GET", f"{path}/{self.pr_number}")
            pulls = self.call(token, "GET", path, query={"state": "open", "per_page": 1})
        except (NotChecked, GitHubError) as error:
            return str(error)
        return pulls[0] if pulls else f"open a pull request on {self.upstream} first"
