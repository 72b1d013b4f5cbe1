"""Which leg of a Buildkite matrix this job is.

No variable says so, and the legs share their step's key. But the step has `{{matrix}}` where the job has its values.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
from typing import Any, Iterator

from crcr_report import log

AGENT_SECONDS = 30

_PLACEHOLDER = re.compile(r"\{\{\s*matrix(\.[\w.-]+)?\s*\}\}")


def leg_values(*, has_label: bool) -> list[str]:
    """Empty for a job of no matrix. A name that has the label needs none of the values that are in it."""
    step = _step()
    in_label = _values(step.get("label"), os.environ.get("BUILDKITE_LABEL"))
    found = dict.fromkeys(in_label)
    for template, variable in _templates(step):
        found.update(dict.fromkeys(_values(template, os.environ.get(variable))))
    return [value for dimension, value in found if not (has_label and (dimension, value) in in_label)]


def _step() -> dict[str, Any]:
    if not os.environ.get("BUILDKITE_STEP_ID"):
        return {}
    command = ["buildkite-agent", "step", "get", "--format", "json"]
    try:
        step = json.loads(subprocess.run(command, capture_output=True, timeout=AGENT_SECONDS, check=True).stdout)
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        log.warn(f"buildkite-agent did not describe this step; if it has a matrix, give each leg a job-name: {error}")
        return {}
    return step if isinstance(step, dict) else {}


def _templates(step: dict[str, Any]) -> Iterator[tuple[object, str]]:
    """The step's other texts that take matrix values, each with the variable in which the job gets it."""
    yield step.get("command"), "BUILDKITE_COMMAND"
    if isinstance(variables := step.get("env"), dict):
        yield from ((variables[name], name) for name in sorted(variables))
    if isinstance(rules := step.get("agents"), list):
        for rule in rules:
            tag, _, template = str(rule).partition("=")
            yield template, f"BUILDKITE_AGENT_META_DATA_{tag.upper().replace('-', '_')}"


def _values(template: object, text: str | None) -> list[tuple[str | None, str]]:
    """Each dimension with its value, if the text is the template filled in."""
    if not isinstance(template, str) or text is None:
        return []
    parts = _PLACEHOLDER.split(template.strip())
    fixed, dimensions, text = parts[::2], parts[1::2], text.strip()
    if not (dimensions and text.startswith(fixed[0]) and text.endswith(fixed[-1])):
        return []
    rest, values = text[len(fixed[0]) : len(text) - len(fixed[-1])], []
    for between in fixed[1:-1]:
        value, is_there, rest = rest.partition(between) if between else ("", "yes", rest)
        if not is_there:
            return []
        values.append(value)
    return [(dimension, value) for dimension, value in zip(dimensions, [*values, rest]) if value]
