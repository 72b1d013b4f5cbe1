"""Reads a GitHub Actions workflow, as far as `crcr doctor` needs it."""

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from crcr.config import yaml_tree
from crcr.core.errors import ConfigError
from crcr.core.text import clip, one_line
from crcr.diagnostics.inspections import WorkflowFile


def read_workflow(path: str, blob: str, content: bytes) -> WorkflowFile:
    try:
        root = yaml_tree.compose(yaml_tree.decode(content))
    except ConfigError as error:
        # Only one that was meant to listen is the relay's business.
        return WorkflowFile(path, blob, error=str(error) if b"repository_dispatch" in content else None)
    triggers = _field(root, "on")
    listens = "repository_dispatch" in _words(triggers)
    scopes = [root, *(job for _, job in _entries(_field(root, "jobs")))]
    granted = [_field(scope, "permissions") for scope in scopes]
    return WorkflowFile(
        path,
        blob,
        name=next(iter(_words(_field(root, "name"))), path),
        types=_words(_field(_field(triggers, "repository_dispatch"), "types")) if listens else None,
        can_get_token=any(
            "write-all" in _words(each) or "write" in _words(_field(each, "id-token")) for each in granted
        ),
    )


def _entries(node: Node | None) -> list[tuple[Node, Node]]:
    return list(node.value) if isinstance(node, MappingNode) else []


def _field(node: Node | None, name: str) -> Node | None:
    return next((value for key, value in _entries(node) if key.value == name), None)


def _words(node: Node | None) -> tuple[str, ...]:
    """A value, a list's values or a mapping's keys."""
    nodes: list[Node | None] = (
        node.value if isinstance(node, SequenceNode) else [key for key, _ in _entries(node)] or [node]
    )
    scalars = (each for each in nodes[:100] if isinstance(each, ScalarNode) and not yaml_tree.is_empty(each))
    return tuple(clip(one_line(each.value), 200) for each in scalars)
