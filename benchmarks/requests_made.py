"""What one event, dispatch, job and sweep ask of AWS and GitHub, on a warm relay that forwards to the HUD."""

import json
import logging
import math
import tempfile
from collections import Counter
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from benchmarks.meter import metered
from benchmarks.rig import description, repos, results
from crcr.core.log import logger
from crcr_sandbox import Sandbox
from tests.harness.story import UPSTREAM, running_relay

JOBS_IN_A_RUN = 10
# Past the resyncs after a change of the allowlist and a run's look for silent jobs, and short of a gate's deadline.
HORIZON = 45 * 60
LABEL = "ciflow/crcr/npu"
COLUMNS = {
    "table_requests": "DynamoDB requests",
    "read_units": "Read units",
    "write_units": "Write units",
    "messages": "SQS messages",
    "upstream_calls": "Calls on the upstream",
    "backend_calls": "Calls on the backend",
}


@contextmanager
def metered_relay():
    with (
        tempfile.TemporaryDirectory(prefix="crcr-bench-") as folder,
        running_relay("embedded", Path(folder), settings=Sandbox.hud_settings) as relay,
    ):
        yield relay, _Meter(relay)


class _Meter:
    def __init__(self, relay):
        self._relay = relay
        self.counts = metered(relay.back_end)

    def cost_of(self, act):
        """The second time, when all is warm, with all the work that follows from it and none that came before."""
        for _ in range(2):
            self._finish_work()
            before = self._so_far()
            act()
            of_sweeps = self._finish_work()
        return _combined((1, self._so_far()), (-1, before), (-1, of_sweeps))

    def _so_far(self):
        calls = Counter(_party(call.path) for call in self._relay.github.exchanges)
        return Counter({**self.counts, **calls, "log_bytes": len(json.dumps(self._relay.logs.lines))})

    def _finish_work(self):
        """Returns what the sweeps for it cost, but for their messages: those run each minute anyway."""
        relay, of_sweeps = self._relay, Counter()
        while (due := min(relay.back_end.due_times(), default=math.inf)) < relay.clock.now + HORIZON:
            relay.clock.jump(seconds=max(1, math.ceil(due - relay.clock.now)))
            relay.drain()
            if min(relay.back_end.due_times(), default=math.inf) <= relay.clock.now:
                before = self._so_far()
                relay.back_end.sweep()
                of_sweeps += self._so_far() - before
                relay.drain()
        del of_sweeps["messages"], of_sweeps["sends"]
        return of_sweeps


def _party(path):
    if path.startswith("/repos/"):
        return "upstream_calls" if path.startswith(f"/repos/{UPSTREAM}/") else "backend_calls"
    return "hud_calls" if path.startswith("/hud/") else "app_calls"


def _combined(*terms):
    return Counter({name: sum(share * counts[name] for share, counts in terms) for name in terms[0][1]})


def _event(count, *, gate):
    with metered_relay() as (relay, meter):
        relay.publish_policy(gate="always" if gate else "off")
        relay.backends(repos(count))
        return meter.cost_of(lambda: relay.open_pr(body=description(0)))


def job(level, open_pulls=2, jobs=JOBS_IN_A_RUN, at_once=None):
    """One job's share of a run in which a report comes every 20 seconds, and the last job fails."""
    with metered_relay() as (relay, meter):
        backend = relay.backend("acme/npu", level=level)
        pulls = [relay.open_pr(LABEL, body=description(number)) for number in range(open_pulls)]

        def run():
            run = backend.run(pulls.pop())
            names = [f"linux / test (default, {number}, {jobs})" for number in range(jobs)]
            waiting = iter(names)
            for name in islice(waiting, at_once):
                run.start(name)
                relay.clock.jump(seconds=20)
            for name in names:
                is_last = name == names[-1]
                report = run.complete if is_last else run.finish
                report(name, "failure" if is_last else "success", **results(3 * is_last))
                relay.clock.jump(seconds=20)
                for following in islice(waiting, 1):
                    run.start(following)
                    relay.clock.jump(seconds=20)

        return _combined((1 / jobs, meter.cost_of(run)))


def _sweep():
    with metered_relay() as (relay, meter):
        relay.backends(repos(10))

        def two_sweeps():
            for _ in range(2):
                relay.clock.jump(minutes=1)
                relay.sweep()

        return _combined((1 / 2, meter.cost_of(two_sweeps)))


def event_and_dispatch():
    few, many = _event(10, gate=True), _event(30, gate=True)
    dispatch = _combined((1 / 20, many), (-1 / 20, few))
    return _combined((1, few), (-10, dispatch)), dispatch


def measure():
    logger.registered_handler.setLevel(logging.ERROR)
    event, dispatch = event_and_dispatch()
    return {
        "An event, with its gate": event,
        "Each of its dispatches": dispatch,
        **{f"A job at {level}": job(level) for level in ("L2", "L3", "L4")},
        "A sweep": _sweep(),
    }


def show(counts):
    print("| |", " | ".join(COLUMNS.values()), "|\n|" + "---|" * (len(COLUMNS) + 1))
    for name, each in counts.items():
        print(f"| {name} |", " | ".join(f"{round(each[column], 1) + 0:g}" for column in COLUMNS), "|")
