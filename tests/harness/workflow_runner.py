"""Executes a backend's workflow file against the sandbox, as GitHub Actions would.

with Runner(sandbox, "acme/npu", tmp_path) as runner:
    crcr("init", "--url", relay.url, cwd=runner.clone)
    pr = runner.open_pr({"framework.py": "ANSWER = 42"})
    run = runner.run(pr)
    assert run.results == {"test": "success", "start": "success", "report": "success"}, run.log
"""

import json
from concurrent.futures import ThreadPoolExecutor

import yaml

from crcr_sandbox.backends import WorkflowRun
from crcr_sandbox.upstream import Delivery, PullRequest
from crcr_sandbox.world import Attempt, Pull
from tests.harness.expressions import fill, holds
from tests.harness.processes import eventually
from tests.harness.runner_service import Grant, RunnerService
from tests.harness.workflow_steps import Job, git

_JOB_KEYS = {"if", "needs", "runs-on", "permissions", "steps", "outputs", "timeout-minutes", "continue-on-error"}


class Cancelled(Exception):
    """Raised by a `queued` hook, it cancels that job."""


def write_files(folder, files):
    for name, text in dict(files).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


class Runner:
    """`clone` is the backend's git repo. A run commits whatever is in it first."""

    def __init__(self, sandbox, repo, folder):
        self.sandbox = sandbox
        self.backend = sandbox.backend(repo)
        self.folder = folder / "github"
        self.clone, self._upstream = self.folder / "backend", self.folder / "upstream"
        self.repositories = {repo.lower(): self.clone, sandbox.upstream.repo.name.lower(): self._upstream}
        for name, path in (repo, self.clone), (sandbox.upstream.repo.name, self._upstream):
            git(folder, "init", "--initial-branch", "main", path)
            git(path, "remote", "add", "origin", f"git@github.com:{name}.git")
        self.service = RunnerService(sandbox.issuer)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.service.close()

    def commit(self, files=()):
        """A real commit upstream, which the sandbox's own made-up ones are not. Returns its SHA."""
        write_files(self._upstream, files)
        self.sandbox.upstream.repo.commits.add(sha := _commit_all(self._upstream))
        return sha

    def open_pr(self, files=(), labels=(), fork=None):
        upstream = self.sandbox.upstream
        pull = Pull(upstream.repo.next_number(), self.commit(files), upstream.world.clock(), list(labels), fork=fork)
        upstream.repo.pulls[pull.number] = pull
        return PullRequest(upstream, pull)

    def dispatch_of(self, cause):
        """Waits for the `client_payload` of a delivery, or of a pull request's present head."""
        field, value = ("delivery_id", cause.id) if isinstance(cause, Delivery) else ("head_sha", cause.head_sha)
        return eventually(lambda: [each for each in self.backend.received if each.get(field) == value])[-1]

    def run(self, cause, workflow=".github/workflows/crcr.yml", queued=()):
        """Runs it to its end. The cause is a pull request, a delivery, a `client_payload`, or None for the schedule.

        `queued` maps a job's id to a function, and the job has no runner until that returns.
        """
        _commit_all(self.clone)
        dispatch = cause if cause is None or isinstance(cause, dict) else self.dispatch_of(cause)
        return Run(self, yaml.safe_load((self.clone / workflow).read_bytes()), dispatch, dict(queued))


class Run:
    """`results` and `jobs` are by job id. `group` is its concurrency group."""

    def __init__(self, runner, workflow, dispatch, queued):
        self._runner, self._workflow, self._queued = runner, workflow, queued
        self.id = runner.sandbox.world.next_id()
        runner.backend.repo.runs[self.id] = [Attempt(created_at=runner.sandbox.world.clock())]
        self._on_github = WorkflowRun(runner.backend, dispatch, workflow["name"], self.id)
        self._folder = runner.folder / str(self.id)
        self._github = {
            "event_name": "repository_dispatch" if dispatch else "schedule",
            "event": {"action": dispatch["event_type"], "client_payload": dispatch} if dispatch else {},
            "repository": runner.backend.name,
            "workflow": workflow["name"],
            "run_id": str(self.id),
            "run_attempt": "1",
        }
        # YAML reads the key `on` as true.
        trigger = workflow[True][self._github["event_name"]]
        assert not dispatch or dispatch["event_type"] in trigger["types"]
        write_files(self._folder, {"event.json": json.dumps(self._github["event"])})
        self.group = fill(workflow.get("concurrency", {}).get("group"), {"github": self._github})
        self.jobs = {}
        self._statuses = dict.fromkeys(workflow["jobs"], "queued")
        self._ends = {}
        with ThreadPoolExecutor(len(workflow["jobs"])) as pool:
            for name, job in workflow["jobs"].items():
                self._ends[name] = pool.submit(self._end_of, name, job)
        self.results = {name: end.result()["result"] for name, end in self._ends.items()}
        self._on_github.state.jobs = dict(self.results)
        self._on_github.end()

    @property
    def log(self):
        return "".join(f"--- {name}\n{job.log}" for name, job in self.jobs.items())

    def _end_of(self, name, job):
        """What `needs` says of it. The jobs that it needs must stand before it in the file."""
        assert job.keys() <= _JOB_KEYS, f"unsupported: {job.keys() - _JOB_KEYS}"
        needed = job.get("needs", [])
        needs = {each: self._ends[each].result() for each in ([needed] if isinstance(needed, str) else needed)}
        results = {each["result"] for each in needs.values()}
        contexts = {"github": self._github, "needs": needs}
        try:
            failed, cancelled = bool(results & {"failure", "skipped"}), "cancelled" in results
            if not holds(job.get("if", True), contexts, failed=failed, cancelled=cancelled):
                return {"result": "skipped"}
            self._queued.get(name, lambda: None)()
            self._statuses[name] = "in_progress"
            return self._execute(name, job, contexts)
        except Cancelled:
            return {"result": "cancelled"}
        finally:
            self._statuses[name] = "completed"

    def _execute(self, name, job, contexts):
        service = self._runner.service
        permissions = job.get("permissions", self._workflow.get("permissions", {}))
        claims = self._on_github.claims(event_name=self._github["event_name"])
        token = service.admit(Grant(permissions, claims, self._statuses))
        variables = {f"GITHUB_{key.upper()}": value for key, value in self._github.items() if key != "event"} | {
            "GITHUB_ACTIONS": "true",
            "GITHUB_JOB": name,
            "GITHUB_API_URL": service.url,
            "GITHUB_SERVER_URL": self._runner.sandbox.url,
            "GITHUB_EVENT_PATH": str(self._folder / "event.json"),
        }
        if permissions.get("id-token") == "write":
            variables["ACTIONS_ID_TOKEN_REQUEST_URL"] = f"{service.url}/idtoken?api-version=2.0"
            variables["ACTIONS_ID_TOKEN_REQUEST_TOKEN"] = token
        env = {key: fill(value, contexts) for key, value in self._workflow.get("env", {}).items()}
        contexts = contexts | {"github": self._github | {"token": token}, "env": env}
        machine = Job(self._folder / "jobs" / name, variables, self._runner.repositories, self._folder / "artifacts")
        self.jobs[name] = machine
        machine.run(job["steps"], contexts)
        outputs = {key: fill(value, {"steps": machine.steps}) for key, value in job.get("outputs", {}).items()}
        return {"result": machine.result, "outputs": outputs}


def _commit_all(folder):
    git(folder, "add", "--all")
    git(folder, "commit", "--allow-empty", "--message", "Change something")
    return git(folder, "rev-parse", "HEAD")
