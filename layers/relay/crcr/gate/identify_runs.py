"""Finds the workflow file of runs that were stored without one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from crcr.core.errors import GitHubError, Unreachable
from crcr.core.log import logger
from crcr.gate.store import Gates
from crcr.providers.actions_api import ActionsApi
from crcr.results.store import Runs
from crcr.runs.selection import CountedRuns
from crcr.runs.store import CountedRunLists
from crcr.tasks.enqueue import TaskQueue


@dataclass(frozen=True)
class IdentifyRuns:
    """Only Actions runs lack it: the first release stored none, and some tokens do not give it."""

    runs: Runs
    counted_runs: CountedRunLists
    gates: Gates
    actions: ActionsApi
    tasks: TaskQueue

    def __call__(self, head_sha: str, repo: str, run_ids: Sequence[str]) -> GitHubError | None:
        """Returns the error if it is worth asking again."""
        for run_id in run_ids:
            try:
                workflow_id = self.actions.workflow_of(repo, run_id)
            except GitHubError as error:
                logger.warning("Could not ask for a run's workflow", repo=repo, run_id=run_id, error=str(error))
                if not (error.is_final or isinstance(error, Unreachable)):
                    return error
                workflow_id = ""
            run = self.runs.update(self.runs.key(repo, run_id), partial(replace, workflow_id=workflow_id))
            new = CountedRuns(delivery_id=run.delivery_id, head_sha=head_sha, repo=repo) if run else None
            self.tasks.mark(self.counted_runs, self.counted_runs.key(head_sha, repo), or_create=new)
            self.tasks.mark(self.gates, self.gates.key(head_sha))
        return None
