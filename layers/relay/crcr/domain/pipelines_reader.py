"""Reads `ci_providers.yml`."""

import re

from yaml import MappingNode, Node, SequenceNode

from crcr.domain import limits, yaml_tree
from crcr.domain.allowlist import REPO_PATTERN
from crcr.domain.errors import ConfigError
from crcr.domain.pipelines import Pipeline, Pipelines
from crcr.domain.text import quoted
from crcr.domain.yaml_tree import is_empty, line_of, pairs_of, text_of, unexpected

# What names a pipeline of each CI system.
KEYS = {"buildkite": "<organization_id>/<pipeline_id>"}

_KEY = re.compile(r"[A-Za-z0-9_-]{1,100}/[A-Za-z0-9_-]{1,100}")


def read_pipelines(data: bytes) -> Pipelines:
    """Raises ConfigError, with the line and the cause."""
    root = yaml_tree.compose(yaml_tree.decode(data))
    top = _fields(root, "providers", *KEYS)
    sections = [*_fields(top.pop("providers", None), *KEYS).items(), *top.items()]
    by_provider: dict[str, dict[str, Pipeline]] = {}
    for provider, section in sections:
        _add_section(by_provider.setdefault(provider, {}), section, KEYS[provider])
    return Pipelines(by_provider)


def _add_section(pipelines: dict[str, Pipeline], section: Node, form: str) -> None:
    for key, value in [] if is_empty(section) else pairs_of(section, f"lines such as {form}: owner/repo"):
        name = text_of(key, form).lower()
        if name == "repo_map":
            _add_section(pipelines, value, form)
        elif not _KEY.fullmatch(name):
            raise unexpected(key, f"repo_map or {form}")
        elif name in pipelines:
            raise ConfigError(f"the pipeline {quoted(key.value)} is there twice", line_of(key))
        elif len(pipelines) == limits.ALLOWLIST_REPOS:
            raise ConfigError(f"more pipelines than the limit of {limits.ALLOWLIST_REPOS:,}", line_of(key))
        else:
            pipelines[name] = _pipeline(value)


def _pipeline(node: Node) -> Pipeline:
    fields = _fields(node, "repo", "required_claims") if isinstance(node, MappingNode) else {"repo": node}
    if "repo" not in fields:
        raise ConfigError("the pipeline has no repo", line_of(node))
    if not re.fullmatch(REPO_PATTERN, repo := text_of(fields["repo"], "a repo as owner/repo")):
        raise unexpected(fields["repo"], "a repo as owner/repo")
    claims = fields.get("required_claims")
    pairs = [] if claims is None or is_empty(claims) else pairs_of(claims, "claims such as build_branch: [main]")
    return Pipeline(repo, {text_of(name, "a claim"): _allowed_values(values) for name, values in pairs})


def _allowed_values(node: Node) -> tuple[str, ...]:
    items = node.value if isinstance(node, SequenceNode) else [node]
    if not items or any(map(is_empty, items)):
        raise ConfigError("a required claim needs the values that it may have", line_of(node))
    return tuple(text_of(item, "a claim's value") for item in items)


def _fields(node: Node | None, *known: str) -> dict[str, Node]:
    """An unknown key is an error: a misspelt `required_claims` would let every branch report."""
    pairs = [] if node is None or is_empty(node) else pairs_of(node, f"the key {known[0]}")
    for key, _ in pairs:
        if key.value not in known:
            raise ConfigError(f"unknown key {quoted(key.value)}: expected {' or '.join(known)}", line_of(key))
    return {key.value: value for key, value in pairs}
