"""A backend's own opinion of why a job failed. It is advice: it changes no conclusion and no metric."""

import math
from enum import StrEnum
from itertools import accumulate, islice
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from crcr.core.text import clip, one_line, printable

SCHEMA_VERSION = 1
CONFIDENCES = ("high", "medium", "low")
MAX_TEXT = 1_000
MAX_PART_BYTES = 8_000
MOST_ENTRIES = 20


class Category(StrEnum):
    UPSTREAM = "upstream"
    BACKEND = "backend"
    INFRA = "infra"
    FLAKE = "flake"
    UNKNOWN = "unknown"

    @classmethod
    def for_unknown(cls) -> "Category":
        return cls.UNKNOWN


class Triage(Struct, frozen=True, omit_defaults=True):
    """Its fields are those of the wire. Only the later ones have defaults, so that stored digests still hold."""

    category: Category
    confidence: str | None
    summary: str
    suspected_upstream: dict[str, Any]
    evidence: list[Any]
    schema_version: int
    analyzer: dict[str, Any] | None = None
    analyzed_at: str | None = None
    reproduced_on_retry: bool | None = None

    @classmethod
    def of(cls, category: Category) -> "Triage":
        return cls(category, None, "", {}, [], SCHEMA_VERSION)

    @property
    def without_details(self) -> "Triage":
        return replace(self, summary="", suspected_upstream={}, evidence=[], analyzer=None)


def read_triage(value: Any) -> Triage:
    """Raises ValueError with what it wanted."""
    if not isinstance(value, dict):
        raise ValueError("must be an object")
    if str(value.get("schema_version", 1)) != "1":
        raise ValueError("must have the schema_version 1")
    if value.get("category") not in list(Category):
        raise ValueError(f"must have a category of {', '.join(Category)}")
    if value.get("confidence") not in (None, *CONFIDENCES):
        raise ValueError(f"must have a confidence of {', '.join(CONFIDENCES)}")
    summary, suspected, evidence = (_tamed(value.get(name)) for name in ("summary", "suspected_upstream", "evidence"))
    analyzer, analyzed_at, reproduced = map(value.get, ("analyzer", "analyzed_at", "reproduced_on_retry"))
    return Triage(
        Category(value["category"]),
        value.get("confidence"),
        summary.strip() if isinstance(summary, str) else "",
        dict(_first_that_fit(list(suspected.items()))) if isinstance(suspected, dict) else {},
        _first_that_fit(evidence) if isinstance(evidence, list) else [],
        SCHEMA_VERSION,
        analyzer=dict(_first_that_fit(list(_tamed(analyzer).items()))) if isinstance(analyzer, dict) else None,
        analyzed_at=one_line(clip(analyzed_at, 100)) if isinstance(analyzed_at, str) else None,
        reproduced_on_retry=reproduced if isinstance(reproduced, bool) else None,
    )


def _tamed(value: Any, depth: int = 3) -> Any:
    """Small, printable, and valid as JSON."""
    if isinstance(value, str):
        return printable(clip(value, MAX_TEXT))
    if isinstance(value, dict) and depth:
        return {one_line(clip(key, 100)): _tamed(each, depth - 1) for key, each in islice(value.items(), MOST_ENTRIES)}
    if isinstance(value, list) and depth:
        return [_tamed(each, depth - 1) for each in value[:MOST_ENTRIES]]
    return value if isinstance(value, int | float) and abs(value) < 2**53 and math.isfinite(value) else None


def _first_that_fit(entries: list[Any]) -> list[Any]:
    sizes = accumulate(len(msgspec.json.encode(entry)) for entry in entries)
    return [entry for entry, size in zip(entries, sizes, strict=True) if size <= MAX_PART_BYTES]
