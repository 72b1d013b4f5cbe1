"""Reads `allowlist.yml`, in its proper forms and as people type it."""

import re
from collections.abc import Iterator

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from crcr.config import yaml_tree
from crcr.config.allowlist import (
    DEFAULT_SUBSCRIPTIONS,
    DEVICE_PATTERN,
    SUBSCRIPTION_OF_EVENT,
    Allowlist,
    Backend,
    Subscription,
)
from crcr.config.yaml_tree import is_empty, line_of, pairs_of, text_of, unexpected
from crcr.core import limits
from crcr.core.errors import ConfigError
from crcr.core.level import FORMAL_LEVELS, Level
from crcr.core.repo_names import REPO_PATTERN, repo_key
from crcr.core.text import quoted

MAX_ONCALLS = 50

_ONCALL = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}(/[A-Za-z0-9_.-]{1,100})?")
_REPO_THEN_ONCALLS = re.compile(r"([^\s:@]+)(?::\s*|\s+)(@.*)", re.DOTALL)
# Quoted text and comments are matched only to be skipped; the group is what stands before a bare @.
BARE_AT = re.compile(r""""[^"]*"|'[^']*'|(?<!\S)#.*|(^[ ]*(?:-[ ]+)?|:[ \t]+|[\[,][ \t]*)@""")


def read_allowlist(data: bytes) -> Allowlist:
    """Raises ConfigError, with the line and the cause."""
    return _Reader().read(yaml_tree.decode(data))


class _Reader:
    def __init__(self) -> None:
        self._warnings: list[tuple[int, str]] = []
        self._lines_of_repos: dict[str, int] = {}

    def read(self, text: str) -> Allowlist:
        root = self._compose(text)
        backends = () if root is None or is_empty(root) else tuple(self._levels(root))
        return Allowlist(backends, tuple(f"line {line}: {text}" for line, text in sorted(self._warnings)))

    def _warn(self, line: int, read_as: str, advice: str) -> None:
        self._warnings.append((line, f"{read_as}, but PyTorch's other tools will not read it so; {advice}"))

    def _compose(self, text: str) -> Node | None:
        try:
            return yaml_tree.compose(text)
        except ConfigError:
            if "@" not in text:
                raise
        lines = text.splitlines()
        for index, line in enumerate(lines):
            lines[index] = BARE_AT.sub(lambda match: match[0] if match[1] is None else match[1], line)
            if lines[index] != line:
                self._warn(index + 1, "a bare @ is not valid YAML; read as on-calls", "leave out the @")
        return yaml_tree.compose("\n".join(lines))

    def _levels(self, root: Node) -> Iterator[Backend]:
        lines_of_levels: dict[Level, int] = {}
        for key, body in pairs_of(root, "the levels L1 to L4, each followed by a colon"):
            level = self._level(key)
            if level in lines_of_levels:
                raise ConfigError(f"{level} is already on line {lines_of_levels[level]}", line_of(key))
            lines_of_levels[level] = line_of(key)
            if level is Level.L3 and isinstance(body, MappingNode):
                yield from self._devices(body)
                continue
            if level is Level.L3 and isinstance(body, SequenceNode) and body.value:
                self._warn(
                    line_of(key),
                    "L3 is a plain list; read with each repo's name as its device",
                    "put each repo under its device",
                )
            yield from self._list(body, level)

    def _level(self, key: ScalarNode) -> Level:
        name = key.value.upper()
        if name not in FORMAL_LEVELS:
            raise ConfigError(f"unknown key {quoted(key.value)}: the levels are L1, L2, L3 and L4", line_of(key))
        if name != key.value:
            self._warn(line_of(key), f"{quoted(key.value)} is read as {name}", f"write {name}")
        return Level(name)

    def _devices(self, body: Node) -> Iterator[Backend]:
        for key, repos in pairs_of(body, "devices"):
            device = key.value
            if not re.fullmatch(DEVICE_PATTERN, device):
                raise unexpected(key, "a device such as npu, with its repos indented under it")
            if isinstance(repos, SequenceNode) and repos.value:
                self._warn(line_of(repos), "read as this device's repos", "write `owner/repo: [on-calls]`, no dash")
                yield from self._list(repos, Level.L3, device)
            elif _is_one_line(repos) and _REPO_THEN_ONCALLS.fullmatch(repos.value):
                yield self._backend(*self._name_and_details(repos), Level.L3, device)
            elif not is_empty(repos) and repos.value:
                for name, details in pairs_of(repos, "`owner/repo: [on-calls]` under the device"):
                    yield self._backend(name, details, Level.L3, device)

    def _list(self, body: Node, level: Level, device: str | None = None) -> Iterator[Backend]:
        if is_empty(body) or not body.value:
            return
        if not isinstance(body, SequenceNode):
            raise unexpected(body, f"a list under {level}, with each repo as `- owner/repo`")
        for item in body.value:
            name, details = self._name_and_details(item)
            yield self._backend(name, details, level, device)

    def _name_and_details(self, item: Node) -> tuple[Node, Node | None]:
        if isinstance(item, MappingNode) and item.value:
            if len(item.value) > 1:
                stray = item.value[1][0]
                raise ConfigError(
                    f"{quoted(text_of(stray, 'a name'))} stands beside the repo: "
                    "indent a setting further, or give another repo its own dash",
                    line_of(stray),
                )
            name, details = item.value[0]
            return name, details
        if match := _REPO_THEN_ONCALLS.fullmatch(text_of(item, "owner/repo")):
            self._warn(line_of(item), "read as a repo and its on-calls", f"write `{match[1]}: [on-calls]`")
            name, details = (ScalarNode("str", part, item.start_mark) for part in match.groups())
            return name, details
        return item, None

    def _backend(self, name: Node, details: Node | None, level: Level, device: str | None) -> Backend:
        repo = self._repo(name)
        if level is Level.L3 and device is None:
            device = repo.partition("/")[2]
        if details is None:
            return Backend(repo, level, device)
        if not isinstance(details, MappingNode):
            return Backend(repo, level, device, _oncalls(details))
        oncalls: tuple[str, ...] = ()
        events: tuple[Subscription, ...] = DEFAULT_SUBSCRIPTIONS
        for key, value in pairs_of(details, "oncalls and events"):
            if key.value == "oncalls":
                oncalls = _oncalls(value)
            elif key.value == "events":
                events = _events(value)
            else:
                raise ConfigError(f"unknown key {quoted(key.value)}: a repo has oncalls and events", line_of(key))
        return Backend(repo, level, device, oncalls, events)

    def _repo(self, node: Node) -> str:
        repo = text_of(node, "owner/repo")
        if not re.fullmatch(REPO_PATTERN, repo):
            raise unexpected(node, "a repo as owner/repo")
        if first := self._lines_of_repos.get(repo_key(repo)):
            raise ConfigError(f"{repo} is already on line {first}; a repo appears once", line_of(node))
        if len(self._lines_of_repos) == limits.ALLOWLIST_REPOS:
            raise ConfigError(f"more repos than the limit of {limits.ALLOWLIST_REPOS:,}", line_of(node))
        self._lines_of_repos[repo_key(repo)] = line_of(node)
        return repo


def _is_one_line(node: Node) -> bool:
    """YAML joins the lines of a plain text, which would make the next repo an on-call."""
    return isinstance(node, ScalarNode) and node.start_mark.line == node.end_mark.line


def _words(node: Node, expected: str) -> Iterator[tuple[str, int]]:
    """The names in `[a, b]` or `a, b`, each with its line."""
    if is_empty(node):
        return
    for item in node.value if isinstance(node, SequenceNode) else [node]:
        for word in text_of(item, expected).replace(",", " ").split():
            yield word, line_of(item)


def _oncalls(node: Node) -> tuple[str, ...]:
    names: dict[str, str] = {}
    for word, line in _words(node, "a GitHub user"):
        name = word.removeprefix("@")
        if not _ONCALL.fullmatch(name):
            raise ConfigError(f"the on-call {quoted(word)} is not a GitHub user or org/team", line)
        names.setdefault(name.lower(), name)
        if len(names) > MAX_ONCALLS:
            raise ConfigError(f"more on-calls than the limit of {MAX_ONCALLS} for a repo", line)
    return tuple(names.values())


def _events(node: Node) -> tuple[Subscription, ...]:
    choices = ", ".join(Subscription)
    events: dict[Subscription, None] = {}
    for word, line in _words(node, "an event"):
        covered_by = SUBSCRIPTION_OF_EVENT.get(word)
        if covered_by is None or covered_by != word:
            hint = f"{covered_by} covers it" if covered_by else f"choose from {choices}"
            raise ConfigError(f"unknown event {quoted(word)}: {hint}", line)
        events[covered_by] = None
    if not events:
        raise ConfigError(f"events is empty: choose from {choices}, or leave it out", line_of(node))
    return tuple(events)
