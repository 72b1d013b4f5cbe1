"""The Jobs table: results, runs, gates, and the counters behind the callback's limits."""

from collections.abc import Iterator

from msgspec import Struct

from crcr.core.limits import DISPATCH_RETENTION, RESULT_RETENTION
from crcr.core.text import digest
from crcr.core.times import HOUR, MINUTE, sortable
from crcr.gate.model import Gate
from crcr.hud.rows import Forward
from crcr.results.model import Job, Run, commit_id
from crcr.runs.selection import CountedRuns
from crcr.storage.records import Records, Versioned, WorkRecords
from crcr.storage.tables import Index, Item, Key, Table
from crcr.timeouts.silence import run_as_of


class Jobs(WorkRecords[Job]):
    """Filed by upstream commit, so that a head's jobs can be read consistently."""

    shape = Job
    kind = "job"
    bears_on_checks = True
    due_shards = 4
    names_a_repo = True

    def key_of(self, record: Job) -> Key:
        # A self-report's run is not bound to one delivery.
        delivery = f"#{digest(record.delivery_id)}" if record.subject.is_self_report else ""
        leg = record.leg and f"#{record.leg}"
        sort = f"{self._prefix(record.repo, record.name_id)}{record.run_id}#{record.run_attempt}{delivery}{leg}"
        return Key(_partition(record.commit_id), sort)

    def _expires_at(self, record: Job) -> float:
        return record.reported_at + RESULT_RETENTION

    def _listing(self, record: Job) -> Key | None:
        return None if record.unconfirmed else Key(f"jobs#{self._filed(record.repo)}", self.place_of(record))

    def place_of(self, job: Job) -> str:
        return f"{sortable(job.reported_at)}-{digest(*self.key_of(job))}"

    def of_commit(self, sha: str, repo: str | None = None) -> list[Job]:
        """Those that test it for a pull request."""
        return [job for job in self._filed_under(sha, repo) if job.can_have_check]

    def on_commit(self, commit: str, repo: str | None = None, name_id: str = "") -> list[Job]:
        """Every one that may be shown. `commit` is a job's `commit_id`."""
        return [job for job in self._filed_under(commit, repo, name_id) if not job.unconfirmed]

    def of_run(self, run: Run) -> list[Job]:
        jobs = self._filed_under(commit_id(run.subject, run.delivery_id, run.run_id), run.repo)
        return [job for job in jobs if job.run_id == run.run_id]

    def namesakes(self, commit: str, repo: str, name_id: str) -> list[Versioned[Job]]:
        items = self._table.query(_partition(commit), prefix=self._prefix(repo, name_id))
        return [Versioned(item.version, job) for item in items if (job := self._live(item))]

    def rivals_of(self, job: Job) -> list[Job]:
        """The other runs and attempts whose checks would have this job's name, on its commit."""
        namesakes = self._filed_under(job.commit_id, job.repo, job.name_id)
        return [each for each in namesakes if each.can_have_check and self.key_of(each) != self.key_of(job)]

    def newest_first(self, repo: str, cursor: str | None, size: int) -> Iterator[Job]:
        partition = f"jobs#{self._filed(repo)}"
        return self._all_live(
            self._table.query(partition, index=Index.LISTING, below=cursor, descending=True, page_size=size + 1)
        )

    def _filed_under(self, commit: str, repo: str | None, name_id: str = "") -> Iterator[Job]:
        prefix = self._prefix(repo, name_id) if repo else "job#"
        return self._all_live(self._table.query(_partition(commit), prefix=prefix, page_size=1_000))

    def _prefix(self, repo: str, name_id: str) -> str:
        return f"job#{self._filed(repo)}#{name_id and f'{name_id}#'}"


class Runs(WorkRecords[Run]):
    shape = Run
    kind = "run"
    has_deadlines = True
    bears_on_checks = True
    names_a_repo = True

    def key(self, repo: str, run_id: str) -> Key:
        return Key(f"run#{self._filed(repo)}#{run_id}", f"repo#{self._filed(repo)}")

    def _live(self, item: Item | None) -> Run | None:
        run = super()._live(item)
        return run and run_as_of(run, self._clock())

    def key_of(self, record: Run) -> Key:
        return self.key(record.repo, record.run_id)

    def _expires_at(self, record: Run) -> float:
        return record.reported_at + RESULT_RETENTION


class CountedRunLists(WorkRecords[CountedRuns]):
    shape = CountedRuns
    kind = "counted_runs"
    bears_on_checks = True
    calls_a_backend = True
    names_a_repo = True

    def key(self, head_sha: str, repo: str) -> Key:
        return Key(f"commit#{head_sha}", f"runs#{self._filed(repo)}")

    def key_of(self, record: CountedRuns) -> Key:
        return self.key(record.head_sha, record.repo)

    def _expires_at(self, record: CountedRuns) -> float:
        return self._clock() + RESULT_RETENTION

    def of(self, job: Job) -> CountedRuns:
        return self.get(self.key(job.commit_id, job.repo)) or CountedRuns.unknown(job)


class Build(Struct, frozen=True):
    name: str
    delivery_id: str


class Builds(Records[Build]):
    shape = Build

    def key_of(self, record: Build) -> Key:
        return Key(f"build#{record.name}", "build")

    def _expires_at(self, record: Build) -> float:
        return self._clock() + RESULT_RETENTION

    def bind(self, name: str, delivery_id: str) -> str:
        """Returns the delivery that it reported first."""
        first = Build(name, delivery_id)
        return self.upsert(self.key_of(first), lambda stored: stored or first).delivery_id


class Forwards(WorkRecords[Forward]):
    shape = Forward
    kind = "forward"
    names_a_repo = True

    def key_of(self, record: Forward) -> Key:
        return Key(f"forward#{digest(*record.job_key)}", "forward#hud")

    def _expires_at(self, record: Forward) -> float:
        return self._clock() + DISPATCH_RETENTION


class Gates(WorkRecords[Gate]):
    shape = Gate
    kind = "gate"
    has_deadlines = True
    bears_on_checks = True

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

    def count_jobs(self, job: Job, amount: int, *, is_rerun: bool = False) -> int:
        """How many the job's dispatch has, or the run if there was none."""
        cause = job.commit_id if job.subject.is_self_report else job.delivery_id
        key = Key(f"jobs#{job.repo.lower()}#{cause}", "reruns" if is_rerun else "count")
        return self._table.add(key, amount, int(job.subject.received_at + DISPATCH_RETENTION))


def _partition(commit: str) -> str:
    kind = {"~": "delivery", "@": "self-run"}.get(commit[:1])
    return f"{kind}#{commit[1:]}" if kind else f"commit#{commit}"
