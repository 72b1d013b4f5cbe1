"""Webhooks that change what the App can reach, or what a repo is called."""

from typing import Any

from msgspec import Struct

from crcr.core import limits
from crcr.core.json_body import convert_payload
from crcr.github.pins import RepoIdentity
from crcr.tasks.model import TaskRecord, Work


class AccessChange(TaskRecord, frozen=True, kw_only=True):
    installation_id: int | None
    account: str | None
    repos: tuple[RepoIdentity, ...]  # none if it concerns all of the installation's


class _Account(Struct):
    login: str | None = None


class _Installation(Struct):
    id: int
    account: _Account | None = None


class _Event(Struct):
    installation: _Installation | None = None
    repository: RepoIdentity | None = None
    repositories: list[RepoIdentity] | None = None
    repositories_added: list[RepoIdentity] = []
    repositories_removed: list[RepoIdentity] = []


def is_access_change(event_type: str, body: dict[str, Any]) -> bool:
    if event_type == "repository":
        return body.get("action") in ("renamed", "transferred", "deleted")
    return event_type in ("installation", "installation_repositories", "installation_target")


def read_access_change(delivery_id: str, body: dict[str, Any], now: float) -> AccessChange:
    event = convert_payload(body, _Event)
    installation = event.installation
    named = [*(event.repositories or []), *event.repositories_added, *event.repositories_removed]
    repos = [event.repository] if event.repository else named
    return AccessChange(
        delivery_id=delivery_id,
        installation_id=installation.id if installation else None,
        account=installation.account.login if installation and installation.account else None,
        repos=tuple(repos) if len(repos) <= limits.ALLOWLIST_REPOS else (),
        work=Work(due_at=now),
    )
