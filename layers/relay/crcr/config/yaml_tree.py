"""YAML as a tree of nodes, which keeps each name as typed and knows its line."""

import json

import yaml
from yaml import MappingNode, Node, ScalarNode

from crcr.core import limits
from crcr.core.errors import ConfigError
from crcr.core.text import quoted

MAX_DEPTH = 20
MAX_EXPANDED_SIZE = 4 * limits.CONFIG_BYTES

_TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def decode(data: bytes) -> str:
    if len(data) > limits.CONFIG_BYTES:
        raise ConfigError(f"the file is larger than the limit of 1 MB ({limits.CONFIG_BYTES:,} bytes)")
    # A stray byte in a comment is harmless; in a name it fails that name's own check.
    return data.decode(json.detect_encoding(data), errors="replace")


def compose(text: str) -> Node | None:
    try:
        _check_bounds(text)
        root: Node | None = yaml.compose(text, _Loader)
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(text, error) from error
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, text.find(chr(error.character))) + 1
        raise ConfigError(f"YAML does not allow the character U+{error.character:04X}", line) from error
    return root


def line_of(node: Node) -> int:
    return int(node.start_mark.line) + 1


def is_empty(node: Node) -> bool:
    return isinstance(node, ScalarNode) and (node.tag.endswith(":null") or not node.value.strip())


def text_of(node: Node, expected: str) -> str:
    if not isinstance(node, ScalarNode):
        raise unexpected(node, expected)
    return str(node.value).strip()


def unexpected(node: Node, expected: str) -> ConfigError:
    if isinstance(node, ScalarNode):
        found = quoted(node.value) if node.value else "nothing"
    else:
        found = "a mapping" if isinstance(node, MappingNode) else "a list"
    return ConfigError(f"expected {expected}, found {found}", line_of(node))


def pairs_of(node: Node, expected: str) -> list[tuple[ScalarNode, Node]]:
    """A mapping's keys and values, with `<<` merged. A repeated key is an error, not an overwrite."""
    if not isinstance(node, MappingNode):
        raise unexpected(node, expected)
    own: dict[str, tuple[ScalarNode, Node]] = {}
    merged: dict[str, tuple[ScalarNode, Node]] = {}
    for key, value in node.value:
        name = text_of(key, "a name")
        if key.tag.endswith(":merge"):
            for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                for pair in pairs_of(source, "a mapping to merge"):
                    merged.setdefault(pair[0].value, pair)
        elif name in own:
            raise ConfigError(f"{quoted(name)} is already on line {line_of(own[name][0])}", line_of(key))
        else:
            own[name] = key, value
    return list((merged | own).values())


def _check_bounds(text: str) -> None:
    """Measures the document as if its aliases were written out, without doing so."""
    anchored: dict[str, tuple[int, int]] = {}
    opened: list[tuple[str | None, int]] = []
    deepest = [0]
    size = 0
    for event in yaml.parse(text, _Loader):
        line = event.start_mark.line + 1 if event.start_mark else None
        depth = len(opened)
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            deepest.append(depth + 1)
            size += 8
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, size_before = opened.pop()
            depth = deepest.pop()
            if anchor:
                anchored[anchor] = size - size_before, depth - len(opened)
        elif isinstance(event, yaml.ScalarEvent):
            size += 8 + len(event.value)
            if event.anchor:
                anchored[event.anchor] = 8 + len(event.value), 0
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchored:
                raise ConfigError(f"the alias {quoted(event.anchor)} names no finished anchor above it", line)
            size += anchored[event.anchor][0]
            depth += anchored[event.anchor][1]
        deepest[-1] = max(deepest[-1], depth)
        if depth > MAX_DEPTH:
            raise ConfigError(_TOO_DEEP, line)
        if size > MAX_EXPANDED_SIZE:
            raise ConfigError("with its aliases written out, the file is larger than the limit of 4 MB", line)


def _syntax_error(text: str, error: yaml.MarkedYAMLError) -> ConfigError:
    lines = text.splitlines()
    at = min(error.problem_mark.line, len(lines) - 1) if error.problem_mark else 0
    cause = f"not valid YAML: {error.problem}"
    if "nesting depth" in cause:
        # libyaml reads ahead, and so meets its own limit first.
        cause = _TOO_DEEP
    elif lines[at].startswith("```"):
        cause = "not valid YAML: take out the ``` lines that Markdown puts around code"
    elif "\t" in lines[at][: len(lines[at]) - len(lines[at].lstrip())]:
        cause = "not valid YAML: indent with spaces, not tabs"
    elif spaced := [index for index, line in enumerate(lines[: at + 1]) if "\u00a0" in line.partition("#")[0]]:
        at, cause = spaced[0], "not valid YAML: it has a no-break space, as text copied from a page often does"
    elif error.context and error.context_mark and error.context_mark.line != at:
        cause += f" ({error.context} that starts on line {error.context_mark.line + 1})"
    return ConfigError(cause, at + 1)
