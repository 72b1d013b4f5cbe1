"""What a `testsuite` element says about the tests in it."""

from __future__ import annotations

import hashlib
import itertools
import math
import re
from datetime import datetime, timezone
from email.utils import parsedate_to_datetime
from typing import NamedTuple

MAX_NAME = 300  # the relay keeps no more

# unittest-xml-reporting adds the time of the run to each suite's name.
_TIME_SUFFIX = re.compile(r"-[0-9]{14}\Z")
# Before 3.11, Python reads neither Z, nor every length of fraction, nor an offset without its colon.
_ISO = re.compile(r"([0-9-]{10}[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2})?)(?:[.,]([0-9]+))? ?(Z|[+-][0-9]{2}:?[0-9]{2})?")

_numbers = itertools.count(1)


class Timestamp(NamedTuple):
    seconds: float
    has_zone: bool  # a local time cannot be compared with one that has


class Suite:
    """Also a `testsuites` element, or the whole file."""

    def __init__(self, attributes: dict[str, str], parent: Suite | None, depth: int) -> None:
        self.number = next(_numbers)
        self.depth = depth
        name = attributes.get("name", "").strip()
        self.name = name[:MAX_NAME]
        self.identity = hashlib.blake2b(_TIME_SUFFIX.sub("", name).encode(), digest_size=16).digest()
        self.is_pytest: bool = self.name in ("pytest", "pytest tests") or bool(parent and parent.is_pytest)
        self.started: Timestamp | None = read_timestamp(attributes.get("timestamp", ""))
        self.seconds: float = read_seconds(attributes.get("time", "")) or 0
        if parent and not self.started:
            self.started, self.seconds = parent.started, parent.seconds
        self.has_suites = False
        self.failed = _count(attributes, "failures") + _count(attributes, "errors")
        self.skipped = _count(attributes, "skipped") + _count(attributes, "disabled")
        self.passed = max(0, _count(attributes, "tests") - self.failed - self.skipped)


def read_timestamp(text: str) -> Timestamp | None:
    """In ISO 8601, or in Mocha's form: Sat, 03 Dec 2022 23:10:07 GMT."""
    if not 0 < len(text := text.strip()) < 50:
        return None
    try:
        if iso := _ISO.fullmatch(text):
            zone = re.sub(r":?(..)\Z", r":\1", (iso[3] or "").replace("Z", "+00:00"))
            time, fraction = datetime.fromisoformat(iso[1] + zone), float(f"0.{iso[2] or 0}")
        else:
            time, fraction = parsedate_to_datetime(text), 0
        seconds = time.replace(tzinfo=time.tzinfo or timezone.utc).timestamp() + fraction
    except (ValueError, TypeError, LookupError, OverflowError):
        return None
    # Some tools write 1970, or the year 1, for a time that they do not have.
    return Timestamp(seconds, time.tzinfo is not None) if time.year > 1970 else None


def read_seconds(text: str) -> float | None:
    try:
        seconds = float(text)
    except ValueError:
        return None
    return seconds if math.isfinite(seconds) and seconds >= 0 else None


def _count(attributes: dict[str, str], name: str) -> int:
    text = attributes.get(name, "").strip()
    return int(text) if re.fullmatch("[0-9]{1,7}", text) else 0
