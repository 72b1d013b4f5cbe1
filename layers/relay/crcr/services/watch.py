"""Asks GitHub about a run whose jobs have gone silent, and ends those that are over."""

from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from crcr.domain import silence
from crcr.domain.errors import GitHubError
from crcr.domain.jobs import Job, Run
from crcr.domain.silence import RunStatus
from crcr.log import logger
from crcr.ports.github import GitHub
from crcr.ports.platform import Clock
from crcr.services.nudges import Nudges
from crcr.services.worker import Done
from crcr.stores.jobs import Jobs, Runs


@dataclass(frozen=True)
class WatchRun:
    store: Runs
    jobs: Jobs
    github: GitHub
    nudges: Nudges
    clock: Clock

    def __call__(self, run: Run) -> Done[Run]:
        now = self.clock()
        running = [job for job in self.jobs.of_run(run) if job.result is None]
        if not running:
            return Done()
        first_question = min(job.reported_at for job in running) + silence.FIRST_QUESTION
        if now < first_question:
            return Done(again_at=first_question)
        statuses = {
            attempt: self._ask(run, attempt, [job for job in running if job.run_attempt == attempt])
            for attempt in {job.run_attempt for job in running}
        }
        if any(status and status.conclusion is None for status in statuses.values()):
            run = replace(run, alive_at=now)
        questions = []
        for job in running:
            if result := silence.inferred_result(job, run, statuses[job.run_attempt], now):
                self.nudges.mark(self.jobs, self.jobs.key_of(job), partial(Job.completed, result=result, now=now))
                logger.info("Ended silent job", repo=job.repo, job=job.name, conclusion=result.conclusion)
            else:
                questions.append(silence.next_question(job, run, now))
        return Done(lambda stored: replace(stored, alive_at=run.alive_at), again_at=min(questions, default=None))

    def _ask(self, run: Run, attempt: int, jobs: list[Job]) -> RunStatus | None:
        try:
            conclusion = self.github.run_conclusion(run.repo, run.run_id, attempt)
            if conclusion is None and not any(silence.is_overlong(job, self.clock()) for job in jobs):
                return RunStatus(None)
            return RunStatus(conclusion, self.github.ended_jobs(run.repo, run.run_id, attempt))
        except GitHubError as error:
            # The next question is the retry, and the timeout must hold without GitHub's help.
            logger.warning("Could not ask about a run", repo=run.repo, run_id=run.run_id, error=str(error))
            return None
