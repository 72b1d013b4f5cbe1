"""Which of each repo's runs count on each commit."""

from crcr.core.limits import RESULT_RETENTION
from crcr.results.model import Job
from crcr.runs.selection import CountedRuns
from crcr.storage.tables import Key, TableName
from crcr.tasks.store import TaskStore


class CountedRunLists(TaskStore[CountedRuns]):
    table = TableName.JOBS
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
