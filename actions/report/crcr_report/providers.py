"""What GitHub Actions and Buildkite each say about the running job, and how each gives it an OIDC token."""

from __future__ import annotations

import json
import os
import subprocess
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Callable
from urllib.parse import urlencode

from crcr_report import matrix, web
from crcr_report.errors import Misconfigured, Unreachable


@dataclass(frozen=True)
class Run:
    id: str
    attempt: int
    workflow: str
    job: str
    url: str
    mint: Callable[[float], str]  # takes the seconds that it may use
    dispatch: dict[str, Any] = field(default_factory=dict)  # the client_payload that started it


def current_run(audience: str, job_name: str) -> Run:
    """An empty `job_name` stands for this job's own."""
    if os.environ.get("GITHUB_ACTIONS") == "true":
        return _github_run(audience, job_name)
    if os.environ.get("BUILDKITE") == "true":
        return _buildkite_run(audience, job_name)
    raise Misconfigured("this is not a job of GitHub Actions or Buildkite, so it has no identity to report with")


def required(variable: str) -> str:
    if not (value := os.environ.get(variable)):
        raise Misconfigured(f"{variable} is not set, though the runner should set it")
    return value


def _count(variable: str, default: int) -> int:
    try:
        return int(os.environ.get(variable) or default)
    except ValueError:
        raise Misconfigured(f"{variable} must be a whole number") from None


def _github_run(audience: str, job_name: str) -> Run:
    run_id, attempt = required("GITHUB_RUN_ID"), _count("GITHUB_RUN_ATTEMPT", 1)
    return Run(
        id=run_id,
        attempt=attempt,
        workflow=required("GITHUB_WORKFLOW"),
        job=job_name or required("GITHUB_JOB"),
        url=f"{required('GITHUB_SERVER_URL')}/{required('GITHUB_REPOSITORY')}/actions/runs/{run_id}/attempts/{attempt}",
        mint=partial(_github_token, audience),
        dispatch=_github_dispatch(),
    )


def _github_dispatch() -> dict[str, Any]:
    try:
        event = json.loads(Path(required("GITHUB_EVENT_PATH")).read_bytes())
    except (OSError, ValueError) as error:
        raise Misconfigured(f"the run's event cannot be read: {error}") from None
    dispatch = event.get("client_payload") if isinstance(event, dict) else None
    return dispatch if isinstance(dispatch, dict) else {}


def _github_token(audience: str, seconds: float) -> str:
    if not (url := os.environ.get("ACTIONS_ID_TOKEN_REQUEST_URL")):
        raise Misconfigured("this job cannot get an OIDC token: give it `permissions: id-token: write`")
    url += ("&" if "?" in url else "?") + urlencode({"audience": audience})
    answer = web.call("GitHub's token service", url, required("ACTIONS_ID_TOKEN_REQUEST_TOKEN"), seconds)
    if not isinstance(token := answer.fields.get("value"), str):
        raise Unreachable("GitHub's token service gave no token")
    return token


def _buildkite_run(audience: str, job_name: str) -> Run:
    workflow = required("BUILDKITE_PIPELINE_SLUG")
    return Run(
        id=required("BUILDKITE_BUILD_ID"),
        attempt=_count("BUILDKITE_RETRY_COUNT", 0) + 1,
        workflow=workflow,
        job=job_name or _buildkite_job(workflow),
        url=os.environ.get("BUILDKITE_BUILD_URL", ""),
        mint=partial(_buildkite_token, audience),
    )


def _buildkite_job(workflow: str) -> str:
    key = os.environ.get("BUILDKITE_STEP_KEY")
    name = key or os.environ.get("BUILDKITE_LABEL") or workflow
    # A step has either parallel jobs or a matrix.
    shard = os.environ.get("BUILDKITE_PARALLEL_JOB")
    values = [shard] if shard else matrix.leg_values(has_label=not key)
    return f"{name} ({', '.join(values)})" if values else name


def _buildkite_token(audience: str, seconds: float) -> str:
    command = ["buildkite-agent", "oidc", "request-token", "--audience", audience]
    command += ["--claim", "organization_id,pipeline_id"]
    try:
        agent = subprocess.run(command, capture_output=True, errors="replace", timeout=seconds, check=False)
    except subprocess.TimeoutExpired:
        raise Unreachable(f"buildkite-agent gave no token in {seconds:.0f} s") from None
    except OSError as error:
        raise Misconfigured(f"buildkite-agent cannot be run ({error.strerror}); it must be on the PATH") from None
    if agent.returncode:
        raise Unreachable(f"buildkite-agent gave no token: {agent.stderr.strip()[-500:]}")
    return agent.stdout.strip()
