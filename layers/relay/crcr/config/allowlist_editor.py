"""Moves one repo to another level in the text of `allowlist.yml`, and leaves every other line alone."""

import codecs
import json
import re
from collections.abc import Iterator

import yaml
from msgspec.structs import replace

from crcr.config import yaml_spans
from crcr.config.allowlist import DEFAULT_SUBSCRIPTIONS, Allowlist, Backend
from crcr.config.allowlist_reader import BARE_AT, read_allowlist
from crcr.config.yaml_spans import Span
from crcr.core.errors import ConfigError
from crcr.core.level import Level
from crcr.core.repo_names import repo_key

_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_COMMENT = re.compile(r"(?<!\S)#[^\r\n]*")


def move_repo(content: bytes, repo: str, level: Level, device: str | None) -> bytes:
    """Raises ConfigError unless the result, read again, differs in just that."""
    before = read_allowlist(content)
    moved = replace(before.require(repo), level=level, device=device if level is Level.L3 else None)
    mark = next((mark for mark in _MARKS if content.startswith(mark)), b"")
    encoding = _MARKS.get(mark) or json.detect_encoding(content)
    try:
        document = _Document(content.removeprefix(mark).decode(encoding, "surrogateescape"))
        moved = document.add(moved, document.remove(moved.repo))
        edited = mark + document.text.encode(encoding, "surrogateescape")
        if _entries(read_allowlist(edited)) == _entries(before) | {moved.repo: moved}:
            return edited
    except (ConfigError, UnicodeError, yaml.YAMLError) as error:
        raise _too_hard(moved) from error
    raise _too_hard(moved)


class _Document:
    def __init__(self, text: str) -> None:
        self._newline = next(iter(re.findall(r"\r\n?|\n", text)), "\n")
        self._lacks_last_newline = not text.endswith(("\r", "\n"))
        self._text = text + self._newline * self._lacks_last_newline

    @property
    def text(self) -> str:
        return self._text.removesuffix(self._newline) if self._lacks_last_newline else self._text

    def remove(self, repo: str) -> list[str]:
        """Returns the comments that stood on its lines: first the one beside its name, which may be empty."""
        self._write_out_aliases(repo)
        path = self._find(repo)
        container, parts = path[-1]
        name_line = self._line_start(parts[0].start), self._line_end(parts[0].start)
        if len(path) == 3 and (len(container.children) == len(parts) or parts[0] is path[1][1][1]):
            # Its device goes with its last repo, since PyTorch's other tools may not take an empty one.
            container, parts = path[1]
        if not container.is_flow:
            start = self._line_start(self._dash_before(parts[0]) if container.kind == "list" else parts[0].start)
            end = self._line_end(parts[-1].end)
            beside = _COMMENT.findall(self._text[slice(*name_line)]) or [""]
            others = _COMMENT.findall(self._text[start : name_line[0]] + self._text[name_line[1] : end])
            self._splice(start, end, "")
            return beside + others
        start, end = parts[0].start, parts[-1].end
        comments = ["", *_COMMENT.findall(self._text[start:end])]
        if comma := re.compile(r"[ \t]*,[ \t]*").match(self._text, end):
            end = comma.end()
        elif comma := re.search(r",[ \t]*\Z", self._text[:start]):
            start = comma.start()
        self._splice(start, end, "")
        if not self._text[self._line_start(start) : self._line_end(start)].strip():
            self._splice(self._line_start(start), self._line_end(start), "")
        return comments

    def add(self, backend: Backend, comments: list[str]) -> Backend:
        """Returns the entry as it will be read: in a plain list at L3, its device is its name."""
        key, container, keys = None, self._root(), [str(backend.level), *filter(None, [backend.device])]
        is_in_flow = False
        while keys and (pair := next((pair for pair in container.pairs if _is_key(pair[0], keys[0], key)), None)):
            is_in_flow, (key, container), keys = container.is_flow, pair, keys[1:]
        is_item = backend.device is None or (container.kind == "list" and not container.is_empty)
        if is_item and backend.device and keys:
            backend, keys = replace(backend, device=backend.repo.partition("/")[2]), []
        entry = _Entry(backend, keys, is_item)
        if container.is_empty and key and is_in_flow:
            self._splice(container.start, container.end, " " * (container.start == container.end) + entry.in_brackets())
        elif container.is_empty and key:
            self._insert_lines(container.end, self._column(key.start) + 2, entry.lines(comments))
            self._splice(len(self._text[: container.start].rstrip(" \t")), container.end, "")
        elif container.is_flow:
            self._add_to_flow(container, entry.in_flow())
        elif container.children:
            first = container.children[0]
            column = self._column(self._dash_before(first) if container.kind == "list" else first.start)
            self._insert_lines(container.end, column, entry.lines(comments))
        if any(comments) and ((container.is_flow and not container.is_empty) or is_in_flow):
            self._insert_lines(self._line_start(container.start) - 1, 0, list(filter(None, comments)))
        return backend

    def _add_to_flow(self, container: Span, entry: str) -> None:
        first = container.children[0].start
        if self._text[self._line_start(first) : first].strip():
            self._splice(first, first, f"{entry}, ")
        else:
            self._insert_lines(self._line_start(first) - 1, self._column(first), [f"{entry},"])

    def _write_out_aliases(self, repo: str) -> None:
        """Those that name an anchor in the entry, which is about to go."""
        path = self._find(repo)
        spans = list(self._root().walk())
        anchors = {span.anchor: span for span in spans if span.anchor}
        leaving = {span.anchor for part in path[-1][1] for span in part.walk()}
        for span in reversed(spans):
            if span.kind == "alias" and span.value in leaving:
                self._splice(span.start, span.end, span.as_flow(anchors))

    def _find(self, repo: str) -> list[tuple[Span, tuple[Span, ...]]]:
        """From the root to the entry: each container, with the item or the key and value that lead on."""
        for path in _paths(self._root(), []):
            first = path[-1][1][0]
            name = first.children[0] if first.kind == "mapping" and first.children else first
            if re.split(r"[\s:]", name.value.strip())[0].lower() == repo_key(repo):
                return path
        raise ConfigError("the entry is not written out in the file")

    def _root(self) -> Span:
        """Of a copy in which a bare @ or a stray byte is a letter, so that it is valid and no place shifts."""
        text = re.sub("[\udc80-\udcff]", "x", self._text)
        lines = (BARE_AT.sub(_at_as_letter, line) for line in text.splitlines(keepends=True))
        return yaml_spans.parse("".join(lines))

    def _dash_before(self, item: Span) -> int:
        start = self._line_start(item.start)
        while start and not self._text[start:].lstrip(" ").startswith("-"):
            start = self._line_start(start - len(self._newline))
        return self._text.index("-", start)

    def _insert_lines(self, after: int, column: int, lines: list[str]) -> None:
        at = self._line_end(after) if after >= 0 else 0
        self._splice(at, at, "".join(f"{' ' * column}{line}{self._newline}" for line in lines))

    def _splice(self, start: int, end: int, new: str) -> None:
        self._text = self._text[:start] + new + self._text[end:]

    def _line_start(self, at: int) -> int:
        return self._text.rfind(self._newline[-1], 0, at) + 1

    def _line_end(self, at: int) -> int:
        return self._text.find(self._newline[-1], at) + 1 or len(self._text)

    def _column(self, at: int) -> int:
        return at - self._line_start(at)


class _Entry:
    """A repo in the proper form, under the keys that the file still lacks."""

    def __init__(self, backend: Backend, keys: list[str], is_item: bool) -> None:
        self._keys = [_scalar(key) for key in keys]
        self._is_item = is_item
        details = f"[{', '.join(map(_scalar, backend.oncalls))}]"
        if backend.events != DEFAULT_SUBSCRIPTIONS:
            details = f"{{events: [{', '.join(backend.events)}], oncalls: {details}}}"
        self._is_bare = is_item and details == "[]"
        self._text = _scalar(backend.repo) + ("" if self._is_bare else f": {details}")

    def lines(self, comments: list[str]) -> list[str]:
        own = f"{'- ' * self._is_item}{self._text}{f'  {comments[0]}' if comments[0] else ''}"
        keys = [f"{'  ' * depth}{key}:" for depth, key in enumerate(self._keys)]
        return keys + [f"{'  ' * len(keys)}{line}" for line in (*comments[1:], own)]

    def in_flow(self) -> str:
        text = f"{{{self._text}}}" if self._is_item and not self._is_bare else self._text
        for depth, key in enumerate(reversed(self._keys)):
            text = f"{key}: [{text}]" if self._is_item and depth == 0 else f"{key}: {{{text}}}"
        return text

    def in_brackets(self) -> str:
        return f"[{self.in_flow()}]" if self._is_item and not self._keys else f"{{{self.in_flow()}}}"


def _paths(node: Span, above: list[tuple[Span, tuple[Span, ...]]]) -> Iterator[list[tuple[Span, tuple[Span, ...]]]]:
    """To each entry. Under the root are levels, and under L3, unless it is a list, devices."""
    if node.kind == "list":
        yield from ([*above, (node, (item,))] for item in node.children)
    elif node.kind == "scalar" and len(above) == 2:
        yield [*above, (above[-1][0], (node,))]
    for pair in node.pairs:
        path = [*above, (node, pair)]
        yield from [path] if len(path) == 3 else _paths(pair[1], path)


def _is_key(span: Span, name: str, parent: Span | None) -> bool:
    return (span.value if parent else span.value.upper()) == name


def _at_as_letter(match: re.Match[str]) -> str:
    return match[0] if match[1] is None else f"{match[1]}x"


def _scalar(text: str) -> str:
    """Quoted if other tools would take it for a number or a boolean."""
    return yaml.safe_dump([text], default_flow_style=True, width=1_000).strip()[1:-1]


def _entries(allowlist: Allowlist) -> dict[str, Backend]:
    return {backend.repo: backend for backend in allowlist.backends}


def _too_hard(backend: Backend) -> ConfigError:
    return ConfigError(
        f"{backend.repo} cannot be moved without rewriting other entries: move it to {backend.level} by hand"
    )
