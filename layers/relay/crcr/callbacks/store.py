"""Rejected callbacks, and what leads from a report to its build or job."""

from itertools import islice
from typing import Any

from msgspec import Struct

from crcr.callbacks.rejected import RejectedCallback
from crcr.core.errors import RelayError, UntrustedTrigger, WrongValue
from crcr.core.limits import RESULT_RETENTION
from crcr.core.text import clip, digest, one_line
from crcr.core.times import WEEK, sortable
from crcr.providers.callers import Sender
from crcr.results.model import Job
from crcr.storage.records import Records
from crcr.storage.tables import Index, Key, TableName

KEPT_FOR = 2 * WEEK
MOST_READ = 100


def _flag_untrusted_triggers(callbacks: dict[str, Any]) -> None:
    """The first release had no field for it, and only these words."""
    callbacks.setdefault("untrusted", callbacks["cause"].startswith("a token minted under "))


class RejectedCallbacks(Records[RejectedCallback]):
    table = TableName.JOBS
    shape = RejectedCallback
    upgrades = (_flag_untrusted_triggers,)

    def key_of(self, record: RejectedCallback) -> Key:
        return Key(f"turned-away#{self._filed(record.sender.repo or record.sender.name)}", record.kind)

    def _expires_at(self, record: RejectedCallback) -> float:
        return record.last_at + KEPT_FOR

    def _listing(self, record: RejectedCallback) -> Key:
        return Key("turned-away", sortable(record.last_at))

    def note(self, sender: Sender, answer: str, cause: str | RelayError) -> None:
        now, rule = self._clock(), cause.rule if isinstance(cause, WrongValue) else None
        words, untrusted = clip(one_line(str(cause)), 500), isinstance(cause, UntrustedTrigger)
        record = RejectedCallback(sender, answer, words, now, now, rule=rule, untrusted=untrusted)
        self.upsert(self.key_of(record), record.after)

    def newest_first(self, repo: str | None = None) -> list[RejectedCallback]:
        if repo is None:
            items = self._table.query("turned-away", index=Index.LISTING, descending=True, page_size=MOST_READ)
        else:
            items = self._table.query(f"turned-away#{self._filed(repo)}", page_size=MOST_READ)
        return sorted(self._all_live(islice(items, MOST_READ)), key=lambda record: -record.last_at)


class Build(Struct, frozen=True):
    name: str
    delivery_id: str


class Builds(Records[Build]):
    table = TableName.JOBS
    shape = Build

    def key_of(self, record: Build) -> Key:
        return Key(f"build#{record.name}", "build")

    def _expires_at(self, record: Build) -> float:
        return self._clock() + RESULT_RETENTION

    def bind(self, name: str, delivery_id: str) -> str:
        """Returns the delivery that it reported first."""
        first = Build(name, delivery_id)
        return self.upsert(self.key_of(first), lambda stored: stored or first).delivery_id


class JobLocation(Struct, frozen=True):
    repo: str
    delivery_id: str
    name_id: str
    commit_id: str = ""


class JobLocations(Records[JobLocation]):
    """A late report names a job by its delivery, which leads nowhere unless this relay dispatched it."""

    table = TableName.JOBS
    shape = JobLocation

    def key_of(self, record: JobLocation) -> Key:
        return Key(f"whereabouts#{self._filed(record.repo)}#{digest(record.delivery_id)}", record.name_id)

    def _expires_at(self, record: JobLocation) -> float:
        return self._clock() + RESULT_RETENTION

    def add(self, job: Job) -> None:
        self.save(JobLocation(job.repo, job.delivery_id, job.name_id, job.commit_id))

    def commit_of(self, repo: str, delivery_id: str, name_id: str) -> str | None:
        found = self.get(self.key_of(JobLocation(repo, delivery_id, name_id)))
        return found.commit_id if found else None
