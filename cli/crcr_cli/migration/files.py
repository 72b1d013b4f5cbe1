"""Reads files on GitHub as the App."""

import time
from functools import cache
from pathlib import Path
from urllib.parse import quote

import requests
from msgspec import Struct

from crcr.config.github_file import content_in
from crcr.config.local_file import LocalFile
from crcr.core.errors import GitHubError
from crcr.core.json_body import compact
from crcr.core.settings import PRIVATE_KEY, BlobUrl, Settings
from crcr.github.app_key import app_jwt
from crcr.github.http import Call, GitHubHttp, read


class _Installation(Struct):
    id: int


class _Token(Struct):
    token: str


class _Entry(Struct):
    path: str


class Files:
    """Each method raises Unavailable."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._http = GitHubHttp(settings, time.time)
        self._token = cache(self._mint)

    def at(self, source: BlobUrl | Path | None) -> bytes:
        """Of a configuration file, which is empty if none is set."""
        if not isinstance(source, BlobUrl):
            return LocalFile(source).read() if source else b""
        for ref, path in source.splits:
            if (content := self.content(source.repo, path, ref)) is not None:
                return content
        raise GitHubError(f"there is no {source}, or the App cannot see its repo")

    def content(self, repo: str, path: str, ref: str | None = None) -> bytes | None:
        response = self._get(repo, path, ref)
        return content_in(response)[0] if response.ok else None

    def workflows(self, repo: str) -> list[str] | None:
        """Their paths. None if there is no such folder, or the App cannot see the repo."""
        if not (response := self._get(repo, ".github/workflows", None)).ok:
            return None
        return [entry.path for entry in read(response, list[_Entry]) if entry.path.endswith((".yml", ".yaml"))]

    def _get(self, repo: str, path: str, ref: str | None) -> requests.Response:
        # Any installation's token can read a public repo that the App is not installed on.
        if (token := self._token(repo) or self._token(self._settings.upstream_repo)) is None:
            raise GitHubError(f"the App is not installed on {self._settings.upstream_repo}")
        query: dict[str, str | int] = {"ref": ref} if ref else {}
        call = Call("GET", f"/repos/{repo}/contents/{quote(path)}", params=query, may_be_missing=True)
        return self._http.send(call, token)

    def _mint(self, repo: str) -> str | None:
        as_app = app_jwt(self._settings.app_id, self._settings.required(*PRIVATE_KEY), time.time())
        if not (found := self._http.send(Call("GET", f"/repos/{repo}/installation", may_be_missing=True), as_app)).ok:
            return None
        path = f"/app/installations/{read(found, _Installation).id}/access_tokens"
        narrowing = compact({"repositories": [repo.partition("/")[2]], "permissions": {"contents": "read"}})
        return read(self._http.send(Call("POST", path, narrowing), as_app), _Token).token
