"""The files that a backend's repo gets, by their paths in it."""

import sys
from dataclasses import asdict, dataclass
from pathlib import Path

import yaml

WORKFLOW_NAME = "crcr"
WORKFLOW_PATH = Path(".github/workflows/crcr.yml")
ACTIONS_PATH = Path(".github/actions")

_HERE = Path(__file__).parent


@dataclass(frozen=True)
class Workflow:
    url: str
    upstream: str | None
    audience: str | None
    runner: list[str]
    report_runner: list[str]
    test_command: str

    @property
    def shares_runners(self) -> bool:
        """Whether a machine that runs the tests may be given a reporting job too."""
        testing, reporting = ({label.lower() for label in labels} for labels in (self.runner, self.report_runner))
        return reporting <= testing or testing <= reporting


def workflow_file(workflow: Workflow) -> dict[Path, bytes]:
    # Imported here, so that the other commands start quickly.
    from jinja2 import Environment, StrictUndefined

    # Jinja's own braces are GitHub's too.
    jinja = Environment("<%", "%>", "<<", ">>", trim_blocks=True, keep_trailing_newline=True, undefined=StrictUndefined)
    jinja.filters["yaml"] = inline_yaml
    template = jinja.from_string((_HERE / "workflow.yml.jinja").read_text(encoding="utf-8"))
    # In a shared pool both jobs queue alike, and one that waited could hold the other's only runner.
    return {
        WORKFLOW_PATH: template.render(asdict(workflow), name=WORKFLOW_NAME, waits=not workflow.shares_runners).encode()
    }


def action_files() -> dict[Path, bytes]:
    # A wheel has them in this package, and a clone at its top.
    source = _HERE / "actions" if (_HERE / "actions").is_dir() else _HERE.parents[2] / "actions"
    return {
        ACTIONS_PATH / f"crcr-{action}" / path.relative_to(source / action): path.read_bytes()
        for action in ("checkout", "report")
        for path in sorted((source / action).rglob("*"))
        if path.suffix in (".py", ".yml")
    }


def inline_yaml(value: object) -> str:
    """Quoted where YAML needs it."""
    return yaml.safe_dump([value], default_flow_style=True, width=sys.maxsize).strip()[1:-1]
