"""Sends a job's state to PyTorch's HUD: once before its check is written, and then on a record of its own."""

from dataclasses import dataclass

from msgspec.structs import replace

from crcr.domain import hud
from crcr.domain.errors import HudError, Unavailable
from crcr.domain.hud import Forward
from crcr.domain.jobs import Job
from crcr.domain.levels import Level
from crcr.domain.work import FIRST_RETRY
from crcr.log import logger
from crcr.ports.hud import Hud
from crcr.ports.platform import Clock
from crcr.ports.tables import Key
from crcr.services.nudges import Nudges
from crcr.services.worker import Done, GiveUp
from crcr.stores.jobs import Forwards, Jobs
from crcr.stores.levels import Configurations


@dataclass(frozen=True)
class ForwardJob:
    store: Forwards
    jobs: Jobs
    configurations: Configurations
    hud: Hud | None
    upstream: str
    nudges: Nudges
    clock: Clock

    def first_try(self, job: Job) -> Job:
        """Returns the job with what the HUD now has of it. Trouble there does not fail the caller's pass."""
        if (level := self._level_to_send(job)) is None:
            return job
        so_far, state, at = hud.forwarded_so_far(job), hud.state_of(job, level), self.clock()
        if so_far.queued == state:
            return job
        if so_far.queued is None:
            try:
                return self._send(job, level)
            except Unavailable as error:
                logger.warning("The HUD will get the row later", error=str(error))
                at = (error.retry_at if isinstance(error, HudError) else None) or at + FIRST_RETRY
        forward = Forward(delivery_id=job.delivery_id, repo=job.repo, job_key=self.jobs.key_of(job))
        self.nudges.mark(self.store, self.store.key_of(forward), at=at, or_create=forward)
        return self._note(job, queued=state)

    def __call__(self, forward: Forward) -> Done[Forward]:
        key = Key(*forward.job_key)
        job = self.jobs.get(key)
        if job and (level := self._level_to_send(job)):
            try:
                self._send(job, level)
            except HudError as error:
                if error.is_final:
                    raise GiveUp(str(error)) from error
                raise
        # Its check may have been waiting for the row.
        self.nudges.mark(self.jobs, key)
        return Done()

    def _level_to_send(self, job: Job) -> Level | None:
        level = self.configurations.recent().level_of(job.repo) if self.hud else None
        if level is None or level is Level.L1 or hud.forwarded_so_far(job).taken == hud.state_of(job, level):
            return None
        return level

    def _send(self, job: Job, level: Level) -> Job:
        assert self.hud is not None
        is_new = self.hud.send(hud.row_of(job, level, self.upstream))
        # A row that it had already keeps its stamp.
        stamp = level if is_new else hud.forwarded_so_far(job).final_level or level
        return self._note(job, taken=hud.state_of(job, level), final_level=stamp if job.result else None)

    def _note(self, job: Job, **facts: object) -> Job:
        check_run_id = hud.forwarded_so_far(job).check_run_id

        def noted(stored: Job) -> Job:
            return replace(stored, forwarded=replace(hud.forwarded_so_far(stored), check_run_id=check_run_id, **facts))

        # If it is lost, the row is sent again. A second record sending this job's states must be known at once.
        note = self.jobs.update if "queued" in facts else self.jobs.update_soon
        note(self.jobs.key_of(job), noted)
        return noted(job)
