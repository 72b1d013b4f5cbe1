"""Keeps the stored selection of a commit's runs true, and has the checks follow it."""

from dataclasses import dataclass
from functools import partial

from crcr.checks.read_checks import ReadChecks
from crcr.gate.identify_runs import IdentifyRuns
from crcr.levels.read_levels import ReadLevels
from crcr.results.store import Jobs
from crcr.runs.select_runs import SelectRuns
from crcr.runs.selection import CountedRuns
from crcr.runs.store import CountedRunLists
from crcr.tasks.enqueue import TaskQueue
from crcr.tasks.worker import Done, Task


@dataclass(frozen=True)
class ResyncCountedRuns(Task[CountedRuns]):
    store: CountedRunLists
    jobs: Jobs
    read_levels: ReadLevels
    select_runs: SelectRuns
    identify_runs: IdentifyRuns
    read_checks: ReadChecks
    tasks: TaskQueue

    def __call__(self, before: CountedRuns) -> Done[CountedRuns]:
        sha, repo, levels = before.head_sha, before.repo, self.read_levels()
        attempts = self.jobs.of_commit(sha, repo)
        selection = self.select_runs(attempts, levels.rules.policy)
        noting = partial(CountedRuns.noting, selection=selection, attempts=attempts)
        if len({job.run_id for job in attempts}) == 1 and not (selection.left_out or before.left_out):
            return Done(noting)
        self.store.update(self.store.key_of(before), noting)
        # Not without news: a job whose write keeps failing marks this record, and the two would never rest.
        if noting(before) != before or before.work.attempts > 1 or before.work.in_doubt:
            # Read again, since a job that came meanwhile has gone by the old selection.
            for job, *_ in self.read_checks.outdated(self.jobs.of_commit(sha, repo), None, levels):
                self.tasks.mark(self.jobs, self.jobs.key_of(job))
        if error := self.identify_runs(sha, repo, selection.unidentified):
            raise error
        return Done()
