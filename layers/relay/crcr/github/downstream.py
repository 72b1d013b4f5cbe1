"""The operations on the backends' repos."""

import msgspec

from crcr.github.http import Call
from crcr.github.installations import Installations, Scope
from crcr.github.pins import RepoIdentity


class Downstream:
    def __init__(self, installations: Installations) -> None:
        self._installations = installations

    def dispatch(self, repo: str, event_type: str, client_payload: str) -> None:
        body = msgspec.json.encode({"event_type": event_type, "client_payload": msgspec.Raw(client_payload)})
        self._installations.send(
            Call("POST", f"/repos/{repo}/dispatches", body), backend_scope(repo, "contents", "write")
        )

    def check_access(self, repo: str) -> None:
        self._installations.check_access(backend_scope(repo, "contents", "write"))

    def identify(self, repo: str) -> RepoIdentity | None:
        return self._installations.identify(repo)


def backend_scope(repo: str, permission: str, access: str) -> Scope:
    return Scope(repo, permission, access, is_backend=True)
