"""Asks GitHub about a run: when its jobs have gone silent, and when a gate must know whether it is over."""

from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from crcr.config.policy import Policy
from crcr.config.store import Configurations
from crcr.core.clock import Clock, is_ahead, last_look
from crcr.core.conclusion import Conclusion
from crcr.core.errors import GitHubError, NotGranted, Unreachable
from crcr.core.log import logger
from crcr.gate.store import Gates
from crcr.providers.model import RunApis
from crcr.results.attempts import latest_attempts
from crcr.results.model import Job, Run, Source
from crcr.results.probes import expected_of
from crcr.results.store import Jobs, Runs
from crcr.runs.store import CountedRunLists
from crcr.tasks.enqueue import TaskQueue
from crcr.tasks.worker import Done, Task
from crcr.timeouts import silence
from crcr.timeouts.run_status import RunStatus


@dataclass(frozen=True)
class WatchRun(Task[Run]):
    store: Runs
    jobs: Jobs
    gates: Gates
    counted_runs: CountedRunLists
    configurations: Configurations
    apis: RunApis
    tasks: TaskQueue
    clock: Clock

    def __call__(self, run: Run) -> Done[Run]:
        jobs = [self._as_of_now(job) for job in self.jobs.of_run(run)]
        # A job of an earlier attempt may have died without a word, and must not keep the gate waiting.
        ask_at = run.ask_at if run.ci.can_be_asked and all(job.result for job in latest_attempts(jobs)) else None
        is_asked = ask_at is not None and ask_at <= self.clock()
        if is_asked:
            run = self._poll(run)
        if is_asked or run.work.in_doubt:
            sha = run.subject.head_sha or ""
            self.tasks.mark(self.gates, self.gates.key(sha))
            if run.state and run.state.conclusion is Conclusion.CANCELLED:
                self.tasks.mark(self.counted_runs, self.counted_runs.key(sha, run.repo))
        done: Done[Run] = Done()
        if any(job.result is None for job in jobs):
            done = self._watch(run, jobs, self.configurations.recent().policy)
        looks = [last_look(job.heard_at, self.clock()) for job in jobs if silence.has_timed_out(job)]
        return Done(done.change, min(filter(None, [done.again_at, None if is_asked else ask_at, *looks]), default=None))

    def _as_of_now(self, job: Job) -> Job:
        """Running again, if it timed out on a clock that has since gone back."""
        if silence.as_of(job, self.clock()) is job:
            return job
        self.tasks.mark(self.jobs, self.jobs.key_of(job), partial(silence.as_of, now=self.clock()))
        return self.jobs.get(self.jobs.key_of(job)) or job

    def _poll(self, run: Run) -> Run:
        """The gate reads the answer, and says when to ask again."""
        now = self.clock()
        answer: dict[str, object] = {"ask_at": None, "asked_at": now, "lacks_permission": False}
        try:
            state = self.apis[run.provider].run_state(run.repo, run.run_id)
            answer |= {"state": state, "no_access": None, "alive_at": run.alive_at if state.conclusion else now}
            answer["state_since"] = run.state_since if state == run.state else now
        except GitHubError as error:
            logger.warning("Could not ask about a run", repo=run.repo, run_id=run.run_id, error=str(error))
            answer["no_access"] = str(error) if isinstance(error, Unreachable) else run.no_access
            answer["lacks_permission"] = isinstance(error, NotGranted)
        return self.store.update(self.store.key_of(run), lambda stored: replace(stored, **answer)) or run

    def _watch(self, run: Run, jobs: list[Job], policy: Policy) -> Done[Run]:
        now, timeout, running = self.clock(), policy.timeout_of(run.repo), [job for job in jobs if job.result is None]
        # Any pass over a running job marks its run, and that is no reason to ask again.
        firsts = (now if is_ahead(job.reported_at, now) else silence.first_question(job, timeout) for job in running)
        question = max(min(firsts), run.next_question or 0)
        question = min(question, *(silence.deadline(job, run, timeout) for job in running))
        if now < question:
            return Done(again_at=question)
        # A probe's xtimeout job tests the relay's own timeout, so GitHub's word on it is not wanted.
        is_probe = policy.of(run.repo).probe
        asked = [job for job in running if not (is_probe and expected_of(job.name) is Conclusion.TIMED_OUT)]
        statuses = {
            attempt: self._ask(run, [job for job in jobs if job.run_attempt == attempt], timeout)
            for attempt in {job.run_attempt for job in asked}
        }
        if any(status and status.conclusion is None for status in statuses.values()):
            run = replace(run, alive_at=now)
        questions, look_at, asked_names = [], None, {job.name for job in asked}
        for job in running:
            status = statuses[job.run_attempt] if job.name in asked_names else None
            if result := silence.inferred_result(job, run, status, timeout, now):
                self.tasks.mark(self.jobs, self.jobs.key_of(job), partial(Job.completed, result=result, now=now))
                look_at = last_look(now, now) if result.source is Source.SILENCE else look_at
                logger.info("Ended silent job", repo=job.repo, job=job.name, conclusion=result.conclusion)
            else:
                questions.append(silence.next_question(job, run, timeout, now))
        again_at = min(questions, default=None)
        return Done(partial(replace, alive_at=run.alive_at, next_question=again_at), again_at or look_at)

    def _ask(self, run: Run, reported: list[Job], timeout: float) -> RunStatus | None:
        """About the one attempt that those jobs are of."""
        attempt, jobs = reported[0].run_attempt, [job for job in reported if job.result is None]
        if not run.ci.can_be_asked:
            return None
        try:
            conclusion = self.apis[run.provider].run_state(run.repo, run.run_id, attempt).conclusion
            if conclusion is None and not any(silence.is_overlong(job, timeout, self.clock()) for job in jobs):
                return RunStatus(None)
            return RunStatus(conclusion, self.apis[run.provider].jobs_of(run.repo, run.run_id, attempt), reported)
        except GitHubError as error:
            if not error.is_final and any(silence.deserves_retry(job, run, timeout, self.clock()) for job in jobs):
                raise
            # The next question is the retry, and the timeout must hold without GitHub's help.
            logger.warning("Could not ask about a run", repo=run.repo, run_id=run.run_id, error=str(error))
            return None
