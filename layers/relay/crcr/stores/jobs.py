"""The Jobs table: results, runs, gates, and the counters behind the callback's limits."""

from collections.abc import Iterator

from crcr.domain.events import Subject
from crcr.domain.gates import Gate
from crcr.domain.jobs import Job, Run
from crcr.domain.limits import DISPATCH_RETENTION, RESULT_RETENTION
from crcr.domain.text import digest
from crcr.domain.times import HOUR, MINUTE, sortable
from crcr.ports.tables import Index, Key, Table
from crcr.stores.records import WorkRecords


class Jobs(WorkRecords[Job]):
    """Filed by upstream commit, so that a head's jobs can be read consistently."""

    shape = Job
    kind = "job"
    due_shards = 4

    def key_of(self, record: Job) -> Key:
        return Key(
            _partition(record.subject, record.delivery_id),
            f"{_repo_prefix(record.repo)}{record.name_id}#{record.run_id}#{record.run_attempt}",
        )

    def _expires_at(self, record: Job) -> float:
        return record.reported_at + RESULT_RETENTION

    def _listing(self, record: Job) -> Key:
        return Key(f"jobs#{record.repo.lower()}", self.place_of(record))

    def place_of(self, job: Job) -> str:
        return f"{sortable(job.reported_at)}-{digest(*self.key_of(job))}"

    def of_commit(self, sha: str, repo: str | None = None) -> list[Job]:
        """Those that test it for a pull request."""
        items = self._table.query(f"commit#{sha}", prefix=_repo_prefix(repo) if repo else "job#")
        return [job for job in self._all_live(items) if job.can_have_check]

    def on_commit(self, commit: str, repo: str | None = None, name_id: str = "") -> list[Job]:
        """Every one, for showing. `commit` is a job's `commit_id`."""
        partition = f"delivery#{commit.removeprefix('~')}" if commit.startswith("~") else f"commit#{commit}"
        prefix = _repo_prefix(repo) + (name_id and f"{name_id}#") if repo else "job#"
        return list(self._all_live(self._table.query(partition, prefix=prefix, page_size=1_000)))

    def of_run(self, run: Run) -> list[Job]:
        items = self._table.query(_partition(run.subject, run.delivery_id), prefix=_repo_prefix(run.repo))
        return [job for job in self._all_live(items) if job.run_id == run.run_id]

    def rivals_of(self, job: Job) -> list[Job]:
        """The other runs and attempts whose checks would have this job's name, on its commit."""
        key = self.key_of(job)
        items = self._table.query(key.partition, prefix=f"{_repo_prefix(job.repo)}{job.name_id}#")
        rivals = self._all_live(item for item in items if item.key != key)
        return [rival for rival in rivals if rival.can_have_check]

    def newest_first(self, repo: str, cursor: str | None, size: int) -> Iterator[Job]:
        partition = f"jobs#{repo.lower()}"
        return self._all_live(
            self._table.query(partition, index=Index.LISTING, below=cursor, descending=True, page_size=size + 1)
        )


class Runs(WorkRecords[Run]):
    shape = Run
    kind = "run"

    @staticmethod
    def key(repo: str, run_id: str) -> Key:
        return Key(f"run#{repo.lower()}#{run_id}", f"repo#{repo.lower()}")

    def key_of(self, record: Run) -> Key:
        return self.key(record.repo, record.run_id)

    def _expires_at(self, record: Run) -> float:
        return record.reported_at + RESULT_RETENTION


class Gates(WorkRecords[Gate]):
    shape = Gate
    kind = "gate"

    @staticmethod
    def key(head_sha: str) -> Key:
        return Key(f"commit#{head_sha}", "gate")

    def key_of(self, record: Gate) -> Key:
        return self.key(record.head_sha)

    def _expires_at(self, record: Gate) -> float | None:
        return None if record.open_prs else self._clock() + RESULT_RETENTION

    def _listing(self, record: Gate) -> Key | None:
        return Key("blocking-gates", record.head_sha) if record.blocked_by else None

    def blocking(self) -> list[Gate]:
        return list(self._all_live(self._table.query("blocking-gates", index=Index.LISTING, page_size=1_000)))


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
