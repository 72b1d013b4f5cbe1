"""What people press on the relay's checks: GitHub's re-run buttons, and the relay's own."""

import re
from typing import Annotated, Any

from msgspec import Meta, Struct

from crcr.core.json_body import convert_payload
from crcr.core.repo_names import REPO_PATTERN, repo_key
from crcr.core.text import digest
from crcr.tasks.model import TaskRecord, Work
from crcr.webhooks.events import Sha

CHECK_PREFIX = "crcr/"
START = "start"

_ACTIONS = (("check_run", "rerequested"), ("check_run", "requested_action"), ("check_suite", "rerequested"))


class Click(TaskRecord, frozen=True, kw_only=True):
    """It names no pull request, since GitHub leaves that out for forks."""

    received_at: float
    sender: str
    head_sha: str
    check_name: str | None = None  # None for the whole suite
    external_id: str = ""
    button: str | None = None  # None for a re-run


class _Sender(Struct):
    login: Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_.\[\]-]{1,100}\Z")]


class _Target(Struct):
    head_sha: Sha
    name: str | None = None
    external_id: str | None = None


class _Action(Struct):
    identifier: str


def is_click(event_type: str, body: dict[str, Any]) -> bool:
    if (event_type, body.get("action")) not in _ACTIONS:
        return False
    run = body.get("check_run")
    return event_type == "check_suite" or (isinstance(run, dict) and str(run.get("name")).startswith(CHECK_PREFIX))


def read_click(event_type: str, delivery_id: str, body: dict[str, Any], now: float) -> Click:
    target = convert_payload(body.get(event_type), _Target)
    pressed = body["action"] == "requested_action"
    return Click(
        delivery_id=delivery_id,
        received_at=now,
        sender=convert_payload(body.get("sender"), _Sender).login,
        head_sha=target.head_sha,
        check_name=target.name if event_type == "check_run" else None,
        external_id=target.external_id or "",
        button=convert_payload(body.get("requested_action"), _Action).identifier if pressed else None,
        work=Work(due_at=now),
    )


def run_behind(click: Click) -> tuple[str, str, int] | None:
    """The repo, the run and the pull request that a job's check names."""
    name = re.match(rf"{CHECK_PREFIX}({REPO_PATTERN})/", click.check_name or "")
    ids = re.fullmatch("([0-9]{1,20}):([0-9]{1,10})", click.external_id)
    return (name[1], ids[1], int(ids[2])) if name and ids else None


def waiver_button(reason: str, repo: str) -> str:
    """Within GitHub's 20 characters. It names the repo, so that a press on an outdated page waives no other."""
    return f"waive:{reason}:{digest(repo_key(repo))[:8]}"
