"""Reads `ci_providers.yml`."""

import re

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from crcr.config import yaml_tree
from crcr.config.yaml_tree import is_empty, line_of, pairs_of, text_of, unexpected
from crcr.core import limits
from crcr.core.errors import ConfigError
from crcr.core.repo_names import REPO_PATTERN
from crcr.core.text import quoted
from crcr.providers.callers import GITHUB
from crcr.providers.pipelines import Delegate, Pipeline, Pipelines
from crcr.providers.registry import PROVIDERS

# What names a pipeline of each CI system.
KEYS = {name: each.pipeline_key for name, each in PROVIDERS.items() if each.pipeline_key}
MOST_WARNINGS = 20

_KEY = re.compile(r"[A-Za-z0-9_-]{1,100}/[A-Za-z0-9_-]{1,100}")
_WORKFLOW_REF = re.compile(rf"{REPO_PATTERN}/\.github/workflows/[^/]{{1,255}}@(?:refs/\S{{1,500}}|[0-9a-f]{{40}})")
# PyTorch's relay allows these as notes. Whoever edits the file must not be able to choose who signs tokens.
_IGNORED = ("issuer", "jwks_uri")


def read_pipelines(data: bytes) -> Pipelines:
    """Raises ConfigError, with the line and the cause."""
    top = _fields(yaml_tree.compose(yaml_tree.decode(data)), "providers", *KEYS)
    providers = _fields(top.get("providers"), *KEYS, GITHUB)
    warnings: list[str] = []
    by_provider = {
        provider: _chosen_map(provider, providers.get(provider), top.get(provider), warnings)
        for provider in KEYS
        if provider in providers or provider in top
    }
    github = _fields(providers.get(GITHUB), "late_report_delegates", *_IGNORED)
    warnings += (_ignored(name, github[name]) for name in _IGNORED if name in github)
    delegates = _delegates(github.get("late_report_delegates"), warnings)
    return Pipelines(by_provider, delegates=delegates, warnings=tuple(warnings[:MOST_WARNINGS]))


def _chosen_map(provider: str, newer: Node | None, older: Node | None, warnings: list[str]) -> dict[str, Pipeline]:
    """The one under `providers`, even if it is empty: a pipeline that was taken out there must not come back."""
    form = KEYS[provider]
    pipelines = _add_section({}, newer, form, warnings)
    if older is None:
        return pipelines
    if all(key.value in _IGNORED for key, _ in _pairs(newer, form)):
        return _add_section({}, older, form, warnings)
    ignored = f"the top-level {provider} is ignored, since providers.{provider} is there"
    try:
        differing = [key for key, each in _add_section({}, older, form, []).items() if pipelines.get(key) != each]
    except ConfigError as error:
        warnings.append(f"{ignored}, but older relays read it: {error}")
    else:
        warnings += (f"line {line_of(older)}: {ignored}, and the two differ on {key}" for key in differing)
    return pipelines


def _add_section(
    pipelines: dict[str, Pipeline], section: Node | None, form: str, warnings: list[str]
) -> dict[str, Pipeline]:
    for key, value in _pairs(section, f"lines such as {form}: owner/repo"):
        name = text_of(key, form).lower()
        if name == "repo_map":
            _add_section(pipelines, value, form, warnings)
        elif name in _IGNORED:
            warnings.append(_ignored(name, key))
        elif not _KEY.fullmatch(name):
            raise unexpected(key, f"repo_map or {form}")
        elif name in pipelines:
            raise ConfigError(f"the pipeline {quoted(key.value)} is there twice", line_of(key))
        elif len(pipelines) == limits.ALLOWLIST_REPOS:
            raise ConfigError(f"more pipelines than the limit of {limits.ALLOWLIST_REPOS:,}", line_of(key))
        else:
            pipelines[name] = _pipeline(value)
    return pipelines


def _ignored(name: str, node: Node) -> str:
    return f"line {line_of(node)}: {name} is ignored, since only the relay's settings say whose tokens it takes"


def _pipeline(node: Node) -> Pipeline:
    fields = _fields(node, "repo", "required_claims") if isinstance(node, MappingNode) else {"repo": node}
    if "repo" not in fields:
        raise ConfigError("the pipeline has no repo", line_of(node))
    repo, claims = _repo(fields["repo"]), _pairs(fields.get("required_claims"), "claims such as build_branch: [main]")
    return Pipeline(repo, {text_of(name, "a claim"): _allowed_values(values) for name, values in claims})


def _allowed_values(node: Node) -> tuple[str, ...]:
    items = node.value if isinstance(node, SequenceNode) else [node]
    if not items or any(map(is_empty, items)):
        raise ConfigError("a required claim needs the values that it may have", line_of(node))
    return tuple(text_of(item, "a claim's value") for item in items)


def _delegates(node: Node | None, warnings: list[str]) -> tuple[Delegate, ...]:
    if node is None or is_empty(node):
        return ()
    if not isinstance(node, SequenceNode):
        raise unexpected(node, "a list of delegates, each after a dash")
    if len(node.value) > limits.ALLOWLIST_REPOS:
        raise ConfigError(f"more delegates than the limit of {limits.ALLOWLIST_REPOS:,}", line_of(node))
    by_workflow: dict[tuple[str, str | None], Delegate] = {}
    for entry in node.value:
        delegate = _delegate(entry)
        if (first := by_workflow.setdefault(delegate.workflow, delegate)) != delegate:
            warnings.append(f"line {line_of(entry)}: ignored, since that workflow reports for {first.on_behalf_of}")
    return tuple(by_workflow.values())


def _delegate(node: Node) -> Delegate:
    fields = _fields(node, *Delegate.__struct_fields__)
    if missing := [name for name in Delegate.__struct_fields__ if name not in fields]:
        raise ConfigError(f"the delegate has no {missing[0]}", line_of(node))
    form = "a workflow with its full ref, as owner/repo/.github/workflows/triage.yml@refs/heads/main"
    if not _WORKFLOW_REF.fullmatch(workflow := text_of(fields["job_workflow_ref"], form)):
        raise unexpected(fields["job_workflow_ref"], form)
    return Delegate(_repo(fields["repository"]), workflow, _repo(fields["on_behalf_of"]))


def _repo(node: Node) -> str:
    if not re.fullmatch(REPO_PATTERN, repo := text_of(node, "a repo as owner/repo")):
        raise unexpected(node, "a repo as owner/repo")
    return repo


def _fields(node: Node | None, *known: str) -> dict[str, Node]:
    """An unknown key is an error: a misspelt `required_claims` would let every branch report."""
    pairs = _pairs(node, f"the key {known[0]}")
    for key, _ in pairs:
        if key.value not in known:
            expected = " or ".join(name for name in known if name not in _IGNORED)
            raise ConfigError(f"unknown key {quoted(key.value)}: expected {expected}", line_of(key))
    return {key.value: value for key, value in pairs}


def _pairs(node: Node | None, expected: str) -> list[tuple[ScalarNode, Node]]:
    return [] if node is None or is_empty(node) else pairs_of(node, expected)
