"""A made-up export, for the demo, the example and the benchmarks. None of it is real data."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from crcr.core.times import DAY, MINUTE, utc

JOBS = ("build", "test (ops)", "test (distributed)")


@dataclass(frozen=True)
class Character:
    repo: str
    level: str
    failure_rate: float = 0.02
    jobs: tuple[str, ...] = JOBS
    minutes: float = 30  # for a job
    bad_days: tuple[range, ...] = ()  # on which its last job mostly fails


def generate(
    characters: list[Character], end: float, days: int, events_a_day: int, seed: int = 1, workflow: str = "CI"
) -> Iterator[dict[str, Any]]:
    """Rows as PyTorch's HUD gives them, oldest first."""
    chance = random.Random(seed)
    run_id = 20_000_000_000
    for event in range(days * events_a_day):
        at = end - days * DAY + event * DAY / events_a_day
        sha = f"{chance.getrandbits(160):040x}"
        for each in characters:
            run_id += 1
            started = at + chance.randrange(MINUTE, 15 * MINUTE)
            for job in each.jobs:
                is_bad = job == each.jobs[-1] and any(event // events_a_day in bad for bad in each.bad_days)
                seconds = round(each.minutes * MINUTE * chance.uniform(0.7, 1.3))
                yield {
                    "downstream_repo": each.repo,
                    "downstream_repo_level": each.level,
                    "event_type": "pull_request",
                    "delivery_id": f"generated-{event}",
                    "pr_number": 1_000 + event // 2,
                    "pytorch_head_sha": sha,
                    "workflow_name": workflow,
                    "job_name": job,
                    "run_id": str(run_id),
                    "run_attempt": 1,
                    "status": "completed",
                    "conclusion": "failure" if chance.random() < (0.7 if is_bad else each.failure_rate) else "success",
                    "started_at": _clickhouse(started),
                    "completed_at": _clickhouse(started + seconds),
                    "queue_time": round(started - at, 1),
                    "execution_time": float(seconds),
                }
                started += seconds + MINUTE


def _clickhouse(time: float) -> str:
    return f"{utc(time):%Y-%m-%d %H:%M:%S}.000000000"
