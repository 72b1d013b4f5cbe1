import json

import pytest

from tests.harness.story import DISPATCH


@pytest.fixture
def npu(relay):
    return relay.backend("acme/npu", level="L4")


@pytest.fixture
def pr(relay, npu):
    return relay.open_pr()


@pytest.fixture
def run(npu, pr):
    return npu.run(pr)


def test_a_job_is_stored_with_the_relays_own_times(relay, npu, pr, run):
    relay.clock.jump(minutes=5)
    assert run.start(started_at="1999-01-01T00:00:00Z").json == {"ok": True, "status": "in_progress"}
    relay.clock.jump(minutes=20)
    assert run.finish(completed_at="2099-01-01T00:00:00Z").json == {"ok": True, "status": "completed"}

    (job,) = relay.jobs(npu)
    expected = {
        "downstream_repo": "acme/npu",
        "downstream_repo_level": "L4",
        "event_type": "pull_request",
        "delivery_id": pr.opened.id,
        "pr_number": pr.number,
        "pytorch_head_sha": pr.head_sha,
        "workflow_name": "CI",
        "job_name": "test",
        "run_id": str(run.id),
        "run_attempt": 1,
        "status": "completed",
        "conclusion": "success",
        "received_at": "2026-05-04T12:00:06Z",
        "started_at": "2026-05-04T12:05:06Z",
        "completed_at": "2026-05-04T12:25:06Z",
        "queue_time": 300,
        "execution_time": 1200,
    }
    assert {name: job[name] for name in expected} == expected


@pytest.mark.parametrize("steps", ["finish", "finish start", "start finish start", "start start finish finish"])
def test_reports_in_any_order_give_one_completed_job_that_never_times_out(relay, npu, pr, run, steps):
    for step in steps.split():
        assert getattr(run, step)().status == 200
        relay.clock.jump(seconds=10)
    relay.clock.advance(hours=7)

    (job,) = relay.jobs(npu)
    assert (job["status"], job["conclusion"]) == ("completed", "success")
    assert (job["execution_time"] is None) == (job["queue_time"] is None) == steps.startswith("finish")
    assert [check.conclusion for check in pr.check_runs if check.name.endswith("/test")] == ["success"]


def test_a_callback_before_github_has_answered_the_dispatch_is_accepted(relay, npu):
    replies = []
    with relay.upstream.holding_webhooks():
        pr = relay.open_pr()
    relay.github.intercept(DISPATCH, lambda _: replies.append(npu.start(pr)), after_work=True)
    relay.upstream.deliver(pr.opened)

    assert [reply.status for reply in replies] == [200]
    assert relay.jobs(npu)[0]["queue_time"] == 0


@pytest.mark.key_case
def test_two_jobs_of_one_run_are_two_jobs_and_two_checks(relay, npu, pr, run):
    run.finish("a", "success")
    run.finish("b", "failure")

    assert {job["job_name"]: job["conclusion"] for job in relay.jobs(npu)} == {"a": "success", "b": "failure"}
    assert pr.checks["crcr/acme/npu/CI/a"].conclusion == "success"
    assert pr.checks["crcr/acme/npu/CI/b"].conclusion == "failure"


@pytest.mark.parametrize("conclusions", [("failure", "success"), ("success", "failure")])
def test_of_two_completions_the_worse_stands_with_a_warning(relay, npu, pr, run, conclusions):
    first, second = (run.finish("test", conclusion) for conclusion in conclusions)

    assert "warnings" not in first.json
    assert "the worse stands (failure)" in second.json["warnings"][0]
    assert [job["conclusion"] for job in relay.jobs(npu)] == ["failure"]
    assert pr.checks["crcr/acme/npu/CI/test"].conclusion == "failure"


def test_the_stored_sha_and_labels_decide_not_the_echoed_ones(relay, npu, pr, run):
    gpu = relay.backend("acme/gpu", level="L3", device="gpu")
    victim = relay.open_pr()
    forged = {"number": victim.number, "head": {"sha": victim.head_sha}, "labels": [{"name": "ciflow/crcr/gpu"}]}
    echo = {"payload": {"pull_request": forged}, "pr_number": victim.number, "head_sha": victim.head_sha}

    for each in run, gpu.run(victim):
        assert each.send(each.report() | echo).status == 200

    assert "crcr/acme/npu/CI/test" in pr.checks
    assert [name for name in victim.checks if name.startswith("crcr/acme/")] == []
    assert relay.jobs(npu)[0]["pytorch_head_sha"] == pr.head_sha


def test_repo_names_match_in_any_case_and_show_as_the_allowlist_spells_them(relay, npu, pr, run):
    token = relay.sandbox.issuer.token(run.claims(repository="Acme/NPU"))
    run.start()
    assert run.send(run.report(), token).json["status"] == "completed"

    assert pr.checks["crcr/acme/npu/CI/test"].conclusion == "success"
    assert [job["downstream_repo"] for job in relay.get("/api/v1/repos/ACME/npu/jobs").json["jobs"]] == ["acme/npu"]


@pytest.mark.slow
def test_360_callbacks_in_a_loop_are_all_stored(relay):
    quiet = relay.backend("acme/quiet")
    run = quiet.run(relay.upstream.push("refs/heads/main"))
    with relay.outage("queue"):
        # With no nudges to handle, moto is quick enough, and the records alone must carry the work.
        statuses = {step(f"job {n}").status for n in range(180) for step in (run.start, run.finish)}

    assert statuses == {200}
    assert sorted(job["job_name"] for job in relay.jobs(quiet) if job["conclusion"]) == sorted(
        f"job {n}" for n in range(180)
    )


def test_success_with_failed_tests_is_stored_as_sent_and_marked(relay, npu, pr, run):
    reply = run.finish(test_results={"passed": 50, "failed": 50, "skipped": 0, "total": 100})

    (job,) = relay.jobs(npu)
    assert "inconsistent" in reply.json["warnings"][0]
    assert (job["conclusion"], job["inconsistent"], job["test_results"]["failed"]) == ("success", True, 50)
    assert pr.checks["crcr/acme/npu/CI/test"].conclusion == "success"
    assert "inconsistent" in pr.checks["crcr/acme/npu/CI/test"].summary


def test_the_least_body_is_enough_and_the_route_takes_a_trailing_slash(relay, npu, pr, run):
    workflow = {"status": "completed", "conclusion": "success", "name": "CI", "run_id": run.id, "new_field": 1}
    reply = run.send({"delivery_id": pr.opened.id, "workflow": workflow}, path="/github/callback/")

    assert reply.json == {"ok": True, "status": "completed"}
    assert pr.checks["crcr/acme/npu/CI/CI"].conclusion == "success"


def test_malformed_optional_parts_are_dropped_and_the_result_is_kept(relay, npu, run):
    reply = run.finish(
        "test",
        "failure",
        url="javascript:alert(1)",
        test_results={"passed": "many"},
        failed_tests_detail=[7, {"name": "test_add", "duration": float("nan"), "message": "\ud83d\0"}],
    )

    assert [warning.split()[0].rstrip(":") for warning in reply.json["warnings"]] == [
        "workflow.url",
        "workflow.failed_tests_detail",
        "workflow.test_results",
    ]
    (job,) = relay.jobs(npu)
    assert (job["conclusion"], job["url"], job["test_results"]) == ("failure", None, None)
    assert job["failed_tests"] == [{"name": "test_add", "classname": ""}]


def test_a_malformed_body_is_a_400_that_names_the_cause(relay, npu, run):
    refusals = {
        "not valid JSON": b'{"delivery_id": ',
        "JSON object": b"null",
        "100 levels": b'{"payload":' + b"[" * 100 + b"]" * 100 + b"}",
        "delivery_id is required": run.report() | {"delivery_id": None},
        "delivery_id no-such-id is unknown": run.report() | {"delivery_id": "no-such-id"},
        "workflow must be an object": run.report() | {"workflow": [1]},
        "workflow.status must be": run.report(status="queued"),
        "workflow.name is required": run.report(name=""),
        "workflow.run_id must be": run.report(run_id=True),
        "workflow.conclusion is required": run.report(conclusion=None, status="completed"),
        "workflow.conclusion must be one of": run.report(conclusion="stale"),
        "workflow.status must be completed": run.report(conclusion=None) | {"event_type": "nightly"},
    }
    for cause, body in refusals.items():
        reply = run.send(body)
        assert (reply.status, cause in reply.json["detail"]) == (400, True), reply

    assert relay.jobs(npu) == []


def test_a_body_at_the_limits_is_taken_and_one_beyond_is_not(run):
    nested = json.loads("[" * 99 + "]" * 99)
    body = json.dumps(run.report() | {"payload": nested, "text": '\\"[' * 500}).encode()

    assert run.send(body.ljust(5 * 1024 * 1024)).status == 200
    reply = run.send(body.ljust(5 * 1024 * 1024 + 1))
    assert reply.status == 413
    assert "5 MB" in reply.json["detail"]


def test_an_unlisted_or_unsubscribed_repo_is_ignored(relay, npu, run):
    relay.backend("acme/npu", events=["nightly"])
    relay.clock.jump(seconds=5)
    assert run.finish().json == {
        "ok": True,
        "status": "ignored",
        "reason": "acme/npu is not subscribed to pull_request events",
    }
    assert relay.jobs(npu) == []

    relay.unlist(npu)
    assert run.finish().json == {"ok": True, "status": "ignored", "reason": "acme/npu is not in the allowlist"}


def test_a_repo_that_was_just_listed_is_not_ignored(relay, run):
    run.start()
    relay.sandbox.publish_allowlist(b"L4: [acme/npu]\nL2: [acme/new]")
    relay.clock.jump(seconds=4)
    run.start()
    relay.clock.jump(seconds=2)
    relay.sweep()
    new = relay.sandbox.backend("acme/new")

    assert new.finish(relay.open_pr()).json["status"] == "completed"


def test_a_good_token_may_not_report_for_others(relay, npu, pr, run):
    late = relay.backend("acme/late")
    other = relay.open_pr()
    issue = relay.sandbox.issuer.token
    run.start()
    refusals = {
        "token's run_id": run.send(run.report(run_id="1")),
        "token's run_attempt": run.send(run.report(run_attempt=2)),
        "which it reported first": run.send(run.report() | {"delivery_id": other.opened.id}),
        "not dispatched to acme/late": run.send(
            run.report(), issue(run.claims(repository=late.name, repository_id=late.repo.id))
        ),
        "under pull_request ": run.send(run.report(), issue(run.claims(event_name="pull_request"))),
        "under pull_request_target": run.send(run.report(), issue(run.claims(event_name="pull_request_target"))),
    }
    for cause, reply in refusals.items():
        assert (reply.status, cause in reply.json["detail"]) == (403, True), reply

    assert [job["status"] for job in relay.jobs(npu)] == ["in_progress"]
    assert relay.jobs(late) == []


def test_a_delivery_that_was_superseded_before_it_was_sent_cannot_be_reported(relay, npu, pr, run):
    with relay.upstream.holding_webhooks():
        relay.clock.jump(seconds=1)
        unsent = pr.push()
    relay.clock.jump(seconds=1)
    pr.push()
    relay.upstream.deliver(unsent)

    assert run.send(run.report() | {"delivery_id": unsent.id}).status == 403


def test_dispatches_are_kept_35_days_and_results_100(relay, npu):
    run = npu.run(relay.upstream.push("refs/heads/main"))
    run.complete()
    relay.clock.advance(days=34)
    assert run.rerun().finish().status == 200
    relay.clock.advance(days=2)
    assert run.rerun().finish().status == 400

    relay.clock.advance(days=63)
    assert [job["run_attempt"] for job in relay.jobs(npu)] == [2, 1]
    relay.clock.advance(days=2)
    assert [job["run_attempt"] for job in relay.jobs(npu)] == [2]


def test_a_store_outage_is_a_503_and_a_repeat_then_works(relay, npu, run):
    with relay.outage("store"):
        reply = run.finish()
    assert reply.status == 503
    assert int(reply.headers["Retry-After"]) > 0

    assert run.finish().status == 200
    assert len(relay.jobs(npu)) == 1


def test_a_repo_that_is_made_private_during_a_job_hides_its_failure_details(relay, npu, pr):
    npu.start(pr)
    npu.repo.private = True
    npu.finish(pr, conclusion="failure", failed_tests_detail=[{"name": "test_secret_chip"}])

    assert "test_secret_chip" not in json.dumps(relay.jobs(npu))
