"""Learns of the open pull requests that the relay has never seen, a page at a time."""

from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from crcr.core.clock import Clock
from crcr.github.upstream import Upstream
from crcr.pulls.model import PullRequest
from crcr.pulls.store import PullRequests
from crcr.resync.model import Census
from crcr.resync.request import AskForMending
from crcr.resync.store import Censuses
from crcr.tasks.worker import Done, Task
from crcr.webhooks.events import PullSnapshot, read_pull_request


@dataclass(frozen=True)
class TakeCensus(Task[Census]):
    store: Censuses
    pulls: PullRequests
    upstream: Upstream
    ask_for_mending: AskForMending
    clock: Clock

    def __call__(self, census: Census) -> Done[Census]:
        if not census.has_gate:
            return Done()
        listed, has_more = self.upstream.open_pull_requests(census.page)
        for body in listed:
            number, snapshot = body["number"], read_pull_request(body)
            self.pulls.upsert(self.pulls.key(number), partial(self._seen, number, snapshot))
        if has_more:
            return Done(partial(replace, page=census.page + 1), again_at=self.clock())
        if census.page > 1 and not census.is_recount:
            # A pull request that closed meanwhile shifted the pages, which hides another.
            return Done(partial(replace, page=1, is_recount=True), again_at=self.clock())
        self.ask_for_mending(census.delivery_id)
        return Done()

    def _seen(self, number: int, snapshot: PullSnapshot, stored: PullRequest | None) -> PullRequest:
        """One that is new is not marked due: the mending takes those in order, at GitHub's pace."""
        now = self.clock()
        pull = (stored or PullRequest(delivery_id="census", number=number)).seen_as([snapshot], now)
        was_outdated = stored is not None and stored.snapshot is not None and stored.head != pull.head
        return replace(pull, work=pull.work.marked(now)) if was_outdated else pull
