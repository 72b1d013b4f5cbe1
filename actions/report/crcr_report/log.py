"""The job's log and the step's outputs. The runner obeys commands in both, so nothing else writes to them."""

from __future__ import annotations

import os
from pathlib import Path

MAX_LINE = 1_000


def say(text: str) -> None:
    print(_line(text), flush=True)


def warn(text: str) -> None:
    _annotate("warning", text)


def error(text: str) -> None:
    _annotate("error", text)


def set_output(name: str, value: str | int) -> None:
    if path := os.environ.get("GITHUB_OUTPUT"):
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(f"{name}={_inert(str(value))}\n")


def _annotate(level: str, text: str) -> None:
    if os.environ.get("GITHUB_ACTIONS") == "true":
        print(f"::{level}::{_line(text).replace('%', '%25')}", flush=True)
    else:
        say(f"{level}: {text}")


def _line(text: str) -> str:
    return f"crcr: {_inert(text)}"


def _inert(text: str) -> str:
    """One line of ASCII, which any console can take. The runner obeys ##[...] anywhere in a line."""
    line = "".join(character if character.isprintable() else " " for character in text[:MAX_LINE])
    return line.replace("##[", "## [").encode("ascii", "backslashreplace").decode()
