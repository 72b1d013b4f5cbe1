"""The relay's JSON API, as the management commands call it."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from crcr.domain.allowlist import REPO_PATTERN
from crcr.domain.errors import RelayError
from crcr.domain.text import quoted
from crcr.settings import is_safe_url

TIMEOUT = 35


class ApiError(RelayError):
    def __init__(self, message: str, *, may_pass: bool = False) -> None:
        super().__init__(message)
        self.may_pass = may_pass


class Client:
    def __init__(self, url: str | None, token: str | None = None) -> None:
        if not url:
            raise ApiError("set CRCR_URL, or give --url: it is the relay's address, such as the stack's Url output")
        if not is_safe_url(url):
            raise ApiError("CRCR_URL must be an https URL; plain http is for loopback only")
        self._url = url.rstrip("/")
        self._token = token

    def get(self, path: str, **query: str | None) -> Any:
        return self._send("GET", path, params=query)

    def pages(self, path: str, field: str, **query: str | None) -> Iterator[Any]:
        cursor = None
        while True:
            page = self.get(path, cursor=cursor, **query)
            yield from page[field]
            if not (cursor := page["next"]):
                return

    def change(self, method: str, path: str, **body: object) -> Any:
        """As a maintainer. Fields that are None are left out."""
        self._token = token = self._token or _github_token()

        def authorize(request: Any) -> Any:
            # As `auth`, because a plain header would lose to an entry in ~/.netrc.
            request.headers["Authorization"] = f"Bearer {token}"
            return request

        fields = {name: value for name, value in body.items() if value is not None}
        return self._send(method, path, json=fields, auth=authorize)

    def _send(self, method: str, path: str, **options: Any) -> Any:
        # Imported here, so that the commands that need no relay start quickly.
        import requests

        try:
            response = requests.request(
                method, f"{self._url}/api/v1{path}", timeout=TIMEOUT, allow_redirects=False, **options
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
            may_pass=response.status_code == 429 or response.status_code >= 500,
        )


def repo_named(text: str) -> str:
    """Also takes the repo's address, as people paste it."""
    repo = "/".join(urlsplit(text).path.split("/")[1:3]).removesuffix(".git") if "://" in text else text.strip()
    if not re.fullmatch(REPO_PATTERN, repo):
        raise ApiError(f"a repo is written owner/repo, not {quoted(text)}")
    return repo


def pr_numbered(text: str) -> int:
    if match := re.fullmatch(r"(?:#|https?://\S+/pull/)?([0-9]{1,10})(?:[/?#]\S*)?", text.strip()):
        return int(match[1])
    raise ApiError(f"a pull request is named by its number or its address, not {quoted(text)}")


def _github_token() -> str:
    token = os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN")
    if not token and (gh := shutil.which("gh")):
        token = subprocess.run([gh, "auth", "token"], capture_output=True, text=True, check=False).stdout
    if not re.fullmatch("[!-~]+", token := (token or "").strip()):
        raise ApiError("this needs your GitHub token: set GITHUB_TOKEN, or run `gh auth login`")
    return token
