"""100 events and 10,000 callbacks over 100 repos, and ten times that, with no delay, limit or pacing."""

import sys
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor

from benchmarks.rig import description, repos, results, running, wait_for

NAMES = repos(100)
LABEL = "ciflow/crcr/npu"
LEVELS = {"L4": NAMES[:5], "L3": {"npu": dict.fromkeys(NAMES[5:20])}, "L2": NAMES[20:]}
WITH_CHECKS = 20
SENDERS = 8
# Pull requests whose checks may be outstanding when the next is opened.
MOST_BEHIND = 5


def conclusion_of(pr, number):
    return "failure" if (pr.number + number) % 20 == 0 else "success"


def is_settled(pr):
    wanted = {f"crcr/{name}/CI/test": conclusion_of(pr, number) for number, name in enumerate(NAMES[:WITH_CHECKS])}
    wanted["crcr/gate"] = "failure" if "failure" in list(wanted.values())[:5] else "success"
    return {name: check.conclusion for name, check in pr.checks.items()} == wanted


def forget(rig, pr):
    """Or the sandbox would slow down, and that would be measured."""
    with rig.sandbox.world.lock:
        for check in pr.check_runs:
            del rig.sandbox.upstream.repo.check_runs[check.id]
    rig.sandbox.api.exchanges.clear()


def stored_jobs(rig, name):
    rows, cursor = [], ""
    while cursor is not None:
        page = rig.get(f"/api/v1/repos/{name}/jobs?limit=500&cursor={cursor}")
        rows, cursor = rows + page["jobs"], page["next"]
    return len({row["pr_number"] for row in rows if row["status"] == "completed"})


def measure(events):
    with running(LEVELS, call_seconds=0) as rig, ThreadPoolExecutor(SENDERS) as pool:
        backends = [rig.sandbox.backend(name) for name in NAMES]
        unsettled = deque()

        def report(pr, number):
            backend = backends[number]
            wait_for(lambda: backend.repo.dispatches)
            run = backend.new_run(pr)
            conclusion = conclusion_of(pr, number)
            reply = run.complete("test", conclusion, **results(3 if conclusion == "failure" else 0))
            return reply.status == 200 and backend.repo.dispatches.pop() and not backend.repo.dispatches

        def settle(down_to):
            while len(unsettled) > down_to:
                wait_for(lambda: is_settled(unsettled[0]))
                forget(rig, unsettled.popleft())

        began = time.perf_counter()
        for event in range(events):
            pr = rig.sandbox.upstream.open_pr([LABEL], body=description(event))
            if not all(pool.map(report, [pr] * len(NAMES), range(len(NAMES)))):
                raise SystemExit("a callback was refused, or a dispatch came twice")
            unsettled.append(pr)
            settle(MOST_BEHIND)
        settle(0)
        seconds, megabytes = time.perf_counter() - began, rig.peak_megabytes()
        lost = sum(events - stored_jobs(rig, name) for name in NAMES) + sum(rig.get("/health")["given_up"].values())
    each = seconds / events
    cells = f"{events:,}", f"{events * len(NAMES):,}", lost, f"{seconds:.0f} s", f"{each:.2f} s", f"{megabytes:.0f} MB"
    print("|", " | ".join(map(str, cells)), "|", flush=True)
    return lost, each, megabytes


def main(events=100):
    print("| Events | Callbacks | Lost | Time | For each event, with its callbacks | Peak memory |")
    print("|---|---|---|---|---|---|")
    (lost, *small), (lost_too, *large) = measure(events), measure(10 * events)
    time_ratio, memory_ratio = (big / little for big, little in zip(large, small, strict=True))
    print(f"Ratios: time {time_ratio:.2f}, memory {memory_ratio:.2f}")
    if lost or lost_too or max(time_ratio, memory_ratio) > 1.5:
        raise SystemExit("a target was missed")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
