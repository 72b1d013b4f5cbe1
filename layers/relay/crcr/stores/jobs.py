"""The Jobs table: results, runs, and the counters behind the callback's limits."""

import re
from itertools import islice

from crcr.domain.errors import Malformed
from crcr.domain.events import Subject
from crcr.domain.jobs import Job, Run
from crcr.domain.limits import DISPATCH_RETENTION, RESULT_RETENTION
from crcr.domain.text import digest
from crcr.domain.times import HOUR, MINUTE, sortable
from crcr.ports.queues import QueueName
from crcr.ports.tables import Index, Key, Table
from crcr.stores.records import WorkRecords


class Jobs(WorkRecords[Job]):
    """Filed by upstream commit, so that a head's jobs can be read consistently."""

    shape = Job
    kind = "job"
    queue = QueueName.REPORT

    def key_of(self, record: Job) -> Key:
        return Key(
            _partition(record.subject, record.delivery_id),
            f"{_repo_prefix(record.repo)}{record.name_id}#{record.run_id}#{record.run_attempt}",
        )

    def _expires_at(self, record: Job) -> float:
        return record.reported_at + RESULT_RETENTION

    def _listing(self, record: Job) -> Key:
        return Key(f"jobs#{record.repo.lower()}", f"{sortable(record.reported_at)}-{digest(*self.key_of(record))}")

    def of_head(self, pr_number: int, head_sha: str) -> list[Job]:
        jobs = self._all_live(self._table.query(f"commit#{head_sha}", prefix="job#"))
        return [job for job in jobs if job.subject.pr_number == pr_number and job.subject.tests_a_pull_request]

    def of_run(self, run: Run) -> list[Job]:
        items = self._table.query(_partition(run.subject, run.delivery_id), prefix=_repo_prefix(run.repo))
        return [job for job in self._all_live(items) if job.run_id == run.run_id]

    def rivals_of(self, job: Job) -> list[Job]:
        """The other runs and attempts whose checks would have this job's name, on its pull request's head."""
        key = self.key_of(job)
        items = self._table.query(key.partition, prefix=f"{_repo_prefix(job.repo)}{job.name_id}#")
        return [
            rival
            for rival in self._all_live(item for item in items if item.key != key)
            if rival.subject.pr_number == job.subject.pr_number and rival.subject.tests_a_pull_request
        ]

    def newest_first(self, repo: str, cursor: str | None, limit: int) -> tuple[list[Job], str | None]:
        """A page, and the cursor of the next."""
        if cursor is not None and not re.fullmatch(r"[0-9]{10}\.[0-9]{6}-[0-9a-f]{20}", cursor):
            raise Malformed("cursor must be the `next` of an earlier answer")
        items = self._table.query(
            f"jobs#{repo.lower()}", index=Index.LISTING, below=cursor, descending=True, page_size=limit + 1
        )
        jobs = list(islice(self._all_live(items), limit + 1))
        return jobs[:limit], self._listing(jobs[limit - 1]).sort if len(jobs) > limit else None


class Runs(WorkRecords[Run]):
    shape = Run
    kind = "run"
    queue = QueueName.REPORT

    @staticmethod
    def key(repo: str, run_id: str) -> Key:
        return Key(f"run#{repo.lower()}#{run_id}", f"repo#{repo.lower()}")

    def key_of(self, record: Run) -> Key:
        return self.key(record.repo, record.run_id)

    def _expires_at(self, record: Run) -> float:
        return record.reported_at + RESULT_RETENTION


class Counters:
    def __init__(self, table: Table) -> None:
        self._table = table

    def count_callback(self, repo: str, now: float) -> int:
        """How many the repo has sent in this minute of the clock."""
        return self._table.add(Key(f"rate#{repo.lower()}#{int(now // MINUTE)}", "count"), 1, int(now + HOUR))

    def count_jobs(self, job: Job, amount: int) -> int:
        """How many the job's dispatch has."""
        key = Key(f"jobs#{job.repo.lower()}#{job.delivery_id}", "count")
        return self._table.add(key, amount, int(job.subject.received_at + DISPATCH_RETENTION))


def _partition(subject: Subject, delivery_id: str) -> str:
    """The deletion of a ref has no commit."""
    return f"commit#{subject.head_sha}" if subject.head_sha else f"delivery#{delivery_id}"


def _repo_prefix(repo: str) -> str:
    return f"job#{repo.lower()}#"
