"""`crcr serve` in a process of its own, which is killed or runs out of disk."""

import math
import resource
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import requests

from crcr_sandbox.exchange import refusal
from tests.harness.processes import PATIENCE, eventually, serving
from tests.harness.story import CREATE_CHECK, DISPATCH

REPOS = "acme/npu", "bigchip/xpu"
UNLIMITED = resource.RLIM_INFINITY


@pytest.fixture
def backends(sandbox):
    sandbox.publish_allowlist(f"L4: [{', '.join(REPOS)}]".encode())
    return [sandbox.backend(name) for name in REPOS]


@pytest.fixture
def unpaced(sandbox):
    return {"POLICY_URL": sandbox.publish_policy(b"pace: {check_writes_per_minute: 0}")}


def have_all(backends, deliveries):
    ids = {delivery.id for delivery in deliveries}
    return all(ids <= {each["delivery_id"] for each in backend.received} for backend in backends)


def shown(pr, job):
    check = pr.checks.get(f"crcr/{REPOS[0]}/CI/{job}")
    return check and check.conclusion


def hold_answers(sandbox, pattern, released):
    """GitHub does the work, and its caller hears nothing until then. Returns the calls that are held."""
    held = []
    sandbox.api.intercept(pattern, lambda call: (held.append(call), released.wait(PATIENCE)), after_work=True, times=2)
    return held


@pytest.mark.slow
def test_a_kill_under_load_loses_nothing_that_was_acknowledged(sandbox, backends, unpaced, tmp_path):
    events, results, released = [], {}, threading.Event()

    def open_pull_requests():
        with suppress(requests.RequestException):
            while True:
                delivery = sandbox.upstream.open_pr().opened
                assert delivery.reply.status == 202
                events.append(delivery)

    def report_jobs(run, conclusion):
        with suppress(requests.RequestException):
            for job in (f"{conclusion} {number}" for number in range(1_000)):
                assert run.start(job).status == 200
                assert run.finish(job, conclusion).status == 200
                results[job] = conclusion

    with ThreadPoolExecutor() as senders, serving(sandbox, tmp_path, unpaced) as server:
        pr = sandbox.upstream.open_pr()
        eventually(lambda: have_all(backends, [pr.opened]) and pr.gate)
        slowness = sandbox.api.intercept("(POST|PATCH) /repos/", lambda _: time.sleep(0.1), times=math.inf)
        held = [hold_answers(sandbox, pattern, released) for pattern in (DISPATCH, CREATE_CHECK)]
        load = [senders.submit(report_jobs, backends[0].run(pr), each) for each in ("success", "failure")]
        load.append(senders.submit(open_pull_requests))
        eventually(lambda: len(events) >= 10 and len(results) >= 10 and all(held))
        # From here on the relay can only take work in, so some is sure to be outstanding.
        outage = sandbox.api.fail("(POST|PATCH) /repos/", times=math.inf)
        enough_events, enough_results = len(events) + 2, len(results) + 3
        eventually(lambda: len(events) >= enough_events and len(results) >= enough_results)
        server.kill()
    for sender in load:
        sender.result()
    assert not have_all(backends, events)
    assert any(shown(pr, job) != conclusion for job, conclusion in results.items())

    released.set()
    slowness.stop()
    outage.stop()
    with serving(sandbox, tmp_path, unpaced):
        eventually(lambda: have_all(backends, events))
        eventually(lambda: all(shown(pr, job) == conclusion for job, conclusion in results.items()))
        eventually(lambda: pr.gate.conclusion == "failure")


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="only Linux can limit another process's files")
@pytest.mark.slow
def test_a_full_disk_acknowledges_nothing_and_is_outlived_without_a_restart(sandbox, backends, unpaced, tmp_path):
    def health():
        return sandbox.wire.send("GET", "/health", {}, b"")

    def fail_once_released(call):
        held.append(call)
        released.wait(PATIENCE)
        return refusal(502, "Server Error")

    held, released = [], threading.Event()
    with serving(sandbox, tmp_path, unpaced) as server:
        pr = sandbox.upstream.open_pr()
        eventually(lambda: have_all(backends, [pr.opened]) and pr.gate)
        # This worker will hold a claim that it cannot release, on a check that is still to be written.
        sandbox.api.intercept(CREATE_CHECK, fail_once_released)
        assert backends[0].finish(pr, "before", "failure").status == 200
        eventually(lambda: held)
        outage = sandbox.api.fail(DISPATCH, times=math.inf)

        # The disk fills up in the middle of a write.
        room = (tmp_path / "data" / "crcr.sqlite3-wal").stat().st_size + 100_000
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (room, UNLIMITED))
        acknowledged = []
        while (refused := sandbox.upstream.open_pr().opened).reply.status == 202:
            acknowledged.append(refused)
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (0, UNLIMITED))
        released.set()

        assert (refused.reply.status, "Retry-After" in refused.reply.headers) == (503, True)
        assert backends[0].finish(pr, "during").status == 503
        assert (health().status, "disk" in health().json["detail"]) == (503, True)
        assert sandbox.wire.send("GET", "/api/v1/repos", {}, b"").status == 200

        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (UNLIMITED, UNLIMITED))
        outage.stop()
        eventually(lambda: health().status == 200)
        assert acknowledged
        eventually(lambda: have_all(backends, acknowledged) and shown(pr, "before") == "failure")
        assert (have_all(backends[:1], [refused]), shown(pr, "during")) == (False, None)

        assert sandbox.upstream.deliver(refused).status == 202
        assert backends[0].finish(pr, "during").status == 200
        eventually(lambda: have_all(backends, [refused]) and shown(pr, "during") == "success")
