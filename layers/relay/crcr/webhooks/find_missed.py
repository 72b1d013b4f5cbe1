"""Reads GitHub's delivery log for webhooks that did not arrive."""

from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from crcr.core.clock import Clock, is_ahead
from crcr.core.errors import GitHubError
from crcr.core.log import logger
from crcr.core.settings import Settings
from crcr.core.text import clip, one_line
from crcr.core.times import MINUTE
from crcr.github.downstream import Downstream
from crcr.github.model import CREDENTIALS
from crcr.github.store import Refusals
from crcr.tasks.enqueue import TaskQueue
from crcr.tasks.model import Work
from crcr.webhooks.delivery_log import DeliveryLog
from crcr.webhooks.missed import KEPT_BY_GITHUB, Attempt, LogReading, MissedWebhook
from crcr.webhooks.store import LogReadings, MissedWebhooks

INTERVAL = 2 * MINUTE
# A row can appear in the log some minutes after its time.
OVERLAP = 5 * MINUTE
# Of one sweep. The next goes on from the cursor.
MOST_PAGES, MOST_SECONDS = 20, 15


@dataclass(frozen=True)
class FindMissedWebhooks:
    settings: Settings
    readings: LogReadings
    missed: MissedWebhooks
    refusals: Refusals
    log: DeliveryLog
    repos: Downstream
    tasks: TaskQueue
    clock: Clock

    def __call__(self) -> bool:
        """False while the log is out of reach."""
        now, reading = self.clock(), self.readings.get(self.readings.KEY)
        if reading is None:
            # What failed before this relay's first sweep was meant for another.
            self.readings.create(LogReading(now + OVERLAP, now))
            return True
        if is_ahead(reading.checked_at, now):
            # Or the log would count as read up to a time that has yet to come.
            reading = replace(
                reading, read_until=min(reading.read_until, now - INTERVAL), walk_began_at=None, cursor=None
            )
        elif now < reading.checked_at + INTERVAL and (reading.error or not reading.cursor):
            return reading.error is None
        reading = replace(reading, checked_at=now, walk_began_at=reading.walk_began_at or now, error=None)
        try:
            for _ in range(MOST_PAGES):
                reading = self._after_page(reading, now)
                if reading.cursor is None or self.clock() > now + MOST_SECONDS:
                    break
        except GitHubError as error:
            logger.warning("Could not read the delivery log", error=str(error))
            # GitHub does not say how long a cursor lasts.
            is_lost = error.status in (400, 422)
            reading = replace(reading, error=str(error), cursor=None if is_lost else reading.cursor)
        else:
            # GitHub refuses the App while the clock is wrong, and a quiet relay would not learn that this is over.
            self.refusals.clear(CREDENTIALS)
        self.readings.save(reading)
        return reading.error is None

    def _after_page(self, reading: LogReading, now: float) -> LogReading:
        attempts, cursor = self.log.page(reading.cursor)
        since = max(reading.read_until - OVERLAP, now - KEPT_BY_GITHUB)
        recent = [attempt for attempt in attempts if attempt.delivered_at.timestamp() >= int(since)]
        for attempt in (each for each in recent if each.redelivery or not each.got_through):
            if reading.upstream_id is None and (upstream := self.repos.identify(self.settings.upstream_repo)):
                reading = replace(reading, upstream_id=upstream.id)
            if attempt.is_of_use(reading.upstream_id):
                stored = self.missed.upsert(self.missed.key(attempt.guid), partial(_with_attempt, attempt, now))
                self.tasks.enqueue(self.missed, [stored] if stored.work.is_due(now) else [])
        if cursor and len(recent) == len(attempts):
            return replace(reading, cursor=cursor)
        read_until = max(reading.read_until, reading.walk_began_at or now)
        return replace(reading, read_until=read_until, walk_began_at=None, cursor=None)


def _with_attempt(attempt: Attempt, now: float, stored: MissedWebhook | None) -> MissedWebhook:
    sent_at = attempt.delivered_at.timestamp()
    missed = stored or MissedWebhook(
        delivery_id=attempt.guid,
        attempt_id=attempt.id,
        first_sent_at=sent_at,
        event=attempt.event,
        failure=clip(one_line(f"{attempt.status_code or 'no answer'}, {attempt.status}"), 200),
        work=Work(due_at=None if attempt.got_through else now),
    )
    # One that a person has redelivered is no longer given up.
    work = missed.work.marked(now) if attempt.got_through and missed.work.given_up_at else missed.work
    got_through = missed.got_through or attempt.got_through
    return replace(missed, first_sent_at=min(missed.first_sent_at, sent_at), got_through=got_through, work=work)
