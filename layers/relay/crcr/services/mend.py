"""Walks the open pull requests, the most recently active first, and has their checks brought up to date.

It only marks records due, a few whole pull requests at a time, as fast as GitHub's write limit has room.
"""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from crcr.domain.allowlist import LABEL_PREFIX
from crcr.domain.check_runs import Check, Write, write_for
from crcr.domain.gates import Gate
from crcr.domain.jobs import Checked
from crcr.domain.mending import Mending
from crcr.domain.pace import WINDOW
from crcr.domain.pulls import PullRequest
from crcr.domain.standings import Standings
from crcr.domain.times import MINUTE
from crcr.domain.work import Work
from crcr.ports.github import Upstream
from crcr.ports.platform import Clock
from crcr.services.check_runs import CheckRuns
from crcr.services.nudges import Nudges
from crcr.services.read_checks import ReadChecks
from crcr.services.read_gate import ReadGate
from crcr.services.read_standings import ReadStandings
from crcr.services.worker import Done
from crcr.stores.jobs import Gates, Jobs
from crcr.stores.levels import Mendings
from crcr.stores.pulls import PullRequests

# The rest of the write limit is left for results that come in meanwhile.
SHARE_OF_LIMIT = 0.95
# New words alone leave room for the next downgrade too.
SHARE_FOR_REWORDING = 0.5
MOST_IN_HAND = 40
LONGEST_IN_HAND = 2 * MINUTE
# A pass is short, since a further change has to wait for it.
PASS_SECONDS = 2
MOST_PER_PASS = 200


class _Need(Struct, frozen=True):
    write: Write
    work: Work
    mark: Callable[[], None]
    is_rewording: bool


@dataclass(frozen=True)
class Mend:
    store: Mendings
    pulls: PullRequests
    jobs: Jobs
    gates: Gates
    read_standings: ReadStandings
    read_checks: ReadChecks
    read_gate: ReadGate
    check_runs: CheckRuns
    upstream: Upstream
    nudges: Nudges
    clock: Clock

    def __call__(self, before: Mending) -> Done[Mending]:
        standings = self.read_standings()
        mending, unwritten = self._review(replace(before, began_at=before.began_at or standings.now), standings)
        mending, is_through = self._take_more(mending, unwritten, standings)
        again_at: float | None = self.clock() + (1 if mending.in_hand or mending.held_up_since else 0)
        if is_through and not mending.in_hand:
            mending, again_at = mending.after_walk(self.clock())

        def note(stored: Mending) -> Mending:
            return mending if stored.generation == before.generation else stored

        return Done(note, again_at)

    def _review(self, mending: Mending, standings: Standings) -> tuple[Mending, Counter[Write]]:
        """Lets go of the pull requests in hand that are done, or that have retries of their own."""
        in_hand, mended, failing = {}, mending.mended, mending.failing
        unwritten: Counter[Write] = Counter()
        for number, marked_at in mending.in_hand.items():
            needs = self._needs(self.pulls.numbered(number), standings)
            needs = [
                need for need in needs if need.write is not Write.NOTHING and (mending.rewords or not need.is_rewording)
            ]
            waiting = [need for need in needs if need.work.failing_since is None or need.work.is_due(standings.now)]
            if not needs:
                mended += not mending.rewords
            elif not waiting or standings.now > marked_at + LONGEST_IN_HAND:
                failing += 1
            else:
                in_hand[number] = marked_at
                unwritten.update(need.write for need in waiting)
                for need in waiting:
                    need.mark()
        return replace(mending, in_hand=in_hand, mended=mended, failing=failing), unwritten

    def _take_more(self, mending: Mending, unwritten: Counter[Write], standings: Standings) -> tuple[Mending, bool]:
        """Also says whether the last pull request has been reached."""
        limit = standings.rules.policy.pace.check_writes_per_minute
        share = max(1, int(limit * (SHARE_FOR_REWORDING if mending.rewords else SHARE_OF_LIMIT))) if limit else math.inf
        room = {write: share - self.check_runs.used(write) for write in (Write.CREATE, Write.UPDATE)}
        # If results alone fill the limit, waiting for room would never end: it then takes its chances with them.
        is_starved = mending.held_up_since is not None and standings.now > mending.held_up_since + WINDOW + 5
        is_paused = self.upstream.is_rate_limited()
        for count, (cursor, number) in enumerate(self.pulls.open_by_activity(mending.cursor)):
            is_late = count and self.clock() > standings.now + PASS_SECONDS
            if is_late or count == MOST_PER_PASS or unwritten.total() >= MOST_IN_HAND:
                return mending, False
            pull = self.pulls.numbered(number)
            needs = self._needs(pull, standings)
            if not mending.rewords and any(need.is_rewording for need in needs):
                needs, mending = [need for need in needs if not need.is_rewording], replace(mending, has_deferred=True)
            writes = Counter(need.write for need in needs if need.write is not Write.NOTHING)
            fits = all(min(amount, share) + unwritten[write] <= room[write] for write, amount in writes.items())
            if writes and (is_paused or not (fits or is_starved)):
                return replace(mending, held_up_since=mending.held_up_since or standings.now), False
            for need in needs:
                need.mark()
            if pull and any(label.lower().startswith(LABEL_PREFIX) for label in pull.labels):
                # A backend that is back from a pause may never have been sent this head.
                self.nudges.mark(self.pulls, self.pulls.key(number))
            unwritten += writes
            in_hand = mending.in_hand | {number: standings.now} if writes else mending.in_hand
            mending = replace(mending, cursor=cursor, in_hand=in_hand, held_up_since=None)
        return mending, True

    def _needs(self, pull: PullRequest | None, standings: Standings) -> list[_Need]:
        if pull is None or pull.snapshot is None or not pull.snapshot.is_open:
            return []
        jobs = self.jobs.of_commit(pull.snapshot.head_sha)
        needs = [
            _Need(write, job.work, partial(self.nudges.mark, self.jobs, self.jobs.key_of(job)), _rewords(job, wanted))
            for job, wanted, write in self.read_checks.outdated(jobs, pull, standings)
        ]
        key = self.gates.key(pull.snapshot.head_sha)
        stored = self.gates.get(key)
        if stored is None and not standings.rules.has_gate:
            return needs
        gate = (stored or Gate(delivery_id=pull.delivery_id, head_sha=pull.snapshot.head_sha)).shared_with(pull.number)
        verdict = self.read_gate(gate, standings)
        write = write_for(gate.check, verdict.wanted)
        # Even with nothing to write, one that is waiting may have a new deadline or a catch-up to send.
        if write is not Write.NOTHING or gate.work.is_unsettled or gate.blocked_by:
            shared = partial(Gate.shared_with, pr_number=pull.number)
            mark = partial(self.nudges.mark, self.gates, key, shared, or_create=gate)
            needs.append(_Need(write, gate.work, mark, _rewords(gate, verdict.wanted)))
        return needs


def _rewords(record: Checked, wanted: Check | None) -> bool:
    return wanted is not None and not record.work.is_unsettled and wanted.only_rewords(record.check)
