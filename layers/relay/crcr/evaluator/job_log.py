"""In the Jobs table: each repo's jobs in brief, so that an evaluation never reads the jobs themselves.

Each new state of a job is a page of its own. The evaluator binds those into volumes, and then reads a few of those.
"""

import math
from collections.abc import Iterator, Sequence

import msgspec

from crcr.config.promotion_criteria import MOST_WEEKS
from crcr.core.clock import is_ahead
from crcr.core.text import digest
from crcr.core.times import MINUTE, WEEK, sortable
from crcr.evaluator.samples import JobLogPage, Sample
from crcr.storage.records import Records
from crcr.storage.session import Storage
from crcr.storage.tables import Key, TableName

RETENTION = (MOST_WEEKS + 1) * WEEK
# A page's place is its writer's time, so one may still turn up among the most recent.
SETTLES_AFTER = 5 * MINUTE
# Of JSON, so that a volume fits an item even if it does not compress at all.
VOLUME_BYTES = 350_000


class _Pages(Records[JobLogPage]):
    table = TableName.JOBS
    shape = JobLogPage
    _name = "ledger-pages"

    def key_of(self, record: JobLogPage) -> Key:
        return Key(f"{self._name}#{self._filed(record.repo)}", record.place)

    def _expires_at(self, record: JobLogPage) -> float:
        return self._clock() + RETENTION

    def after(self, repo: str, place: str) -> Iterator[JobLogPage]:
        return self._all_live(self._table.query(f"{self._name}#{self._filed(repo)}", above=place, page_size=2_000))


class _Volumes(_Pages):
    _name = "ledger-volumes"


class JobLog:
    def __init__(self, storage: Storage) -> None:
        self._pages = _Pages(storage)
        self._volumes = _Volumes(storage)
        self._clock = storage.clock

    def append(self, repo: str, samples: Sequence[Sample], turn: int = 0, not_before: int | None = None) -> int:
        """`turn` orders the states of one job that are entered at one instant.

        Returns the `not_before` for its next state, which keeps them in order if the clock goes back.
        """
        now = self._clock()
        at = not_before if not_before and is_ahead(not_before, now) else now
        content = digest(msgspec.json.encode(samples).decode())
        self._pages.create(JobLogPage(repo, f"{sortable(at)}-{turn:04}-{content}", tuple(samples)))
        return math.ceil(at)

    def read(self, repo: str, since: float, *, unread_since: float | None = None) -> list[Sample]:
        """The latest state of each job that had not ended by then, and of the last that had.

        The evaluator says since when it has not looked, and the pages are then bound as well.
        """
        latest: dict[tuple[str, int, str, str], Sample] = {}
        last_before: list[Sample] = []
        names: dict[str, str] = {}
        start = since if unread_since is None else min(since, unread_since)
        for page in self._all_pages(repo, start, bind=unread_since is not None):
            for sample in page.samples:
                if sample.completed_at is not None and sample.completed_at < since:
                    latest.pop(sample.key, None)
                    last_before = [max([sample, *last_before], key=lambda job: job.completed_at or 0)]
                    continue
                # Each decoded name is a string of its own, and a repo has few names.
                sample.workflow = names.setdefault(sample.workflow, sample.workflow)
                sample.name = names.setdefault(sample.name, sample.name)
                latest[sample.key] = sample
        return [*latest.values(), *(sample for sample in last_before if sample.key not in latest)]

    def _all_pages(self, repo: str, since: float, bind: bool) -> Iterator[JobLogPage]:
        place, settled = sortable(since), sortable(self._clock() - SETTLES_AFTER)
        for volume in self._volumes.after(repo, place):
            if is_ahead(float(volume.place.partition("-")[0]), self._clock() - SETTLES_AFTER):
                # The clock has gone back, so new pages come before it. Its own pages are still there.
                if bind:
                    self._volumes.discard(self._volumes.key_of(volume))
                continue
            place = volume.place
            yield volume
        loose: list[Sample] = []
        size = 0
        for page in self._pages.after(repo, place):
            yield page
            if not bind or page.place >= settled:
                continue
            page_size = len(msgspec.json.encode(page.samples))
            if loose and size + page_size > VOLUME_BYTES:
                self._bind(JobLogPage(repo, place, tuple(loose)))
                loose, size = [], 0
            loose += page.samples
            place, size = page.place, size + page_size
        if loose:
            self._bind(JobLogPage(repo, place, tuple(loose)))

    def _bind(self, volume: JobLogPage) -> None:
        if not self._volumes.create(volume):
            # In the place of one that was discarded.
            self._volumes.upsert(self._volumes.key_of(volume), lambda stored: stored or volume)
