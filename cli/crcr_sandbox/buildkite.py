"""Buildkite pipelines that report for a backend. A job has an id of its own, and each retry a new one."""

import uuid
from dataclasses import dataclass, field, replace
from typing import Any

from crcr_sandbox.backends import Backend, send_callback
from crcr_sandbox.issuer import Issuer
from crcr_sandbox.upstream import Delivery, PullRequest
from crcr_sandbox.wire import Reply

ORGANIZATION = str(uuid.UUID(int=1))


def _new_id() -> str:
    return str(uuid.uuid4())


@dataclass
class Pipeline:
    backend: Backend
    issuer: Issuer
    id: str = str(uuid.UUID(int=2))
    builds: int = 0

    def new_build(self, cause: PullRequest | Delivery, name: str = "CI") -> "Build":
        self.builds += 1
        return Build(self, self.backend.dispatch_for(cause), name, self.builds)


@dataclass(frozen=True)
class Build:
    pipeline: Pipeline
    client_payload: dict[str, Any]
    name: str
    number: int
    id: str = field(default_factory=_new_id)

    def job(self, step_key: str | None = "test") -> "BuildJob":
        """The legs of a matrix are jobs with one step key."""
        return BuildJob(self, step_key)


@dataclass(frozen=True)
class BuildJob:
    build: Build
    step_key: str | None
    attempt: int = 1
    id: str = field(default_factory=_new_id)

    def retry(self) -> "BuildJob":
        return replace(self, attempt=self.attempt + 1, id=_new_id())

    def start(self, **fields: Any) -> Reply:
        return self._send({"status": "in_progress"} | fields)

    def finish(self, conclusion: str = "success", **fields: Any) -> Reply:
        return self._send({"status": "completed", "conclusion": conclusion} | fields)

    def _send(self, fields: dict[str, Any]) -> Reply:
        build, pipeline = self.build, self.build.pipeline
        claims = {
            "organization_id": ORGANIZATION,
            "pipeline_id": pipeline.id,
            "organization_slug": pipeline.backend.repo.owner,
            "pipeline_slug": build.name.lower(),
            "build_branch": "main",
            "build_number": build.number,
            "step_key": self.step_key,
            "job_id": self.id,
        }
        workflow = {"name": build.name, "run_id": build.id, "run_attempt": self.attempt, "job_name": self.step_key}
        body = {name: build.client_payload[name] for name in ("event_type", "delivery_id")}
        return send_callback(
            pipeline.backend.wire, body | {"workflow": workflow | fields}, pipeline.issuer.token(claims)
        )
