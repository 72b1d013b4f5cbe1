"""Upstream events: what a webhook says, as far as the relay acts on it."""

import re
from datetime import datetime
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from crcr.domain.errors import Malformed
from crcr.domain.payloads import client_payload
from crcr.domain.work import Work, Workable

RELAYED_ACTIONS = ("opened", "reopened", "synchronize", "closed")
LABEL_ACTIONS = ("labeled", "unlabeled")
DELIVERY_ID_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.:-]{0,127}"

_TRUNK_TAG = re.compile(r"refs/tags/ciflow/trunk/([1-9][0-9]{0,9})")

Sha = Annotated[str, Meta(pattern=r"\A[0-9A-Za-z_-]{1,64}\Z")]
T = TypeVar("T")


class PullSnapshot(Struct, frozen=True):
    """A pull request at one moment."""

    head_sha: str
    base_ref: str
    is_open: bool
    labels: tuple[str, ...]
    updated_at: float


class Subject(Struct, frozen=True, omit_defaults=True):
    """What an event is about. Dispatches and jobs carry a copy, so that no caller's echo is ever needed."""

    event_type: str
    received_at: float
    action: str | None = None
    pr_number: int | None = None
    head_sha: str | None = None
    ref: str | None = None

    @property
    def tests_a_pull_request(self) -> bool:
        """A run for `closed` usually only cancels others, and must not take their checks over."""
        return self.pr_number is not None and self.action != "closed"


class Event(Workable, frozen=True, kw_only=True):
    """A stored webhook. It is due until it has been fanned out."""

    subject: Subject
    pull: PullSnapshot | None = None
    client_payload: str | None = None  # JSON; None for an event that is noted and not relayed


class _Label(Struct):
    name: str


class _Head(Struct):
    sha: Sha


class _Base(Struct):
    ref: str


class _PullRequest(Struct):
    number: Annotated[int, Meta(ge=1, lt=10**10)]
    head: _Head
    base: _Base
    updated_at: Annotated[datetime, Meta(tz=True)]
    state: str = "open"
    labels: list[_Label] = []

    def snapshot(self, is_open: bool = True) -> PullSnapshot:
        labels = tuple(sorted(label.name for label in self.labels))
        is_open = is_open and self.state == "open"
        return PullSnapshot(self.head.sha, self.base.ref, is_open, labels, self.updated_at.timestamp())


class _PullRequestEvent(Struct):
    action: str
    pull_request: _PullRequest


class _PushEvent(Struct):
    ref: str
    after: Sha
    deleted: bool = False


def why_ignored(event_type: str, body: dict[str, Any], upstream: str) -> str | None:
    if event_type not in ("pull_request", "push"):
        return "the relay acts on pull_request and push events only"
    repository = body.get("repository")
    name = repository.get("full_name") if isinstance(repository, dict) else None
    if not isinstance(name, str) or name.lower() != upstream.lower():
        return f"the event is not from the upstream repo, {upstream}"
    if event_type == "pull_request" and body.get("action") not in RELAYED_ACTIONS + LABEL_ACTIONS:
        return "the relay does not act on this pull_request action"
    return None


def read_event(event_type: str, delivery_id: str, body: dict[str, Any], now: float) -> Event:
    pull = None
    if event_type == "push":
        subject = _push_subject(_convert(body, _PushEvent), now)
    else:
        event = _convert(body, _PullRequestEvent)
        pull = event.pull_request.snapshot(is_open=event.action != "closed")
        subject = Subject(event_type, now, event.action, event.pull_request.number, pull.head_sha)
    payload = None
    if subject.action not in LABEL_ACTIONS:
        flat = {
            "pr_number": subject.pr_number,
            "head_sha": subject.head_sha,
            "base_ref": pull and pull.base_ref,
        }
        payload = client_payload(event_type, delivery_id, body, flat)
    return Event(delivery_id=delivery_id, subject=subject, pull=pull, client_payload=payload, work=Work(due_at=now))


def read_pull_request(body: Any) -> PullSnapshot:
    """From GitHub's answer about one pull request."""
    return _convert(body, _PullRequest).snapshot()


def _push_subject(push: _PushEvent, now: float) -> Subject:
    if push.deleted:
        return Subject("push", now, ref=push.ref)
    trunk = _TRUNK_TAG.fullmatch(push.ref)
    return Subject("push", now, pr_number=int(trunk[1]) if trunk else None, head_sha=push.after, ref=push.ref)


def _convert(body: Any, shape: type[T]) -> T:
    try:
        return msgspec.convert(body, shape)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise Malformed(f"the payload is not as GitHub sends it: {error}") from error
