"""How fast a downgrade frees blocked pull requests under GitHub's write limit, on simulated time.

The real handlers run on SQLite with one worker, and each call to the sandbox moves the clock on by 100 ms.
"""

import logging
import math
import sys
import tempfile
from pathlib import Path

from crcr.core.log import logger
from tests.harness.story import FOREVER, UPDATE_CHECK, running_relay, state

PULL_REQUESTS = 200
WRITES_PER_MINUTE = 180
CALL_SECONDS = 0.1


def measure(relay, failed_jobs, pull_requests=PULL_REQUESTS):
    npu = relay.backend("acme/npu", level="L4")
    relay.publish_policy(pace={"new_checks_per_hour": 0})
    prs = []
    for _ in range(pull_requests):
        relay.clock.jump(seconds=10)
        prs.append(relay.open_pr())
        for job in range(failed_jobs):
            npu.finish(prs[-1], f"job {job}", "failure")
    relay.clock.advance(minutes=15)
    assert {state(pr.gate) for pr in prs} == {"failure"}

    relay.sandbox.world.limits.writes_per_minute = WRITES_PER_MINUTE
    relay.github.intercept("", lambda _: relay.clock.jump(seconds=CALL_SECONDS), times=FOREVER)
    relay.github.exchanges.clear()
    began = relay.clock.now
    relay.downgrade(npu)
    while not relay.get("/api/v1/mending").json["done"]:
        relay.clock.advance(seconds=1)
    assert {state(check) for pr in prs for check in pr.checks.values()} == {"success", "neutral"}

    writes = relay.github.calls(UPDATE_CHECK)
    written_at = {
        call.answer.body["id"]: call.at + CALL_SECONDS - began for call in writes if call.answer.status == 200
    }
    freed_after = [max(written_at[check.id] for check in pr.checks.values()) for pr in prs]
    relay.errors_expected = True
    return {
        "writes": len(writes),
        "refused": len(writes) - len(written_at),
        "first": freed_after[-1],
        "all": max(freed_after),
        # With calls that take no time, and the whole limit spent at the start of each minute.
        "least": 60 * (math.ceil(len(written_at) / WRITES_PER_MINUTE) - 1),
    }


def main():
    logger.setLevel(logging.ERROR)
    print("| Red checks on each PR | Writes | Refused | Most recent PR free | All free | Least possible | Ratio |")
    print("|---|---|---|---|---|---|---|")
    is_on_target = True
    for failed_jobs in 1, 2, 4:
        with tempfile.TemporaryDirectory() as folder, running_relay("embedded", Path(folder)) as relay:
            result = measure(relay, failed_jobs)
        ratio = result["all"] / result["least"]
        is_on_target &= result["first"] <= 5 and ratio <= 1.2
        row = "| {jobs} | {writes:,} | {refused} | {first:.1f} s | {all:.0f} s | {least} s | {ratio:.2f} |"
        print(row.format(jobs=failed_jobs, ratio=ratio, **result))
    return 0 if is_on_target else "The targets are 5 s for the most recent pull request, and a ratio of 1.2."


if __name__ == "__main__":
    sys.exit(main())
