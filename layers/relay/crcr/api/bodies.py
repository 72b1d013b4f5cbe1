"""What the routes' bodies and paths share. An unknown field is refused, since it is probably a misspelt one."""

import re
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct

from crcr.core.errors import Malformed, NotFound
from crcr.core.json_body import check_size, read_object
from crcr.core.level import DOWNGRADE_LEVELS, Level
from crcr.core.limits import MAX_REASON
from crcr.core.repo_names import REPO_PATTERN
from crcr.core.text import clip, one_line, quoted


class Reasoned(Struct, forbid_unknown_fields=True, kw_only=True):
    reason: Annotated[str, Meta(max_length=MAX_REASON)] | None = None

    def __post_init__(self) -> None:
        self.reason = one_line(self.reason or "").strip() or None

    @property
    def required_reason(self) -> str:
        if self.reason is None:
            raise Malformed("reason is required")
        return self.reason


B = TypeVar("B", bound=Reasoned)


def read_body(raw: bytes, shape: type[B]) -> B:
    check_size(len(raw))
    try:
        return msgspec.convert(read_object(raw.strip() or b"{}"), shape)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise Malformed(clip(one_line(str(error)), 200)) from error


def read_target(level: str | None) -> Level | None:
    targets = {target.lower(): target for target in DOWNGRADE_LEVELS}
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
