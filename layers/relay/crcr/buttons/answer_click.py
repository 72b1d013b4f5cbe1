"""Acts on a press of a button. The run and the pull request come from the relay's records, by the commit."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from crcr.buttons import wording as notes
from crcr.buttons.model import Rerun
from crcr.buttons.rerun_objection import ReadObjection
from crcr.buttons.store import Reruns
from crcr.checks import button_wording as buttons
from crcr.checks import rules as job_checks
from crcr.checks.read_checks import ReadChecks
from crcr.comments.post_comment import Commenter
from crcr.core.errors import Forbidden, Malformed, NotFound, Stale
from crcr.core.log import logger
from crcr.core.repo_names import repo_key
from crcr.dispatch.resend import Resend
from crcr.gate import model as gates
from crcr.gate.read_gate import ReadGate, Verdict
from crcr.gate.rules import State
from crcr.gate.store import Gates
from crcr.github.people import People
from crcr.history.model import Act
from crcr.levels.effective_level import Levels
from crcr.levels.read_levels import ReadLevels
from crcr.providers.callers import GITHUB
from crcr.pulls.model import PullRequest
from crcr.pulls.waive import Waivers
from crcr.results.model import Job, Run
from crcr.results.store import Jobs, Runs
from crcr.tasks.enqueue import TaskQueue
from crcr.tasks.model import Work
from crcr.tasks.worker import Done, Task
from crcr.webhooks import clicks
from crcr.webhooks.clicks import Click
from crcr.webhooks.store import Clicks


@dataclass(frozen=True)
class AnswerClick(Task[Click]):
    store: Clicks
    reruns: Reruns
    jobs: Jobs
    runs: Runs
    gates: Gates
    read_levels: ReadLevels
    read_gate: ReadGate
    read_checks: ReadChecks
    read_objection: ReadObjection
    resend: Resend
    waivers: Waivers
    commenter: Commenter
    people: People
    tasks: TaskQueue

    def __call__(self, click: Click) -> Done[Click]:
        levels = self.read_levels()
        if click.check_name is None:
            self._on_suite(click, levels)
        elif click.check_name == gates.NAME:
            self._on_gate(click, levels)
        else:
            self._on_job(click, levels)
        return Done()

    def _on_job(self, click: Click, levels: Levels) -> None:
        named = (
            job
            for job in self.jobs.of_commit(click.head_sha)
            if (job_checks.name_of(job), job_checks.external_id_of(job)) == (click.check_name, click.external_id)
        )
        job = max(named, key=lambda job: (job.check is not None, job.recency), default=None)
        if job is None or job.subject.pr_number is None:
            self._on_other_relays_check(click, levels)
        elif click.button:
            pull = self._open_pull(job, levels)
            self._waive(click, pull.number if pull else job.subject.pr_number, [job.repo], job)
        else:
            self._rerun(click, job, levels)

    def _on_other_relays_check(self, click: Click, levels: Levels) -> None:
        """Its re-run reports under the other relay's delivery, so this is of use only during a cutover."""
        named = clicks.run_behind(click)
        effective = levels.of(named[0]) if named and levels.rules.policy.cutover.is_on(levels.now) else None
        if named is None or effective is None or effective.is_paused or click.button:
            logger.warning("A button was pressed on a check that has no stored job", check=click.check_name)
            return
        _, run_id, pr_number = named
        self._start_rerun(click, effective.backend.repo, run_id, pr_number, None)

    def _on_gate(self, click: Click, levels: Levels) -> None:
        verdict = self._verdict(click, levels)
        if not verdict.pulls:
            logger.info("A button was pressed on the gate of no open pull request", head_sha=click.head_sha)
        elif click.button == clicks.START:
            self._send_again(click, verdict, State.NOT_SENT)
        elif click.button:
            self._waive(
                click, verdict.pulls[0].number, [backend_state.repo for backend_state in verdict.backend_states], None
            )
        else:
            for backend_state in verdict.backend_states:
                current = self._counted(self.jobs.of_commit(click.head_sha, backend_state.repo), levels)
                failed = [job for job in current if job.has_failed and backend_state.state.fails]
                for job in _one_per_run(failed or filter(None, [backend_state.job])):
                    self._rerun(click, job, levels)
                if backend_state.state is State.SILENT:
                    self._ask_about(current, levels.now)
            self._send_again(click, verdict, State.NOT_SENT, State.SILENT, State.UNREACHABLE)

    def _counted(self, attempts: list[Job], levels: Levels) -> list[Job]:
        return self.read_gate.select_runs(attempts, levels.rules.policy).jobs

    def _ask_about(self, jobs: list[Job], now: float) -> None:
        for job in _one_per_run(jobs):
            self.tasks.mark(self.runs, self.runs.key(job.repo, job.run_id), partial(Run.to_be_asked, at=now))

    def _on_suite(self, click: Click, levels: Levels) -> None:
        jobs = self.jobs.of_commit(click.head_sha)
        for repo in sorted({repo_key(job.repo) for job in jobs}):
            current = self._counted([job for job in jobs if repo_key(job.repo) == repo], levels)
            for job in _one_per_run(job for job in current if job.check):
                self._rerun(click, job, levels)
        self._send_again(click, self._verdict(click, levels), State.NOT_SENT, State.SILENT, State.UNREACHABLE)

    def _verdict(self, click: Click, levels: Levels) -> Verdict:
        gate = self.gates.get(self.gates.key(click.head_sha))
        return self.read_gate(gate, levels) if gate else Verdict([], [], None)

    def _send_again(self, click: Click, verdict: Verdict, *states: State) -> None:
        for pull, repos in verdict.to_send(lambda backend_state: backend_state.state in states):
            self.resend(pull, repos, "button", despite_filters=verdict.despite_filters)
        self.tasks.mark(self.gates, self.gates.key(click.head_sha))

    def _open_pull(self, job: Job, levels: Levels) -> PullRequest | None:
        """The job's own, or else another that is open at its commit."""
        pulls = self.read_checks.pulls_of(job, self.jobs.rivals_of(job), levels)
        return next((pull for pull in pulls if pull.is_open_at(job.subject.head_sha)), None)

    def _rerun(self, click: Click, job: Job, levels: Levels) -> None:
        pull = self._open_pull(job, levels)
        number = pull.number if pull else job.subject.pr_number
        if note := self.read_objection(levels, job.repo, job.run_id, number, click.head_sha):
            self._note(click, job, note)
        elif job.ci.can_be_asked and number == job.subject.pr_number:
            self._start_rerun(click, job.repo, job.run_id, number, job)
        elif pull is None:
            self._note(click, job, notes.not_rerun(f"retry the job on {job.provider.capitalize()}"))
        else:
            # Once for all of that repo's runs.
            latest = self.read_gate.read_sending(pull, job.repo).dispatch
            if not (latest and latest.subject.started_for and latest.subject.received_at >= click.received_at):
                self.resend(pull, [job.repo], "button", despite_filters=[job.repo])
            self._note(click, job, notes.SENT_FOR_TWIN if job.ci.can_be_asked else notes.SENT_AGAIN)

    def _start_rerun(self, click: Click, repo: str, run_id: str, pr_number: int | None, job: Job | None) -> None:
        rerun = Rerun(
            delivery_id=click.delivery_id,
            repo=repo,
            run_id=run_id,
            whole=click.check_name is None,
            head_sha=click.head_sha,
            job_key=self.jobs.key_of(job) if job else None,
            provider=job.provider if job else GITHUB,
            from_gate=click.check_name == gates.NAME,
            pr_number=pr_number,
            work=Work(due_at=click.received_at),
        )
        self.tasks.create(self.reruns, rerun)

    def _waive(self, click: Click, pr_number: int, repos: list[str], job: Job | None) -> None:
        offered = {button.identifier: (repo, button.description) for repo in repos for button in buttons.waive(repo)}
        if click.button not in offered:
            logger.warning("A button was pressed that the check does not offer", button=click.button)
            return
        if not self.people.is_maintainer(click.sender):
            refusal = notes.may_not_waive(click.sender, self.people.who_maintains)
            self.commenter.say_once(pr_number, f"may-not-waive#{click.sender.lower()}", refusal, click.delivery_id)
            self._note(click, job, f"> {refusal}")
            return
        repo, reason = offered[click.button]
        try:
            self.waivers.grant(pr_number, repo, Act(click.sender, click.received_at, reason), click.head_sha)
        except (Forbidden, Malformed, NotFound, Stale) as error:
            self._note(click, job, notes.not_waived(str(error)))
        else:
            self._note(click, job, None)

    def _note(self, click: Click, job: Job | None, note: str | None) -> None:
        """On the check that was pressed."""
        if job is None or click.check_name == gates.NAME:
            self.tasks.mark(self.gates, self.gates.key(click.head_sha), partial(replace, note=note))
        else:
            self.tasks.mark(self.jobs, self.jobs.key_of(job), partial(replace, note=note))


def _one_per_run(jobs: Iterable[Job]) -> list[Job]:
    """A failed one if there is one, since that is the check that people will be looking at."""
    return list({job.run_id: job for job in sorted(jobs, key=lambda job: job.has_failed)}.values())
