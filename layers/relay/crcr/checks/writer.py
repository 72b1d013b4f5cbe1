"""Writes the check run of a job or a gate, within GitHub's write limit, and without leaving twins."""

import math
import random
from dataclasses import dataclass
from typing import TypeVar

from msgspec.structs import replace

from crcr.config.store import Configurations
from crcr.core.clock import Clock, is_ahead
from crcr.core.errors import NotYet
from crcr.core.log import logger
from crcr.core.times import HOUR, MINUTE
from crcr.github.budget import Budget, Priority
from crcr.github.check_runs import Check, Identity, PostedCheck, Write
from crcr.github.quota import UpstreamQuota
from crcr.github.upstream import Upstream
from crcr.levels.effective_level import Levels
from crcr.levels.read_levels import ReadLevels
from crcr.results.model import Checked
from crcr.storage.tables import Address
from crcr.tasks.pace import Line, Pace
from crcr.tasks.pace_store import Paces
from crcr.tasks.queues import MAX_DELAY

# Jobs' checks wait no longer than this for the gates, whatever has become of the resync.
GATES_FIRST_FOR = HOUR

GATES_PER_SECOND = 3


# A call that timed out can still take effect a little later.
STRAY_WAIT = MINUTE
# Of the minute's writes. The rest is left for gates.
SHARES = {Priority.START: 0.8, Priority.RESULT: 0.9}

# Only the sweeper can end a longer wait than a queue's delay, and it may be a minute late.
EARLY_FOR_A_LONG_WAIT = 2 * MINUTE

C = TypeVar("C", bound=Checked)


@dataclass(frozen=True)
class CheckRuns:
    upstream: Upstream
    quota: UpstreamQuota
    paces: Paces
    configurations: Configurations
    read_levels: ReadLevels
    clock: Clock

    def recover(self, record: C, identity: Identity, priority: Priority) -> C:
        """After a lost answer, learns from GitHub which check run is the record's, and completes any others.

        What the record needs is not known yet, so `priority` is the highest that it usually has.
        """
        now, in_doubt = self.clock(), record.work.in_doubt
        look_at = record.look_for_strays_at
        if not in_doubt and (look_at is None or (now < look_at and not is_ahead(look_at, now + STRAY_WAIT))):
            return record
        listed = (
            each for name in identity.names for each in self.upstream.find_checks(identity.head_sha, name, priority)
        )
        found = sorted((check for check in listed if identity.mark in check.summary), key=lambda check: check.id)
        posted = record.check
        if found and (posted is None or found[-1].id >= posted.id):
            newest = PostedCheck(found[-1].id, found[-1].conclusion)
            is_as_recorded = posted is not None and (posted.id, posted.conclusion) == (newest.id, newest.conclusion)
            posted = posted if is_as_recorded and not in_doubt else newest
        elif posted and not found:
            # GitHub may have deleted it, which the next update shows.
            posted = replace(posted, fingerprint="")
        for stray in found:
            if stray.conclusion is None and posted and stray.id != posted.id:
                self._take_room(record, Write.UPDATE, priority)
                self.upstream.update_check(stray.id, identity.replaced, priority)
        return replace(record, check=posted, look_for_strays_at=now + STRAY_WAIT if in_doubt else None)

    def write(
        self, record: C, head_sha: str, wanted: Check, write: Write, priority: Priority, wait_until: float = math.inf
    ) -> C:
        """Its `check` is None afterwards if the run to update is gone from GitHub.

        Raises NotYet or QuotaShort if it must give way. The caller takes no turn from `wait_until` on.
        """
        self._take_room(record, write, priority, wait_until)
        if write is Write.UPDATE and record.check:
            check_run_id = record.check.id
            if not self.upstream.update_check(check_run_id, wanted, priority):
                return replace(record, check=None)
        else:
            check_run_id = self.upstream.create_check(head_sha, wanted, priority)
            if record.check and record.check.conclusion is None:
                record = record.to_be_looked_for(self.clock())
        logger.info("Wrote check", check=wanted.name, check_run_id=check_run_id, conclusion=wanted.conclusion)
        return replace(record, check=wanted.posted_as(check_run_id))

    def used(self, write: Write) -> int:
        """In the last minute. GitHub counts each endpoint on its own."""
        return self.paces.used(write.name)

    def to_read(self, write: Write) -> list[Address]:
        return [self.paces.address(self.paces.key_of(Pace(write.name))), *self.quota.addresses()]

    def _take_room(self, record: Checked, write: Write, priority: Priority, wait_until: float = math.inf) -> None:
        # First, so that a write that must wait takes none of the minute's room.
        self._require_quota(priority, creates=write is Write.CREATE)
        if limit := self.configurations.recent().policy.pace.check_writes_per_minute:
            share = math.ceil(limit * SHARES.get(priority, 1))
            line = Line(f"{write.name} {priority.name} {limit}", share, keeps_order=priority <= Priority.RESULT)
            if turn := self.paces.book_now(write.name, line, record.work.turn, wait_until):
                retry_at = turn if turn < self.clock() + MAX_DELAY - 1 else turn - EARLY_FOR_A_LONG_WAIT
                raise NotYet(f"{limit} checks were written in the last minute", retry_at, (line.name, turn))

    def _require_quota(self, priority: Priority, *, creates: bool) -> None:
        budget = self.quota.budget()
        if refusal := self.quota.refusal(budget, priority, creates=creates):
            raise refusal
        if priority <= Priority.RESULT and budget.freed and (gates := _to_block(budget, self.read_levels())):
            wait = (1 + gates / GATES_PER_SECOND) * random.uniform(1, 1.2)
            raise NotYet("the gates that a downgrade freed are written first", self.clock() + wait)


def noted(stored: C, written: C) -> C:
    """The stored record, with what a pass learnt about its check run."""
    return replace(stored, check=written.check, look_for_strays_at=written.look_for_strays_at)


def _to_block(budget: Budget, levels: Levels) -> int:
    """How many gates are still green because of a downgrade that has just ended. Nothing waits for failing ones."""
    repos = (repo for repo in budget.freed if repo not in budget.retrying)
    required = (effective for repo in repos if (effective := levels.of(repo)) and effective.is_required)
    just_back = (each for each in required if 0 <= levels.now - each.raised_at < GATES_FIRST_FOR)
    return max((budget.freed.get(each.backend.key, 0) for each in just_back), default=0)
