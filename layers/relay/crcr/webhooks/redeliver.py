"""Asks GitHub to send a missed webhook again, three times at most."""

from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from crcr.core.clock import Clock
from crcr.core.errors import GitHubError
from crcr.core.log import logger
from crcr.core.metrics import Measure, Meter
from crcr.repos.store import AccessChanges
from crcr.tasks.worker import Done, GiveUp, Task
from crcr.webhooks.delivery_log import DeliveryLog
from crcr.webhooks.missed import WAITS, MissedWebhook
from crcr.webhooks.store import Clicks, Events, MissedWebhooks


@dataclass(frozen=True)
class Redeliver(Task[MissedWebhook]):
    store: MissedWebhooks
    events: Events
    clicks: Clicks
    access_changes: AccessChanges
    log: DeliveryLog
    measure: Meter
    clock: Clock

    def __call__(self, missed: MissedWebhook) -> Done[MissedWebhook]:
        arrivals = self.events, self.clicks, self.access_changes
        # GitHub also logs a failure when the relay stored the webhook and its answer came too late.
        if missed.got_through or any(store.get(store.key(missed.delivery_id)) for store in arrivals):
            return Done()
        if missed.requests >= len(WAITS):
            raise GiveUp(f"the {missed.event} webhook failed ({missed.failure}), and so did {len(WAITS)} redeliveries")
        if missed.requests:
            self.measure(Measure.REPEATED_REDELIVERIES, 1)
        # Counted first, so that a crash or a lost answer cannot lead to a fourth.
        count = partial(self.store.update, self.store.key_of(missed))
        count(partial(replace, requests=missed.requests + 1))
        try:
            self.log.redeliver(missed.attempt_id)
        except GitHubError as error:
            if error.in_doubt:
                # It counts as a request, so it is waited for like one.
                error.retry_at = max(error.retry_at or 0, self.clock() + WAITS[missed.requests])
            else:
                count(partial(replace, requests=missed.requests))
            if error.is_final or error.status == 400:
                raise GiveUp(str(error)) from error
            raise
        logger.info("Asked for a redelivery", event=missed.event, requests=missed.requests + 1)
        self.measure(Measure.REDELIVERIES, 1)
        return Done(again_at=self.clock() + WAITS[missed.requests])
