"""Writes the check run of a job or a gate, within GitHub's write limit, and without leaving twins."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from msgspec.structs import replace

from crcr.app.platform import Clock
from crcr.checks import priority as priorities
from crcr.config.store import Configurations
from crcr.core.clock import is_ahead
from crcr.core.errors import NotYet, QuotaShort
from crcr.core.log import logger
from crcr.core.times import MINUTE
from crcr.gate.model import Gate
from crcr.gate.rules import Finding
from crcr.github.budget import Priority
from crcr.github.check_runs import Check, Identity, Write, write_for
from crcr.github.ports import Upstream
from crcr.github.quota import UpstreamQuota
from crcr.github.store import Paces
from crcr.results.model import Checked, PostedCheck

# A call that timed out can still take effect a little later.
STRAY_WAIT = MINUTE
# Keeps those that wait for room from all coming back at once.
SPREAD = 5
# Of the minute's writes. The rest is left for gates.
SHARES = {Priority.START: 0.8, Priority.RESULT: 0.9}

C = TypeVar("C", bound=Checked)


@dataclass(frozen=True)
class CheckRuns:
    upstream: Upstream
    quota: UpstreamQuota
    paces: Paces
    configurations: Configurations
    clock: Clock

    def recover(self, record: C, identity: Identity) -> C:
        """After a lost answer, learns from GitHub which check run is the record's, and completes any others."""
        now, in_doubt = self.clock(), record.work.in_doubt
        look_at = record.look_for_strays_at
        if not in_doubt and (look_at is None or (now < look_at and not is_ahead(look_at, now + STRAY_WAIT))):
            return record
        # What the record needs is not known yet, so the look has the highest priority that it usually may.
        priority = Priority.BLOCK if isinstance(record, Gate) else Priority.FREE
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
                self._take_room(Write.UPDATE, priority)
                self.upstream.update_check(stray.id, identity.replaced, priority)
        return replace(record, check=posted, look_for_strays_at=now + STRAY_WAIT if in_doubt else None)

    def write_gate(self, gate: Gate, wanted: Check | None, findings: Sequence[Finding]) -> tuple[Gate, float | None]:
        """Also says when to come back, if new words on a gate that blocks have to wait."""
        states, written = {finding.repo: finding.state for finding in findings}, gate
        while wanted and (write := write_for(written.check, wanted)) is not Write.NOTHING:
            priority = priorities.of_gate(written, wanted, states)
            try:
                written = self.write(written, gate.head_sha, wanted, write, priority)
            except (QuotaShort, NotYet) as error:
                if priority > Priority.RESULT or wanted.only_rewords(written.check):
                    raise
                # The pass must go on, since it sets off what the gate is waiting for.
                return written, error.retry_at
        self.quota.note_gate(priorities.freed_of(gate.check, gate.states), priorities.freed_of(written.check, states))
        return written, None

    def write(self, record: C, head_sha: str, wanted: Check, write: Write, priority: Priority) -> C:
        """Its `check` is None afterwards if the run to update is gone from GitHub.

        Raises NotYet or QuotaShort if it must give way to higher priorities.
        """
        self._take_room(write, priority)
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

    def _take_room(self, write: Write, priority: Priority) -> None:
        # First, so that a write that must wait takes none of the minute's room.
        self.quota.require(priority, creates=write is Write.CREATE)
        if limit := self.configurations.recent().policy.pace.check_writes_per_minute:
            at = self.paces.book(write.name, math.ceil(limit * SHARES.get(priority, 1)), ahead=False)
            if at > self.clock():
                raise NotYet(f"{limit} checks were written in the last minute", at + random.uniform(0, SPREAD))


def noted(stored: C, written: C) -> C:
    """The stored record, with what a pass learnt about its check run."""
    return replace(stored, check=written.check, look_for_strays_at=written.look_for_strays_at)
