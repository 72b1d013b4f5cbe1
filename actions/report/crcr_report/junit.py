"""Reads JUnit XML. Code under test writes it, so it is streamed, and each dimension of it has a limit."""

from __future__ import annotations

import math
import re
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Iterable, Iterator
from xml.parsers import expat

MAX_SECONDS = 60
MAX_FILES = 20_000
MAX_DEPTH = 100
# The parser holds a whole tag or comment in memory, and every distinct name of an element or attribute.
MAX_TAG_BYTES = 8 * 1024 * 1024
MAX_VOCABULARY = 100_000
CHUNK_BYTES = 1024 * 1024

# The relay keeps no more than these.
MAX_FAILED_TESTS = 200
MAX_NAME = 300
MAX_MESSAGE = 1_000
MAX_TRACE = 4_000
MAX_ALL_TEXTS = 100_000

_CUT = "\n[...]\n"
_NOT_LAUNCHED = ("Unable to find executable", "Required Files Missing", "Fixture dependency failed", "Failed to ")
_COLOUR = re.compile(r"(?:#x1B|\[NON-XML-CHAR-0x1B\])\[[0-9;]*m")


@dataclass
class Results:
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    failed_tests: list[dict[str, Any]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def counts(self) -> dict[str, int]:
        total = self.passed + self.failed + self.skipped
        return {"passed": self.passed, "failed": self.failed, "skipped": self.skipped, "total": total}


def read_junit(patterns: Iterable[str], seconds: float = MAX_SECONDS) -> Results:
    """What cannot be read becomes a warning. The tests before a fault in a file still count."""
    results = Results()
    deadline = time.monotonic() + seconds
    for number, path in enumerate(_files(patterns, results.warnings)):
        if number == MAX_FILES or time.monotonic() >= deadline:
            results.warnings.append(f"reading stopped at {path}: the limit is {MAX_FILES:,} files, in {seconds:g} s")
            break
        try:
            with path.open("rb") as file:
                _Reader(results).read(file, deadline)
        except (OSError, ValueError, LookupError, expat.ExpatError) as error:
            results.warnings.append(f"{path} could not be read in full, so tests may be missing: {error}")
    return results


def _files(patterns: Iterable[str], warnings: list[str]) -> Iterator[Path]:
    seen = set()
    for pattern in patterns:
        try:
            # Not a pipe or a device, which might never end.
            found = sorted((path, path.resolve()) for path in _matches(Path(pattern)) if path.is_file())
        except (OSError, ValueError) as error:
            warnings.append(f"{pattern} cannot be searched: {error}")
            continue
        if not found:
            warnings.append(f"no JUnit file matches {pattern}")
        for path, target in found:
            if target not in seen:
                seen.add(target)
                yield path


def _matches(pattern: Path) -> Iterable[Path]:
    if pattern.is_dir():
        return pattern.rglob("*.xml")
    if pattern.exists():
        return [pattern]
    # Unlike the glob module, pathlib does not chase a loop of links.
    return Path(pattern.anchor).glob(str(pattern.relative_to(pattern.anchor)))


class _Excerpt:
    """The start and the end of a text of any length. Some languages put the cause first, and some last."""

    def __init__(self) -> None:
        self._text = ""

    def add(self, more: str) -> None:
        self._text += more
        if len(self._text) > MAX_TRACE:
            half = (MAX_TRACE - len(_CUT)) // 2
            self._text = self._text[:half] + _CUT + self._text[-half:]

    def __str__(self) -> str:
        return _COLOUR.sub("", self._text).strip()


class _Case:
    def __init__(self, attributes: dict[str, str], suite: str, depth: int) -> None:
        self.depth = depth
        self._attributes = attributes
        self._suite = suite
        self._status = attributes.get("status", "").lower()
        self.failed = self._status in ("fail", "failed")
        self.skipped = self._status in ("notrun", "disabled", "skipped")
        self._message = ""
        self._trace = _Excerpt()
        self._output = _Excerpt()

    def enter(self, tag: str, attributes: dict[str, str]) -> _Excerpt | None:
        """Takes note of a child element, and returns where its text belongs."""
        message = attributes.get("message", "")[:MAX_MESSAGE]
        # CTest writes a test that it could not launch as skipped, yet fails the run for it.
        not_launched = tag == "skipped" and self._status == "notrun" and message.startswith(_NOT_LAUNCHED)
        if tag in ("failure", "error") or not_launched:
            self.failed = True
            self._message = self._message or _COLOUR.sub("", message).strip()
            self._trace.add("\n")
            return self._trace
        self.skipped = self.skipped or tag == "skipped"
        return self._output if tag in ("system-out", "system-err") else None

    def names(self) -> dict[str, Any]:
        name = self._attributes.get("name", "").strip() or self._suite or "(no name)"
        classname = self._attributes.get("classname", "").strip()
        return {
            "name": name[:MAX_NAME],
            "classname": "" if classname == name else classname[:MAX_NAME],
            "duration": _seconds(self._attributes.get("time", "")),
        }

    def texts(self) -> dict[str, str]:
        # CTest gives a failure no text but the test's output.
        return {"message": self._message, "stacktrace": str(self._trace) or str(self._output)}


class _Reader:
    """Of one file. It raises ValueError at a limit."""

    def __init__(self, results: Results) -> None:
        self._results = results
        self._depth = 0
        self._names: set[str] = set()
        self._vocabulary = 0
        self._suite = ""
        self._case: _Case | None = None
        self._excerpt: _Excerpt | None = None
        self._is_junit = False

    def read(self, file: BinaryIO, deadline: float) -> None:
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartDoctypeDeclHandler = self._doctype
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._text
        fed = 0
        while chunk := file.read(CHUNK_BYTES):
            parser.Parse(chunk, False)
            fed += len(chunk)
            if fed - parser.CurrentByteIndex > MAX_TAG_BYTES:
                raise ValueError(f"a tag or comment is over {MAX_TAG_BYTES // 2**20} MB")
            if time.monotonic() >= deadline:
                raise ValueError("the time for reading ran out")
        parser.Parse(b"", True)
        if not self._is_junit:
            raise ValueError("it has no testsuite or testcase, so it is not JUnit XML")

    def _doctype(self, _name: str, _system_id: str | None, _public_id: str | None, has_declarations: int) -> None:
        if has_declarations:
            raise ValueError("its DOCTYPE has declarations, which could expand without limit")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        self._check_limits([tag, *attributes])
        tag = tag.rpartition(":")[2]
        if self._case is not None:
            if self._depth == self._case.depth + 1:
                self._excerpt = self._case.enter(tag, attributes)
        elif tag == "testcase":
            self._is_junit = True
            self._case = _Case(attributes, self._suite, self._depth)
        elif tag in ("testsuite", "testsuites"):
            self._is_junit = True
            self._suite = attributes.get("name", "").strip()[:MAX_NAME]

    def _check_limits(self, names: list[str]) -> None:
        if self._depth > MAX_DEPTH:
            raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
        if not self._names.issuperset(names):
            self._vocabulary += sum(len(name) for name in names if name not in self._names)
            if self._vocabulary > MAX_VOCABULARY:
                raise ValueError("it has too many kinds of element or attribute")
            self._names.update(names)

    def _text(self, text: str) -> None:
        if self._excerpt is not None:
            self._excerpt.add(text)

    def _end(self, _tag: str) -> None:
        if self._case is not None and self._depth <= self._case.depth + 1:
            self._excerpt = None
            if self._depth == self._case.depth:
                self._count(self._case)
                self._case = None
        self._depth -= 1

    def _count(self, case: _Case) -> None:
        results = self._results
        if case.failed:
            results.failed += 1
            if len(results.failed_tests) < MAX_FAILED_TESTS:
                used = sum(len(test.get("message", "") + test.get("stacktrace", "")) for test in results.failed_tests)
                results.failed_tests.append({**case.names(), **(case.texts() if used < MAX_ALL_TEXTS else {})})
        elif case.skipped:
            results.skipped += 1
        else:
            results.passed += 1


def _seconds(text: str) -> float | None:
    try:
        seconds = float(text)
    except ValueError:
        return None
    return seconds if math.isfinite(seconds) and seconds >= 0 else None
