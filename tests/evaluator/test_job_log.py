import time
from types import SimpleNamespace

from msgspec.structs import replace

from crcr.evaluator.job_log import JobLog
from crcr.storage.session import Storage
from crcr.storage.tables import TableName
from tests.evaluator.jobs import job


class CountingReads:
    def __init__(self, table):
        self._table, self.items = table, 0

    def __getattr__(self, name):
        return getattr(self._table, name)

    def query(self, *arguments, **options):
        for item in self._table.query(*arguments, **options):
            self.items += 1
            yield item


def test_a_second_evaluation_reads_a_few_volumes_and_what_is_new(side, traveller):
    table = CountingReads(side[0].table(TableName.JOBS))
    job_log, since = JobLog(Storage(SimpleNamespace(table=lambda _: table), time.time)), time.time() - 1
    jobs = [job(name=f"{number}" * 2_000) for number in range(10, 110)]
    for each in jobs:
        job_log.append("Acme/NPU", [each])
    traveller.shift(3_600)
    assert len(job_log.read("acme/npu", since, unread_since=0)) == table.items == 100

    changed = replace(jobs[0], conclusion="failure")
    job_log.append("acme/npu", [changed])
    table.items = 0
    found = job_log.read("acme/npu", since, unread_since=since)
    assert (sorted(found, key=lambda each: each.name), table.items) == (
        sorted([changed, *jobs[1:]], key=lambda each: each.name),
        3,
    )
