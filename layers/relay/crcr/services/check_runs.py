"""Writes the check run of a job or a gate, within GitHub's write limit, and without leaving twins."""

import math
import random
from dataclasses import dataclass
from typing import TypeVar

from msgspec.structs import replace

from crcr.domain.check_runs import Check, Identity, Write
from crcr.domain.errors import NotYet
from crcr.domain.jobs import Checked, PostedCheck
from crcr.domain.times import MINUTE
from crcr.log import logger
from crcr.ports.github import Upstream
from crcr.ports.platform import Clock
from crcr.stores.access import Paces
from crcr.stores.levels import Configurations

# A call that timed out can still take effect a little later.
STRAY_WAIT = MINUTE
# Keeps those that wait for room from all coming back at once.
SPREAD = 5
SHARE_FOR_STARTS = 0.8

C = TypeVar("C", bound=Checked)


@dataclass(frozen=True)
class CheckRuns:
    upstream: Upstream
    paces: Paces
    configurations: Configurations
    clock: Clock

    def recover(self, record: C, identity: Identity) -> C:
        """After a lost answer, learns from GitHub which check run is the record's, and completes any others."""
        now, in_doubt = self.clock(), record.work.in_doubt
        if not in_doubt and (record.look_for_strays_at is None or now < record.look_for_strays_at):
            return record
        names = identity.replaced.name, *identity.former_names
        listed = (check for name in names for check in self.upstream.find_checks(identity.head_sha, name))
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
                self._take_room(Write.UPDATE)
                self.upstream.update_check(stray.id, identity.replaced)
        return replace(record, check=posted, look_for_strays_at=now + STRAY_WAIT if in_doubt else None)

    def write(self, record: C, head_sha: str, wanted: Check, write: Write, *, is_start: bool = False) -> C:
        """Its `check` is None afterwards if the run to update is gone from GitHub.

        The notice of a job's start gives way to gates and results: it waits for room, or raises QuotaShort.
        """
        self._take_room(write, SHARE_FOR_STARTS if is_start else 1)
        if write is Write.UPDATE and record.check:
            check_run_id = record.check.id
            if not self.upstream.update_check(check_run_id, wanted):
                return replace(record, check=None)
        else:
            check_run_id = self.upstream.create_check(head_sha, wanted, can_be_dropped=is_start)
            if record.check and record.check.conclusion is None:
                record = record.to_be_looked_for(self.clock())
        logger.info("Wrote check", check=wanted.name, check_run_id=check_run_id, conclusion=wanted.conclusion)
        return replace(record, check=wanted.posted_as(check_run_id))

    def used(self, write: Write) -> int:
        """In the last minute. GitHub counts each endpoint on its own."""
        return self.paces.used(write.name)

    def _take_room(self, write: Write, share: float = 1) -> None:
        if limit := self.configurations.recent().policy.pace.check_writes_per_minute:
            at = self.paces.book(write.name, math.ceil(limit * share), ahead=False)
            if at > self.clock():
                raise NotYet(f"{limit} checks were written in the last minute", at + random.uniform(0, SPREAD))


def noted(stored: C, written: C) -> C:
    """The stored record, with what a pass learnt about its check run."""
    return replace(stored, check=written.check, look_for_strays_at=written.look_for_strays_at)
