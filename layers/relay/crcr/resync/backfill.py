"""Learns of the open pull requests that the relay has never seen, a page at a time."""

from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from crcr.core.clock import Clock
from crcr.github.upstream import Upstream
from crcr.pulls.model import PullRequest
from crcr.pulls.store import PullRequests
from crcr.resync.model import Backfill
from crcr.resync.request import RequestResync
from crcr.resync.store import Backfills
from crcr.tasks.worker import Done, Task
from crcr.webhooks.events import PullSnapshot, read_pull_request


@dataclass(frozen=True)
class BackfillPulls(Task[Backfill]):
    store: Backfills
    pulls: PullRequests
    upstream: Upstream
    request_resync: RequestResync
    clock: Clock

    def __call__(self, backfill: Backfill) -> Done[Backfill]:
        if not backfill.has_gate:
            return Done()
        listed, has_more = self.upstream.open_pull_requests(backfill.page)
        for body in listed:
            number, snapshot = body["number"], read_pull_request(body)
            self.pulls.upsert(self.pulls.key(number), partial(self._seen, number, snapshot))
        if has_more:
            return Done(partial(replace, page=backfill.page + 1), again_at=self.clock())
        if backfill.page > 1 and not backfill.is_recount:
            # A pull request that closed meanwhile shifted the pages, which hides another.
            return Done(partial(replace, page=1, is_recount=True), again_at=self.clock())
        self.request_resync(backfill.delivery_id)
        return Done()

    def _seen(self, number: int, snapshot: PullSnapshot, stored: PullRequest | None) -> PullRequest:
        """One that is new is not marked due: the resync takes those in order, at GitHub's pace."""
        now = self.clock()
        pull = (stored or PullRequest(delivery_id="census", number=number)).seen_as([snapshot], now)
        was_outdated = stored is not None and stored.snapshot is not None and stored.head != pull.head
        return replace(pull, work=pull.work.marked(now)) if was_outdated else pull
