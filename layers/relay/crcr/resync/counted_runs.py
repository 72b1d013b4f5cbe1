"""Keeps the stored selection of a commit's runs true, and has the checks follow it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from crcr.checks.read_checks import ReadChecks
from crcr.core.errors import GitHubError, Unreachable
from crcr.core.log import logger
from crcr.github.ports import Downstream
from crcr.levels.read_levels import ReadStandings
from crcr.results.store import CountedRunLists, Gates, Jobs, Runs
from crcr.runs.select_runs import SelectRuns
from crcr.runs.selection import CountedRuns
from crcr.tasks.enqueue import Nudges
from crcr.tasks.worker import Done


@dataclass(frozen=True)
class IdentifyRuns:
    """Asks GitHub for the workflow file of runs that were stored without one."""

    runs: Runs
    counted_runs: CountedRunLists
    gates: Gates
    downstream: Downstream
    nudges: Nudges

    def __call__(self, head_sha: str, repo: str, run_ids: Sequence[str]) -> GitHubError | None:
        """Returns the error if it is worth asking again."""
        for run_id in run_ids:
            try:
                workflow_id = self.downstream.workflow_of(repo, run_id)
            except GitHubError as error:
                logger.warning("Could not ask for a run's workflow", repo=repo, run_id=run_id, error=str(error))
                if not (error.is_final or isinstance(error, Unreachable)):
                    return error
                workflow_id = ""
            run = self.runs.update(self.runs.key(repo, run_id), partial(replace, workflow_id=workflow_id))
            new = CountedRuns(delivery_id=run.delivery_id, head_sha=head_sha, repo=repo) if run else None
            self.nudges.mark(self.counted_runs, self.counted_runs.key(head_sha, repo), or_create=new)
            self.nudges.mark(self.gates, self.gates.key(head_sha))
        return None


@dataclass(frozen=True)
class ReportRuns:
    store: CountedRunLists
    jobs: Jobs
    read_standings: ReadStandings
    select_runs: SelectRuns
    identify_runs: IdentifyRuns
    read_checks: ReadChecks
    nudges: Nudges

    def __call__(self, before: CountedRuns) -> Done[CountedRuns]:
        sha, repo, standings = before.head_sha, before.repo, self.read_standings()
        attempts = self.jobs.of_commit(sha, repo)
        selection = self.select_runs(attempts, standings.rules.policy)
        noting = partial(CountedRuns.noting, selection=selection, attempts=attempts)
        if len({job.run_id for job in attempts}) == 1 and not (selection.left_out or before.left_out):
            return Done(noting)
        self.store.update(self.store.key_of(before), noting)
        # Not without news: a job whose write keeps failing marks this record, and the two would never rest.
        if noting(before) != before or before.work.attempts > 1 or before.work.in_doubt:
            # Read again, since a job that came meanwhile has gone by the old selection.
            for job, *_ in self.read_checks.outdated(self.jobs.of_commit(sha, repo), None, standings):
                self.nudges.mark(self.jobs, self.jobs.key_of(job))
        if error := self.identify_runs(sha, repo, selection.unidentified):
            raise error
        return Done()
