"""How the work for each job grows with the size of its run, and with a backlog of checks that wait for the pace."""

import logging
import math

from benchmarks import requests_made
from crcr.core.log import logger

RUN_SIZES = 10, 200
BACKLOGS = 1_000, 10_000
JOBS_ON_A_PULL = 100


def backlog(checks, per_minute=180):
    """That many results arrive at once. Returns the passes that it took to write their checks, and the minutes."""
    with requests_made.metered_relay() as (relay, meter):
        relay.sandbox.world.limits.calls_per_hour = 10 * checks + 5_000
        relay.publish_policy(pace={"check_writes_per_minute": per_minute, "new_checks_per_hour": 0})
        backend = relay.backend("acme/npu", level="L3")
        relay.clock.advance(minutes=11)
        pulls = [relay.open_pr(requests_made.LABEL) for _ in range(math.ceil(checks / JOBS_ON_A_PULL))]
        with relay.workers_held():
            for number in range(checks):
                assert backend.finish(pulls[number // JOBS_ON_A_PULL], f"test {number}").status == 200
                # Within the limit on callbacks.
                relay.clock.jump(seconds=0.06)
            began_at, before = relay.clock.now, meter.counts["leases"]
        while (minutes := (relay.clock.now - began_at) / 60) < checks and _written(relay) < checks:
            for _ in range(60):
                relay.clock.jump(seconds=1)
                relay.drain()
            relay.sweep()
        assert _written(relay) == checks
        return meter.counts["leases"] - before, minutes


def _written(relay):
    return len(relay.upstream.repo.check_runs)


def main():
    logger.registered_handler.setLevel(logging.ERROR)
    print("| Read units for each job at L4 |", " | ".join(f"{size} jobs" for size in RUN_SIZES), "| Ratio |")
    print("|---|---|---|---|")
    for name, at_once in ("All at once", None), ("Eight at a time", 8), ("One at a time", 1):
        small, large = (requests_made.job("L4", jobs=size, at_once=at_once)["read_units"] for size in RUN_SIZES)
        print(f"| {name} | {small:.1f} | {large:.1f} | {large / small:.2f} |", flush=True)
    print("\n| Checks waiting | Passes for each | Minutes |\n|---|---|---|")
    for checks in BACKLOGS:
        passes, minutes = backlog(checks)
        print(f"| {checks:,} | {passes / checks:.2f} | {minutes:.0f} |", flush=True)


if __name__ == "__main__":
    main()
