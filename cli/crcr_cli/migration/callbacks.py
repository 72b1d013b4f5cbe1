"""Where callbacks will go after the switch: the defaults in PyTorch's action, and backends that do not follow them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qs

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from crcr.config import yaml_tree
from crcr.config.local_file import LocalFile
from crcr.core.errors import ConfigError, Unavailable
from crcr.core.repo_names import REPO_PATTERN
from crcr.core.text import clip, one_line
from crcr.diagnostics.checkups import Checkup, Condition
from crcr.providers.pipelines import Pipelines
from crcr_cli.migration.files import Files

ACTION = "cross-repo-ci-relay-callback"
WRAPPER = "report_callback_buildkite.sh"
# The branch of the action that the switch is merged into.
BRANCH = "main"

_USES = re.compile(rf"({REPO_PATTERN})/((?:\S+/)?{ACTION})/?@(\S+)")
_WRAPPERS_DEFAULT = re.compile(r"""^[^#\n]*\$\{CALLBACK_URL:?[-=]["']?([^}"']+)""", re.MULTILINE)
_CLAIMS = re.compile(r"""^[^#\n]*--claim[ =]+["']?([\w,:]+)""", re.MULTILINE)


@dataclass(frozen=True)
class Callbacks:
    relay_urls: tuple[str, ...]
    files: Files

    @property
    def address(self) -> str:
        return f"{self.relay_urls[0]}/github/callback?results=objects"

    def of_action(self, folder: Path) -> Checkup:
        link, file = "action", folder / "action.yml"
        fix = f"Make {self.address} the default of its input callback-url"
        try:
            default = _default_in(LocalFile(file).read())
        except (ConfigError, Unavailable) as error:
            return Checkup(link, Condition.BROKEN, f"{file}: {error}", f"Give --action the folder {ACTION}")
        if default is None or not self._is_ours(default):
            return Checkup(link, Condition.BROKEN, f"{file} reports to {_shown(default)}", fix)
        if parse_qs(default.rstrip("/").partition("?")[2]).get("results") != ["objects"]:
            found = f"{file} lacks ?results=objects, so its step would fail after each late report"
            return Checkup(link, Condition.BROKEN, found, fix)
        return Checkup(link, Condition.OK, f"{file} reports to this relay")

    def of_wrapper(self, folder: Path, pipelines: Pipelines) -> Checkup:
        link, file = "buildkite", folder / WRAPPER
        if not file.exists():
            state = Condition.WARNING if any(pipelines.by_provider.values()) else Condition.SKIPPED
            return Checkup(link, state, f"there is no {file}", f"Have each pipeline report to {self.address}")
        script = LocalFile(file).read().decode(errors="replace")
        defaults = _WRAPPERS_DEFAULT.findall(script) or [None]
        if wrong := [each for each in defaults if each is None or not self._is_ours(each)]:
            fix = f"Make {self.address} the default of CALLBACK_URL"
            return Checkup(link, Condition.BROKEN, f"{file} reports to {_shown(wrong[0])}", fix)
        if not {"organization_id", "pipeline_id"} <= set(",".join(_CLAIMS.findall(script)).split(",")):
            fix = "Add --claim organization_id,pipeline_id to its `buildkite-agent oidc request-token`"
            return Checkup(link, Condition.BROKEN, f"the token of {file} would not say which pipeline it is for", fix)
        return Checkup(link, Condition.OK, f"{file} reports to this relay")

    def of_repo(self, repo: str) -> list[Checkup]:
        """One for each workflow that would not follow the switch, or else one that says how it stands."""
        link, steps, strays = "address", 0, []
        try:
            for path in self.files.workflows(repo) or ():
                content = self.files.content(repo, path) or b""
                try:
                    found = list(_steps_in(_tree(content))) if ACTION.encode() in content else []
                except ConfigError as error:
                    found = []
                    strays.append(Checkup(link, Condition.WARNING, f"{_shown(path)} cannot be read: {error}"))
                steps += len(found)
                strays += filter(None, (self._of_step(_shown(path), *step) for step in dict.fromkeys(found)))
        except (ConfigError, Unavailable) as error:
            return [Checkup(link, Condition.BROKEN, f"its workflows could not be read: {error}", "Ask again")]
        if strays or steps:
            return strays or [Checkup(link, Condition.OK, "its workflows follow the switch")]
        fix = f"If it reports in another way, have it use {self.address}"
        return [Checkup(link, Condition.WARNING, "no workflow that the App can see uses PyTorch's action", fix)]

    def _of_step(self, path: str, uses: str, own_url: str | None) -> Checkup | None:
        link, fix = "address", f"Have it set callback-url to {self.address}"
        if own_url and "${{" in own_url:
            return Checkup(link, Condition.WARNING, f"{path} takes its address from {_shown(own_url)}", fix)
        if own_url:
            found = f"{path} reports to {_shown(own_url)}"
            return None if self._is_ours(own_url) else Checkup(link, Condition.BROKEN, found, fix)
        if (source := _USES.fullmatch(uses)) is None:
            return Checkup(link, Condition.WARNING, f"{path} uses a copy of the action, {_shown(uses)}", fix)
        repo, folder, ref = source.groups()
        if ref == BRANCH:
            return None
        pinned = self.files.content(repo, f"{folder}/action.yml", ref)
        if pinned and self._is_ours(_default_in(pinned) or ""):
            return None
        found = f"{path} pins the action at {_shown(ref)}, which does not report to this relay"
        return Checkup(link, Condition.BROKEN, found, fix)

    def _is_ours(self, url: str) -> bool:
        return url.partition("?")[0].rstrip("/") in (f"{relay}/github/callback" for relay in self.relay_urls)


def _tree(content: bytes) -> Node | None:
    return yaml_tree.compose(yaml_tree.decode(content))


def _default_in(action: bytes) -> str | None:
    return _text_at(_tree(action), "inputs", "callback-url", "default")


def _steps_in(node: Node | None) -> Iterator[tuple[str, str | None]]:
    """Each use of the action, with the address that it is given."""
    if ACTION in (uses := _text_at(node, "uses") or ""):
        yield uses, _text_at(node, "with", "callback-url")
    elif isinstance(node, MappingNode | SequenceNode):
        for child in node.value:
            yield from _steps_in(child[1] if isinstance(node, MappingNode) else child)


def _text_at(node: Node | None, *keys: str) -> str | None:
    for key in keys:
        pairs = node.value if isinstance(node, MappingNode) else ()
        node = next((value for name, value in pairs if name.value == key), None)
    return str(node.value).strip() if isinstance(node, ScalarNode) and not yaml_tree.is_empty(node) else None


def _shown(text: str | None) -> str:
    return one_line(clip(text, 200)) if text else "no default address"
