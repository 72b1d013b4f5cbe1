"""The relay's JSON API, as the management commands call it."""

import os
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from crcr.domain.errors import RelayError
from crcr_cli.arguments import Mistake, relay_address

TIMEOUT = 35
RETRY_WAITS = (0.5, 2, 5)


class ApiError(RelayError):
    def __init__(self, message: str, *, status: int | None = None, may_pass: bool = False) -> None:
        super().__init__(message)
        self.status = status
        self.may_pass = may_pass


class Client:
    def __init__(self, url: str | None, token: str | None = None, *, may_sign_in: bool = False) -> None:
        """With `may_sign_in`, reads carry the user's token if there is one, since a maintainer sees more."""
        if not url:
            raise Mistake("set CRCR_URL, or give --url: it is the relay's address, such as the stack's Url output")
        self._url = relay_address(url)
        self._token = token or (_github_token() if may_sign_in else None)

    def get(self, path: str, **query: str | None) -> Any:
        return self._send("GET", path, params=query)

    def pages(self, path: str, field: str, **query: str | None) -> Iterator[Any]:
        cursor = None
        while True:
            page = patiently(partial(self.get, path, cursor=cursor, **query))
            yield from page[field]
            if not (cursor := page["next"]):
                return

    def change(self, method: str, path: str, **body: object) -> Any:
        """As a maintainer. Fields that are None are left out."""
        self._token = self._token or _github_token()
        if self._token is None:
            raise ApiError("this needs your GitHub token: set GITHUB_TOKEN, or run `gh auth login`")
        return self._send(method, path, json={name: value for name, value in body.items() if value is not None})

    def _authorize(self, request: Any) -> Any:
        # As `auth`, because a plain header would lose to an entry in ~/.netrc.
        if self._token:
            request.headers["Authorization"] = f"Bearer {self._token}"
        return request

    def _send(self, method: str, path: str, **options: Any) -> Any:
        # Imported here, so that the commands that need no relay start quickly.
        import requests

        try:
            response = requests.request(
                method,
                f"{self._url}/api/v1{path}",
                timeout=TIMEOUT,
                allow_redirects=False,
                auth=self._authorize,
                **options,
            )
        except requests.RequestException as error:
            doubt = "" if method == "GET" else "; see `crcr status` for whether it took effect"
            raise ApiError(f"no answer from {self._url} ({type(error).__name__}){doubt}", may_pass=True) from None
        try:
            answer = response.json()
        except ValueError:
            answer = None
        if response.status_code < 300 and isinstance(answer, dict):
            return answer
        detail = answer.get("detail") if isinstance(answer, dict) else None
        raise ApiError(
            detail or f"{self._url} answered {response.status_code}, and not as a relay would",
            status=response.status_code,
            may_pass=response.status_code == 429 or response.status_code >= 500,
        )


def patiently(call: Callable[[], Any]) -> Any:
    """For one of many calls that are safe to repeat, so that a hiccup does not waste the others."""
    for wait in RETRY_WAITS:
        try:
            return call()
        except ApiError as error:
            if not error.may_pass:
                raise
            time.sleep(wait)
    return call()


def _github_token() -> str | None:
    token = os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN")
    if not token and (gh := shutil.which("gh")):
        token = subprocess.run([gh, "auth", "token"], capture_output=True, text=True, check=False).stdout
    return token if re.fullmatch("[!-~]+", token := (token or "").strip()) else None
