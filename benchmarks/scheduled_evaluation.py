"""One step of the scheduled benchmark in evaluate.py: the real evaluate handler, on SQLite."""

import json
import random
import resource
import sys
import time
from pathlib import Path

# On AWS the function has these in memory too.
import crcr.aws.platform  # noqa: F401
from crcr.app import sweep
from crcr.app.wiring import Relay
from crcr.app.workers import create_evaluate
from crcr.core.conclusion import Conclusion
from crcr.core.settings import Settings
from crcr.evaluator.job_log import JobLog
from crcr.evaluator.samples import Sample
from crcr.evaluator.store import Scorecards
from crcr.tasks.queues import QueueName
from crcr_cli.embedded.platform import EmbeddedPlatform
from crcr_cli.embedded.sqlite import Database

END = 1_780_272_000
REPO = "acme/npu"
JOBS_A_RUN, RUNS_AN_HOUR, HOURS = 10, 30, 21 * 24


class CountingDatabase(Database):
    items = size = 0

    def execute(self, sql, values):
        rows = super().execute(sql, values)
        if sql.startswith("SELECT"):
            self.items += len(rows)
            self.size += sum(len(row[3] or b"") for row in rows)
        return rows


def enter_hour(relay, clock, hour):
    """Each job's start and end, as the reporter enters them."""
    chance = random.Random(hour)
    for run in range(hour * RUNS_AN_HOUR, (hour + 1) * RUNS_AN_HOUR):
        clock[0] = received = END + run * 3_600 / RUNS_AN_HOUR - 600
        for job in range(JOBS_A_RUN):
            started, seconds = received + chance.uniform(1, 60), chance.uniform(10, 60)
            names = (
                str(30_000_000_000 + run),
                1,
                "CI",
                f"linux-jammy-py3.12 / test (default, {job}, 10)",
                90_000 + run // 3,
            )
            ending = Conclusion.FAILURE if chance.random() < 0.03 else Conclusion.SUCCESS
            relay[JobLog].append(
                REPO, [Sample(*names, None, started, None, started - received, None, received, None, 0)]
            )
            times = started, started + seconds, started - received, seconds, received
            relay[JobLog].append(REPO, [Sample(*names, ending, *times, None, 1_200)], turn=1)


def main(step, folder, hours=HOURS):
    clock = [END]
    (folder / "scheduled.yml").write_text(f"L4: [{REPO}]")
    settings = Settings({"UPSTREAM_REPO": "a/b", "GITHUB_APP_ID": "1", "ALLOWLIST_URL": str(folder / "scheduled.yml")})
    database = CountingDatabase(folder / "crcr.sqlite3")
    database.execute("PRAGMA synchronous = OFF", [])
    platform = EmbeddedPlatform(settings, database, lambda: clock[0])
    relay = Relay(settings, platform, lambda: clock[0])
    if step == "fill":
        sweep.create(relay)({}, None)
    for hour in {"fill": range(-hours, 0), "first": [], "next": [0]}[step]:
        enter_hour(relay, clock, hour)
    if step == "fill":
        return {}
    clock[0] = END + (3_600 if step == "next" else 0)
    handler, began, database.items, database.size = create_evaluate(relay), time.perf_counter(), 0, 0
    handler({}, None)
    record = {"messageId": "1", "body": platform.queue(QueueName.EVALUATE).take().body}
    assert handler({"Records": [record]}, None) == {"batchItemFailures": []}
    return {
        "seconds": time.perf_counter() - began,
        "items": database.items,
        "megabytes": database.size / 1e6,
        "memory": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        "jobs": relay[Scorecards].last_of(REPO).card.metrics.jobs,
    }


if __name__ == "__main__":
    print(json.dumps(main(sys.argv[1], Path(sys.argv[2]))))
