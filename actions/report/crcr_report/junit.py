"""Reads JUnit XML. Code under test writes it, so it is streamed, and each dimension of it has a limit."""

from __future__ import annotations

import time
from pathlib import Path
from typing import BinaryIO, Iterable, Iterator
from xml.parsers import expat

from crcr_report.cases import Case, Excerpt
from crcr_report.suites import Suite
from crcr_report.tally import Results, Tally
from crcr_report.xml_text import utf8_chunks

MAX_SECONDS = 60
MAX_FILES = 20_000
MAX_DEPTH = 100
# The parser holds a whole tag or comment in memory, and every distinct name of an element or attribute.
MAX_TAG_BYTES = 8 * 1024 * 1024
MAX_VOCABULARY = 100_000


def read_junit(patterns: Iterable[str], seconds: float = MAX_SECONDS) -> Results:
    """What cannot be read becomes a warning. The tests before a fault in a file still count."""
    tally = Tally()
    warnings: list[str] = []
    deadline = time.monotonic() + seconds
    for number, path in enumerate(_files(patterns, warnings)):
        if number == MAX_FILES or time.monotonic() >= deadline:
            warnings.append(f"reading stopped at {path}: the limit is {MAX_FILES:,} files, in {seconds:g} s")
            break
        try:
            with path.open("rb") as file:
                _Reader(tally).read(file, deadline)
        except (OSError, ValueError, LookupError, expat.ExpatError) as error:
            warnings.append(f"{path} could not be read in full, so tests may be missing: {error}")
    return tally.results(warnings)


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


class _Reader:
    """Of one file. It raises ValueError at a limit."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._depth = 0
        self._names: set[str] = set()
        self._vocabulary = 0
        self._suites = [Suite({}, None, 0)]
        self._case: Case | None = None
        self._excerpt: Excerpt | None = None
        self._has_cases = False
        self._totals = Results()  # as the innermost suites state them

    def read(self, file: BinaryIO, deadline: float) -> None:
        parser = expat.ParserCreate("utf-8")
        parser.buffer_text = True
        parser.StartDoctypeDeclHandler = self._doctype
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._text
        fed = 0
        for chunk in utf8_chunks(file):
            parser.Parse(chunk, False)
            fed += len(chunk)
            if fed - parser.CurrentByteIndex > MAX_TAG_BYTES:
                raise ValueError(f"a tag or comment is over {MAX_TAG_BYTES // 2**20} MB")
            if time.monotonic() >= deadline:
                raise ValueError("the time for reading ran out")
        parser.Parse(b"", True)
        if not self._has_cases:
            if not self._suites[0].has_suites:
                raise ValueError("it has no testsuite or testcase, so it is not JUnit XML")
            self._tally.add_totals(self._totals)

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
            self._has_cases = True
            self._case = Case(attributes, self._suites[-1], self._depth)
        elif tag in ("testsuite", "testsuites"):
            self._suites[-1].has_suites = True
            self._suites.append(Suite(attributes, self._suites[-1], self._depth))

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
                self._tally.add(self._case)
                self._case = None
        elif self._depth == self._suites[-1].depth and not (suite := self._suites.pop()).has_suites:
            self._totals.add(suite.passed, suite.failed, suite.skipped)
        self._depth -= 1
