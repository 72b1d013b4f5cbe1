import uuid

import pytest

from crcr_sandbox.world import CheckRun
from tests.harness.story import FOREVER, state

CHECK = "crcr/acme/npu/CI/test"
UNTIL = {"until": "2026-05-05 12:00"}


def old_run(relay, backend, *labels, started=True, **details):
    """The other relay got the webhook, dispatched it, and took the job's start."""
    with relay.upstream.holding_webhooks():
        pr = relay.open_pr(*labels, **details)
    payload = {"event_type": "pull_request", "delivery_id": pr.opened.id, "payload": pr.opened.payload}
    backend.repo.dispatches.append({"client_payload": payload})
    run = backend.new_run(pr.opened)
    if started:
        check = CheckRun(
            relay.sandbox.world.next_id(), CHECK, pr.head_sha, "in_progress", external_id=f"{run.id}:{pr.number}"
        )
        relay.upstream.repo.check_runs[check.id] = check
    return pr, run


@pytest.fixture
def npu(relay):
    relay.publish_policy(cutover=UNTIL)
    return relay.backend("acme/npu", level="L4")


def test_it_is_off_by_default_and_ends_by_itself(relay):
    npu = relay.backend("acme/npu")
    (_, first), (_, second) = old_run(relay, npu), old_run(relay, npu)
    assert first.start().status == 400

    relay.publish_policy(cutover=UNTIL)
    assert first.start().status == 200
    relay.clock.advance(days=1)
    assert (first.finish().status, second.finish().status) == (200, 400)


def test_a_confirmed_job_counts_and_takes_over_the_pending_check(relay, npu):
    pr, run = old_run(relay, npu)
    run.complete()
    relay.clock.advance(minutes=1)

    assert [(check.name, state(check)) for check in pr.check_runs] == [(CHECK, "success"), ("crcr/gate", "success")]
    (job,) = relay.jobs(npu)
    assert (job["pr_number"], job["queue_time"], job["received_at"]) == (pr.number, None, None)
    assert len(npu.received) == 1


def test_the_labels_are_githubs_and_not_the_echos(relay, npu):
    relay.backend("acme/npu", level="L3")
    labelled, run = old_run(relay, npu, "ciflow/crcr/npu", started=False)
    run.finish()
    plain, run = old_run(relay, npu)
    run.client_payload["payload"]["pull_request"]["labels"] = [{"name": "ciflow/crcr/npu"}]
    run.finish(conclusion="failure")

    assert (state(labelled.checks[CHECK]), state(plain.checks[CHECK])) == ("success", "neutral")


def test_until_github_answers_it_is_held_and_counts_for_nothing(relay, npu):
    pr, run = old_run(relay, npu)
    outage = relay.github.fail(r"GET .*/pulls/\d+$", times=FOREVER)
    reply = run.complete(conclusion="failure")
    relay.clock.advance(minutes=2)
    assert (reply.status, "counts once GitHub confirms" in reply.json["warnings"][0]) == (200, True)
    assert (relay.jobs(npu), state(pr.checks[CHECK])) == ([], "pending")

    outage.stop()
    relay.clock.advance(minutes=5)
    assert (state(pr.checks[CHECK]), state(pr.gate)) == ("failure", "failure")


@pytest.mark.parametrize("lie", ["another's commit", "no such commit", "no such pull request"])
def test_a_commit_that_is_not_the_pull_requests_never_counts(relay, npu, lie):
    victim = relay.open_pr()
    _, run = old_run(relay, npu, started=False)
    echo = run.client_payload["payload"]["pull_request"]
    echo["head"]["sha"] = "f" * 40 if lie == "no such commit" else victim.head_sha
    echo["number"] += 100 * (lie == "no such pull request")
    assert run.complete().status == 200
    relay.evaluate()

    assert (list(victim.checks), state(victim.gate)) == (["crcr/gate"], "pending")
    assert (relay.jobs(npu), relay.scorecard(npu)["metrics"]["jobs"]) == ([], 0)
    assert [each["answer"] for each in relay.manage("GET", "/turned-away").json["callbacks"]] == ["unconfirmed"]


def test_a_job_on_an_earlier_head_completes_its_check(relay, npu):
    pr, run = old_run(relay, npu)
    old_head = pr.head_sha
    pr.push()
    run.finish(conclusion="cancelled")

    assert state(relay.upstream.checks(old_head)[CHECK]) == "cancelled"
    assert state(pr.gate) == "pending"


def test_a_job_on_a_forks_head_that_this_relay_never_saw_is_confirmed(relay, npu):
    pr, run = old_run(relay, npu, fork="stranger/framework")
    old_head = pr.head_sha
    with relay.upstream.holding_webhooks():
        pr.push()
    run.finish(conclusion="failure")

    assert state(relay.upstream.checks(old_head)[CHECK]) == "failure"


def test_a_run_that_this_relay_dispatched_outranks_an_inherited_one(relay, npu):
    pr, old = old_run(relay, npu)
    pr.reopen()
    npu.complete(pr)
    old.finish(conclusion="cancelled")
    relay.clock.advance(minutes=2)

    assert (state(pr.checks[CHECK]), state(pr.gate)) == ("success", "success")
    assert all(check.conclusion for check in pr.check_runs)


def test_pushes_and_the_flat_fields_are_understood(relay, npu):
    pr, run = old_run(relay, npu, started=False)
    echoes = [
        {"event_type": "push", "payload": {"ref": f"refs/tags/ciflow/trunk/{pr.number}", "after": pr.head_sha}},
        {"event_type": "push", "payload": {"ref": "refs/heads/main", "after": "a" * 40}},
        {"pr_number": str(pr.number), "head_sha": pr.head_sha},
    ]
    for number, echo in enumerate([*echoes, {}]):
        run = npu.own_run()
        reply = run.send({"delivery_id": str(uuid.uuid4()), "workflow": run.report(f"job {number}")["workflow"]} | echo)

    assert {job["job_name"]: job["pr_number"] for job in relay.jobs(npu)} == {
        "job 0": pr.number,
        "job 1": 0,
        "job 2": pr.number,
    }
    assert (reply.status, "must name the pull request" in reply.json["detail"]) == (400, True)


def test_it_opens_no_door_to_unlisted_repos_or_to_this_relays_other_deliveries(relay, npu):
    pr = relay.open_pr()
    late = relay.backend("acme/late")
    _, run = old_run(relay, relay.sandbox.backend("acme/stranger"), started=False)
    own = late.own_run()

    assert run.finish().json["status"] == "ignored"
    assert own.send(own.report() | npu.received[0]).status == 403
    assert list(pr.checks) == ["crcr/gate"]


def test_re_run_works_on_a_check_that_the_other_relay_completed(relay, npu):
    pr, run = old_run(relay, npu)
    run.end("failure")
    vars(pr.checks[CHECK]).update(status="completed", conclusion="failure")

    relay.upstream.press(pr.checks[CHECK])
    run.rerun().complete()

    assert run.rerun().state.asked_for == "rerun-failed-jobs"
    assert state(pr.checks[CHECK]) == "success"


def test_a_labelled_run_that_the_other_relay_dispatched_is_not_cancelled(relay):
    relay.publish_policy(cutover=UNTIL, gate="off")
    quick, slow = relay.backend("acme/quick"), relay.backend("acme/slow", level="L3")
    pr, run = old_run(relay, quick, "ciflow/crcr/npu", started=False)
    run.finish()
    relay.clock.advance(minutes=5)

    assert slow.received == []
    assert (
        "before the backend or this relay"
        in relay.get(f"/api/v1/pulls/{pr.number}/explanation").json["repos"][0]["why"]
    )


def test_of_two_inherited_runs_the_later_one_counts_though_it_reports_first(relay):
    relay.publish_policy(cutover=UNTIL)
    npu = relay.backend("acme/npu", level="L4")
    pr, first = old_run(relay, npu)
    npu.new_run(pr.opened).complete()
    relay.clock.advance(minutes=1)
    first.complete(conclusion="failure")

    assert state(pr.gate) == "success"


def test_the_pending_check_is_taken_over_though_the_repo_has_been_renamed_since(relay, npu):
    relay.open_pr()
    pr, run = old_run(relay, npu)
    relay.sandbox.world.rename(npu.repo, "acme/npu2")
    relay.upstream.announce_rename(npu.repo)
    relay.publish_allowlist("L4: [acme/npu2]")
    run.complete()
    relay.clock.advance(minutes=1)

    assert [state(check) for check in pr.check_runs] == ["success", "success"]


def test_both_pending_checks_of_two_workflow_files_with_one_name_are_completed(relay, npu):
    pr, first = old_run(relay, npu)
    second = npu.new_run(pr.opened, "CI", "mac.yml")
    check = CheckRun(relay.sandbox.world.next_id(), CHECK, pr.head_sha, "in_progress")
    check.external_id = f"{second.id}:{pr.number}"
    relay.upstream.repo.check_runs[check.id] = check
    second.complete()
    first.complete(conclusion="failure")
    relay.clock.advance(minutes=2)

    assert ("pending" in map(state, pr.check_runs), state(pr.checks[CHECK])) == (False, "failure")
