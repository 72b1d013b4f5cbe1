"""How GitHub Actions and Buildkite name a run, sign for a job, and what GitHub then says of it."""

import uuid
from dataclasses import replace

from crcr_sandbox.buildkite import ORGANIZATION
from crcr_sandbox.upstream import Delivery
from tests.simulation.configuration import PIPELINE
from tests.simulation.facts import Run


class Actions:
    def __init__(self, sandbox, repo):
        self._repo = repo
        self.backend, self.issuer = sandbox.backend(repo.name), sandbox.issuer
        self.first_attempts = {}  # the sandbox's own, by run
        if not repo.lets_runs_be_read:
            del self.backend.repo.installation.permissions["actions"]

    def new_run(self, dispatch, workflow):
        first = self.backend.new_run(Delivery("", b"", dispatch.delivery_id), workflow.name, workflow.file)
        run = Run(str(first.id), self._repo, workflow, dispatch)
        self.first_attempts[run] = first
        return run

    def number(self, run, job):
        return len(run.attempts)

    def show(self, run):
        """Makes GitHub's API tell what the latest attempt has come to."""
        number, attempt = len(run.attempts), run.attempts[-1]
        shown = (self._attempt(run, number - 1).rerun() if number > 1 else self.first_attempts[run]).state
        shown.jobs = {str(job): conclusion for job, conclusion in attempt.results.items()}
        shown.conclusion = attempt.conclusion

    def claims(self, run, report):
        return self._attempt(run, report.number).claims(check_run_id=self._job_id(run, report))

    def body(self, run, report):
        fields = {"check_run_id": self._job_id(run, report)} | ({"final": True} if report.is_final else {})
        return self._attempt(run, report.number).report(report.job.name, report.conclusion, **fields)

    def _job_id(self, run, report):
        return str(self._attempt(run, report.number).job_id(str(report.job))) if self._repo.gives_job_ids else None

    def _attempt(self, run, number):
        return replace(self.first_attempts[run], attempt=number)


class Buildkite:
    def __init__(self, sandbox, repo):
        self._repo = repo
        self.backend, self.issuer = sandbox.backend(repo.name), sandbox.buildkite
        self._builds = 0

    def new_run(self, dispatch, workflow):
        self._builds += 1
        return Run(str(uuid.uuid4()), self._repo, workflow, dispatch, self._builds)

    def number(self, run, job):
        return sum(job in attempt.results for attempt in run.attempts)

    def show(self, run):
        """The relay cannot ask."""

    def claims(self, run, report):
        return {
            "organization_id": ORGANIZATION,
            "pipeline_id": PIPELINE,
            "organization_slug": self._repo.device,
            "pipeline_slug": run.workflow.file,
            "build_branch": "main",
            "build_number": run.build_number,
            "step_key": report.job.name,
            "job_id": str(uuid.uuid5(uuid.UUID(run.id), f"{report.job} {report.number}")),
        }

    def body(self, run, report):
        workflow = {
            "status": "completed" if report.conclusion else "in_progress",
            "conclusion": report.conclusion,
            "name": run.workflow.name,
            "run_id": run.id,
            "run_attempt": report.number,
            "job_name": report.job.name,
            "final": report.is_final,
        }
        return run.dispatch.payload | {"workflow": workflow}
