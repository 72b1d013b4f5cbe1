"""The bodies that the management routes take. An unknown field is refused, since it is probably a misspelt one."""

import re
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct

from crcr.config.allowlist import REPO_PATTERN
from crcr.core.errors import Malformed, NotFound
from crcr.core.json_body import check_size, read_object
from crcr.core.limits import MAX_REASON
from crcr.core.text import clip, one_line, quoted
from crcr.evaluator.imports import MOST_AT_ONCE, ImportedJob, ImportedLevel, Time
from crcr.levels.overrides import Target


class Reasoned(Struct, forbid_unknown_fields=True, kw_only=True):
    reason: Annotated[str, Meta(max_length=MAX_REASON)] | None = None

    def __post_init__(self) -> None:
        self.reason = one_line(self.reason or "").strip() or None

    @property
    def required_reason(self) -> str:
        if self.reason is None:
            raise Malformed("reason is required")
        return self.reason


class OverrideBody(Reasoned):
    level: str | None = None
    ttl_seconds: Annotated[float, Meta(gt=0, le=10**10)] | None = None
    dry_run: bool = False


class IncidentBody(Reasoned):
    since: Time | None = None
    until: Time | None = None
    downgrade_to: str | None = None


class WaiverBody(Reasoned):
    head_sha: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.head_sha is not None and len(self.head_sha) < 7:
            raise ValueError("head_sha must be at least the first 7 characters of the commit")
        self.head_sha = self.head_sha and self.head_sha.lower()


class AcceptBody(Reasoned):
    repo_id: int | None = None


class ImportBody(Reasoned):
    jobs: Annotated[list[ImportedJob], Meta(max_length=MOST_AT_ONCE)] = []
    levels: Annotated[list[ImportedLevel], Meta(max_length=MOST_AT_ONCE)] = []


B = TypeVar("B", bound=Reasoned)


def read_body(raw: bytes, shape: type[B]) -> B:
    check_size(len(raw))
    try:
        return msgspec.convert(read_object(raw.strip() or b"{}"), shape)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise Malformed(clip(one_line(str(error)), 200)) from error


def read_target(level: str | None) -> Target | None:
    targets = {target.lower(): target for target in Target}
    if level is not None and level.lower() not in targets:
        raise Malformed(f"the level must be L3, L2, L1 or paused, not {quoted(level)}")
    return None if level is None else targets[level.lower()]


def read_pr_number(text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) <= 10):
        raise Malformed(f"a pull request is named by its number, not {quoted(text)}")
    return int(text)


def read_repo(owner: str, name: str) -> str:
    if not re.fullmatch(REPO_PATTERN, repo := f"{owner}/{name}"):
        raise NotFound("that is not the name of a repo")
    return repo
