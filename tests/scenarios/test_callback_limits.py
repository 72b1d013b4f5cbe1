import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from crcr.storage.tables import Key, TableName


def lean(run, job):
    body = run.report(job)
    return json.dumps({"delivery_id": body["delivery_id"], "workflow": body["workflow"]}).encode()


@pytest.mark.slow
def test_a_repo_may_send_1200_callbacks_a_minute(embedded):
    npu, gpu = embedded.backends(["acme/npu", "acme/gpu"])
    pr = embedded.open_pr()
    run = npu.run(pr)
    token = embedded.sandbox.issuer.token(run.claims())

    assert {run.send(lean(run, "test"), token).status for _ in range(1200)} == {200}
    reply = run.finish()
    assert reply.status == 429
    assert "1,200 callbacks a minute" in reply.json["detail"]
    assert gpu.finish(pr).status == 200

    embedded.clock.jump(seconds=int(reply.headers["Retry-After"]))
    assert run.finish().status == 200


@pytest.mark.slow
def test_a_dispatch_may_have_2000_jobs(embedded):
    npu = embedded.backend("acme/npu")
    push = embedded.upstream.push("refs/heads/main")
    run = npu.run(push)
    token = embedded.sandbox.issuer.token(run.claims())
    run.start("early")
    for number in range(1999):
        assert run.send(lean(run, f"job {number}"), token).status == 200
        embedded.clock.jump(seconds=0.1)

    reply = npu.new_run(push).start("one too many")
    assert reply.status == 403
    assert "2,000 jobs" in reply.json["detail"]
    assert run.finish("early").status == 200
    assert npu.finish(embedded.upstream.push("refs/heads/main")).status == 200


def test_reports_sent_at_once_are_each_stored_under_their_own_caller(embedded):
    backends = embedded.backends([f"org{n}/backend" for n in range(4)])
    pr = embedded.open_pr()
    runs = [backend.run(pr) for backend in backends]
    reports = [(run, f"job {n}", end) for n in range(10) for end in (None, "success", "failure") for run in runs]

    with embedded.workers_held(), ThreadPoolExecutor(12) as pool:
        replies = list(pool.map(lambda each: each[0].send(each[0].report(*each[1:])), reports))

    assert [reply.json["status"] for reply in replies] == ["completed" if end else "in_progress" for *_, end in reports]
    for backend in backends:
        assert [job["conclusion"] for job in embedded.jobs(backend)] == ["failure"] * 10


def test_re_runs_do_not_use_up_the_limit_on_jobs_and_have_their_own(relay):
    npu = relay.backend("acme/npu")
    push = relay.upstream.push("refs/heads/main")
    run, counters = npu.run(push), f"jobs#{npu.name}#{push.id}"
    # As if the run had that many other jobs, and had re-run them.
    relay.back_end.start_counter(TableName.JOBS, Key(counters, "count"), 1_998)
    relay.back_end.start_counter(TableName.JOBS, Key(counters, "reruns"), 19_995)
    run.finish("flaky", "failure")
    for _ in range(5):
        run = run.rerun()
        assert run.finish("flaky", "failure").status == 200

    assert run.finish("new in a later attempt").status == 200
    assert "2,000 jobs" in run.finish("one too many").json["detail"]
    assert "20,000 re-runs" in run.rerun().finish("flaky").json["detail"]


def test_a_refusal_is_noted_though_another_process_took_the_count_past_the_limit(relay, npu, pr):
    key = Key(f"rate#acme/npu#{int(relay.clock.now // 60)}", "count")
    relay.back_end.start_counter(TableName.JOBS, key, 1_205)

    assert [npu.finish(pr).status for _ in range(2)] == [429, 429]
    assert [each["count"] for each in relay.manage("GET", "/turned-away").json["callbacks"]] == [1]
