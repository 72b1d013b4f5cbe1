"""What one event, dispatch, job and sweep ask of AWS and GitHub, on a warm relay that forwards to the HUD."""

import json
import logging
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from benchmarks.meter import metered
from benchmarks.rig import description, repos, results
from crcr.log import logger
from crcr_cli.sandbox import Sandbox
from tests.harness.story import UPSTREAM, running_relay

JOBS_IN_A_RUN = 10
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
def _metered_relay():
    """Yields it with a function that gives the counts so far."""
    with (
        tempfile.TemporaryDirectory(prefix="crcr-bench-") as folder,
        running_relay("embedded", Path(folder), settings=Sandbox.hud_settings) as relay,
    ):
        counts = metered(relay.back_end)

        def so_far():
            calls = Counter(_party(call.path) for call in relay.github.exchanges)
            return Counter({**counts, **calls, "log_bytes": len(json.dumps(relay.logs.lines))})

        yield relay, so_far


def _party(path):
    if path.startswith("/repos/"):
        return "upstream_calls" if path.startswith(f"/repos/{UPSTREAM}/") else "backend_calls"
    return "hud_calls" if path.startswith("/hud/") else "app_calls"


def _cost_of(act, relay, so_far, settle=30):
    """The second time, when all is warm. It includes the work that follows in the next seconds, but no sweep."""
    for _ in range(2):
        before = so_far()
        act()
        for _ in range(settle):
            relay.clock.jump(seconds=1)
            relay.drain()
    return Counter({name: count - before[name] for name, count in so_far().items()})


def _combined(*terms):
    return Counter({name: sum(share * counts[name] for share, counts in terms) for name in terms[0][1]})


def _event(count, *, gate):
    with _metered_relay() as (relay, so_far):
        relay.publish_policy(gate="always" if gate else "off")
        relay.backends(repos(count))
        return _cost_of(lambda: relay.open_pr(body=description(0)), relay, so_far)


def _job(level):
    """A tenth of a run in which jobs start and end one after another, and one fails."""
    with _metered_relay() as (relay, so_far):
        backend = relay.backend("acme/npu", level=level)
        pulls = [relay.open_pr(LABEL, body=description(number)) for number in range(2)]
        relay.clock.advance(minutes=1)

        def run():
            run = backend.run(pulls.pop())
            for number in range(JOBS_IN_A_RUN):
                run.start(f"linux / test (default, {number}, {JOBS_IN_A_RUN})")
                relay.clock.jump(seconds=20)
            for number in range(JOBS_IN_A_RUN):
                is_last = number == JOBS_IN_A_RUN - 1
                report = run.complete if is_last else run.finish
                name = f"linux / test (default, {number}, {JOBS_IN_A_RUN})"
                report(name, "failure" if is_last else "success", **results(3 * is_last))
                relay.clock.jump(seconds=20)

        return _combined((1 / JOBS_IN_A_RUN, _cost_of(run, relay, so_far)))


def _sweep():
    with _metered_relay() as (relay, so_far):
        relay.backends(repos(10))
        relay.clock.advance(minutes=11)

        def two_sweeps():
            for _ in range(2):
                relay.clock.jump(minutes=1)
                relay.sweep()

        return _combined((1 / 2, _cost_of(two_sweeps, relay, so_far, settle=0)))


def measure():
    logger.registered_handler.setLevel(logging.ERROR)
    few, many = _event(10, gate=True), _event(30, gate=True)
    dispatch = _combined((1 / 20, many), (-1 / 20, few))
    return {
        "An event, with its gate": _combined((1, few), (-10, dispatch)),
        "Each of its dispatches": dispatch,
        **{f"A job at {level}": _job(level) for level in ("L2", "L3", "L4")},
        "A sweep": _sweep(),
    }


def show(counts):
    print("| |", " | ".join(COLUMNS.values()), "|\n|" + "---|" * (len(COLUMNS) + 1))
    for name, each in counts.items():
        print(f"| {name} |", " | ".join(f"{round(each[column], 1) + 0:g}" for column in COLUMNS), "|")
