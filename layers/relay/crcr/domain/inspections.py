"""What GitHub says of a repo's set-up."""

from msgspec import Struct
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from crcr.domain import yaml_tree
from crcr.domain.errors import ConfigError
from crcr.domain.text import clip, one_line


class WorkflowFile(Struct, frozen=True, omit_defaults=True):
    path: str
    blob: str
    name: str = ""
    types: tuple[str, ...] | None = None  # of `repository_dispatch`: None if it does not listen, empty for all
    can_get_token: bool = False
    error: str | None = None

    def takes(self, event_type: str) -> bool:
        return self.types is not None and (not self.types or event_type in self.types)


class Inspection(Struct, frozen=True, omit_defaults=True):
    repo: str
    at: float
    permissions: dict[str, str] | None = None  # None if the App is not installed
    is_suspended: bool = False
    no_access: str | None = None
    is_private: bool = True
    is_archived: bool = False
    default_branch: str = ""
    workflows: tuple[WorkflowFile, ...] = ()
    unread_workflows: int = 0

    def grants(self, permission: str, access: str) -> bool:
        return (self.permissions or {}).get(permission) in (access, "write")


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
