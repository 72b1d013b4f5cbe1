"""Jobs for the scorecard's tests, placed in hours before NOW, a Monday at noon."""

from datetime import UTC, datetime
from itertools import count

from crcr.config.policy_reader import read_policy
from crcr.core.conclusion import Conclusion
from crcr.core.level import Level
from crcr.evaluator.background import Background
from crcr.evaluator.samples import Sample
from crcr.evaluator.scoring import score

NOW = datetime(2026, 6, 1, 12, tzinfo=UTC).timestamp()
HOUR, DAY = 3_600, 86_400

_run_ids = count(1)


def job(ago=1, conclusion="success", *, hours=0.5, queue=60, run=None, attempt=1, name="test", pr=1, **fields):
    started = NOW - ago * HOUR
    values = {
        "run_id": run or str(next(_run_ids)),
        "attempt": attempt,
        "workflow": "CI",
        "name": name,
        "pr_number": pr,
        "conclusion": conclusion and Conclusion(conclusion),
        "started_at": started,
        "completed_at": started + hours * HOUR if conclusion else None,
        "queue_time": queue,
        "execution_time": hours * HOUR if conclusion else None,
        "received_at": None,
        "excuse": None,
        "tests": 0,
    }
    return Sample(**values | fields)


def daily(days=range(14), passed=10, **others):
    """`others` are counts by conclusion, or else fields of every job."""
    counts = {"success": passed} | {name: others.pop(name) for name in list(others) if name in list(Conclusion)}
    return [
        job(24 * day + 6, conclusion, **others) for day in days for conclusion, n in counts.items() for _ in range(n)
    ]


def card(jobs, level="L2", policy="", days=60, now=NOW, **background):
    since = NOW - days * DAY
    facts = {"level_since": since, "tenure_since": since if level != "L1" else None} | background
    return score(jobs, Background("acme/npu", Level(level), **facts), read_policy(policy.encode()), now)
