"""Asks GitHub to re-run a downstream run, and has the check say so if it will not."""

from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from crcr.buttons import wording as notes
from crcr.buttons.model import Rerun
from crcr.buttons.rerun_objection import ReadObjection
from crcr.buttons.store import Reruns
from crcr.core.clock import Clock
from crcr.core.errors import GitHubError, Unreachable
from crcr.core.log import logger
from crcr.core.markdown import code
from crcr.gate.store import Gates
from crcr.levels.read_levels import ReadLevels
from crcr.providers.model import RunApis
from crcr.results.model import Run
from crcr.results.store import Jobs, Runs
from crcr.storage.tables import Key
from crcr.tasks.enqueue import TaskQueue
from crcr.tasks.worker import Done, Task


@dataclass(frozen=True)
class StartRerun(Task[Rerun]):
    store: Reruns
    jobs: Jobs
    runs: Runs
    gates: Gates
    read_levels: ReadLevels
    read_objection: ReadObjection
    apis: RunApis
    tasks: TaskQueue
    clock: Clock

    def __call__(self, rerun: Rerun) -> Done[Rerun]:
        note, is_running = self._start(rerun)
        logger.info("Asked for a re-run", repo=rerun.repo, run_id=rerun.run_id, refusal=note)
        if is_running:
            # The job that failed may be one that never reports, so GitHub must be asked about the new attempt.
            reopened = partial(replace, state=None, rerun_at=self.clock())
            self.runs.update(self.runs.key(rerun.repo, rerun.run_id), reopened)
        else:
            # Someone may have re-run it by hand already.
            asked = partial(Run.to_be_asked, at=self.clock())
            self.tasks.mark(self.runs, self.runs.key(rerun.repo, rerun.run_id), asked)
        if rerun.job_key:
            self.tasks.mark(self.jobs, Key(*rerun.job_key), partial(replace, note=note))
        on_gate = partial(replace, note=note) if rerun.from_gate else None
        self.tasks.mark(self.gates, self.gates.key(rerun.head_sha), on_gate)
        return Done()

    def _start(self, rerun: Rerun) -> tuple[str | None, bool]:
        """Returns what to tell the person, if anything, and whether the run is going now."""
        # Again, since a retry or a replay may come long after the press.
        levels = self.read_levels()
        if note := self.read_objection(levels, rerun.repo, rerun.run_id, rerun.pr_number, rerun.head_sha):
            return note, False
        try:
            started = self.apis[rerun.provider].rerun(rerun.repo, rerun.run_id, whole=rerun.whole)
        except Unreachable as error:
            return notes.rerun_lacks_permission(rerun.repo, str(error)), False
        except GitHubError as error:
            if error.is_final:
                return notes.not_rerun(code(str(error))), False
            raise
        # After a lost answer, the run that is going is the one that was asked for.
        return None if started or rerun.work.in_doubt else notes.STILL_RUNNING, True
