"""Brings an event's pull request up to date, and gives each subscribed repo a dispatch of its own."""

from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass

from crcr.domain.dispatches import Dispatch
from crcr.domain.events import Event, read_pull_request
from crcr.domain.pulls import PullRequest
from crcr.domain.work import Work
from crcr.log import logger
from crcr.ports.github import Upstream
from crcr.ports.platform import Clock
from crcr.services.nudges import Nudges
from crcr.services.worker import Done
from crcr.stores.dispatches import Dispatches, Events
from crcr.stores.levels import Configurations
from crcr.stores.pulls import PullRequests

# One SQS batch. Each is on its way before the rest have been stored.
BATCH = 10
PARALLEL_BATCHES = 10


@dataclass(frozen=True)
class FanOut:
    store: Events
    pulls: PullRequests
    dispatches: Dispatches
    configurations: Configurations
    upstream: Upstream
    nudges: Nudges
    clock: Clock

    def __call__(self, event: Event) -> Done[Event]:
        if event.subject.pr_number is not None:
            self._update_pull_request(event, event.subject.pr_number)
        if event.client_payload is not None:
            self._create_dispatches(event)
        return Done()

    def _update_pull_request(self, event: Event, number: int) -> None:
        def apply(pull: PullRequest | None) -> PullRequest:
            pull = pull or PullRequest(number=number, delivery_id=event.delivery_id)
            truth = self.upstream.pull_request(number) if pull.cannot_order(event) else None
            return pull.after(event, read_pull_request(truth) if truth else None, self.clock())

        self.nudges.send(self.pulls, [self.pulls.upsert(self.pulls.key(number), apply)])

    def _create_dispatches(self, event: Event) -> None:
        due = Work(due_at=self.clock())
        dispatches = [
            Dispatch(delivery_id=event.delivery_id, repo=backend.repo, subject=event.subject, work=due)
            for backend in self.configurations.current().allowlist.backends
            if backend.subscribes_to(event.subject.event_type)
        ]
        with ThreadPoolExecutor(PARALLEL_BATCHES) as pool:
            batches = [
                pool.submit(copy_context().run, self._create_batch, dispatches[start : start + BATCH])
                for start in range(0, len(dispatches), BATCH)
            ]
        for batch in batches:
            batch.result()
        logger.info("Fanned out", repos=len(dispatches))

    def _create_batch(self, dispatches: list[Dispatch]) -> None:
        for dispatch in dispatches:
            self.dispatches.create(dispatch)
        self.nudges.send(self.dispatches, dispatches)
