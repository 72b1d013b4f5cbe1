"""Reads a triage verdict. The relay judges its fields; this drops only what would make it refuse the whole report."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

MAX_BYTES = 64 * 1024
MAX_DEPTH = 20
MAX_NUMBER = 2**63


def read_verdict(path: Path) -> dict[str, Any]:
    """Raises ValueError with the cause."""
    try:
        if not path.is_file():
            raise ValueError("there is no such file")
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is over {MAX_BYTES // 1024} KB")
        verdict = json.loads(path.read_bytes())
    except (OSError, RecursionError) as error:
        raise ValueError(str(error)) from None
    if not isinstance(verdict, dict):
        raise ValueError("it must be a JSON object")
    _check(verdict, MAX_DEPTH)
    return verdict


def _check(value: object, depth_left: int) -> None:
    if depth_left < 0:
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
    if isinstance(value, (dict, list)):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _check(item, depth_left - 1)
    elif isinstance(value, str):
        value.encode()  # half a surrogate pair raises
    elif isinstance(value, (int, float)) and not abs(value) < MAX_NUMBER:
        raise ValueError("it holds a number that is out of range")
