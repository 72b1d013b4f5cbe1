"""In the Jobs table: runs that report themselves, and the way to a job that has no dispatch."""

from itertools import islice

from msgspec import Struct

from crcr.core.limits import RESULT_RETENTION
from crcr.core.text import digest
from crcr.core.times import sortable
from crcr.results.model import Job
from crcr.results.self_runs import SelfRun
from crcr.storage.records import Records, WorkRecords
from crcr.storage.tables import Index, Key


class SelfRuns(WorkRecords[SelfRun]):
    shape = SelfRun
    kind = "self_run"
    names_a_repo = True

    def key(self, repo: str, run_id: str) -> Key:
        return Key(f"self-run#{run_id}", f"repo#{self._filed(repo)}")

    def key_of(self, record: SelfRun) -> Key:
        return self.key(record.repo, record.run_id)

    def _expires_at(self, record: SelfRun) -> float:
        return record.reported_at + RESULT_RETENTION

    def _listing(self, record: SelfRun) -> Key | None:
        return Key(f"self-runs#{self._filed(record.repo)}", sortable(record.reported_at)) if record.jobs else None

    def newest(self, repo: str, count: int) -> list[SelfRun]:
        partition = f"self-runs#{self._filed(repo)}"
        items = self._table.query(partition, index=Index.LISTING, descending=True, page_size=count)
        return list(self._all_live(islice(items, count)))


class Whereabouts(Struct, frozen=True):
    repo: str
    delivery_id: str
    name_id: str
    commit_id: str = ""


class Directory(Records[Whereabouts]):
    """A late report names a job by its delivery, which leads nowhere unless this relay dispatched it."""

    shape = Whereabouts

    def key_of(self, record: Whereabouts) -> Key:
        return Key(f"whereabouts#{self._filed(record.repo)}#{digest(record.delivery_id)}", record.name_id)

    def _expires_at(self, record: Whereabouts) -> float:
        return self._clock() + RESULT_RETENTION

    def enter(self, job: Job) -> None:
        self.save(Whereabouts(job.repo, job.delivery_id, job.name_id, job.commit_id))

    def commit_of(self, repo: str, delivery_id: str, name_id: str) -> str | None:
        found = self.get(self.key_of(Whereabouts(repo, delivery_id, name_id)))
        return found.commit_id if found else None
