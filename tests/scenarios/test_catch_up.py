"""Dispatches that the relay starts itself: for a newly required backend, after a pause, and for a late label."""

from collections import Counter

import pytest

from tests.harness.story import DISPATCH, FOREVER, state

LABEL = "ciflow/crcr/npu"


def labels_in(dispatched):
    return [label["name"] for label in dispatched["payload"]["pull_request"]["labels"]]


def test_a_newly_required_repo_is_sent_the_heads_that_it_never_got(relay):
    relay.backend("acme/other")
    pr = relay.open_pr()
    relay.clock.advance(days=6)
    npu = relay.backend("acme/npu", level="L4")

    (sent,) = npu.received
    assert (sent["payload"]["action"], sent["pr_number"], sent["head_sha"]) == ("synchronize", 1, pr.head_sha)
    assert sent["payload"]["repository"]["full_name"] == relay.upstream.repo.name
    assert sent["delivery_id"] != pr.opened.id
    relay.clock.advance(minutes=3)
    npu.start(pr)
    npu.complete(pr)
    assert (state(pr.gate), len(npu.received)) == ("success", 1)
    assert round(relay.jobs(npu)[0]["queue_time"]) == 180


def test_a_promoted_repo_that_got_the_head_is_judged_on_its_results_with_a_fresh_deadline(relay):
    npu = relay.backend("acme/npu")
    failed, ignored = relay.open_pr(), relay.open_pr()
    npu.complete(failed, "failure")
    relay.clock.advance(days=2)
    relay.backend("acme/npu", level="L4", oncalls=["ana"])
    relay.clock.advance(hours=5)

    assert (state(failed.gate), state(failed.checks["crcr/acme/npu/CI/test"])) == ("failure", "failure")
    assert (state(ignored.gate), len(npu.received), failed.comments) == ("pending", 2, [])


def test_a_quiet_pull_request_gets_a_button_instead(relay):
    relay.backend("acme/other")
    pr = relay.open_pr(fork="someone/framework")
    relay.clock.advance(days=7, minutes=1)
    npu = relay.backend("acme/npu", level="L4")
    assert (state(pr.gate), npu.received) == ("action_required", [])

    click = relay.upstream.press(pr.gate, "Start")
    relay.upstream.deliver(click)
    assert (state(pr.gate), len(npu.received)) == ("pending", 1)


def test_when_the_gate_appears_pull_requests_from_before_the_relay_get_one(relay):
    with relay.upstream.holding_webhooks():
        old = relay.open_pr()
        relay.clock.jump(days=8)
        recent, closed = relay.open_pr(), relay.open_pr()
        closed.close()
    npu = relay.backend("acme/npu", level="L4")
    relay.clock.advance(minutes=1)

    assert [state(pr.gate) for pr in (old, recent, closed)] == ["action_required", "pending", None]
    assert [sent["pr_number"] for sent in npu.received] == [recent.number]


@pytest.mark.slow
def test_catch_ups_are_paced_and_every_page_of_pull_requests_is_found(embedded):
    with embedded.upstream.holding_webhooks():
        prs = [embedded.open_pr() for _ in range(101)]
    embedded.publish_policy(catch_up={"per_minute": 40})
    npu = embedded.backend("acme/npu", level="L4")
    embedded.clock.advance(minutes=4)

    times = [call.at for call in embedded.github.calls(DISPATCH)]
    assert Counter(sent["pr_number"] for sent in npu.received) == Counter(pr.number for pr in prs)
    assert all(later - earlier >= 60 for earlier, later in zip(times, times[40:], strict=False))
    assert {state(pr.gate) for pr in prs} == {"pending"}


def test_a_paused_repo_gets_nothing_may_still_report_and_catches_up_afterwards(relay, npu, pr):
    npu.start(pr)
    relay.downgrade(npu, to="paused", hours=1)
    missed = relay.open_pr()
    relay.upstream.push("refs/heads/main")
    assert (npu.complete(pr).status, len(npu.received), state(missed.gate)) == (200, 1, "success")

    relay.clock.advance(hours=1, seconds=2)
    assert [sent["pr_number"] for sent in npu.received] == [pr.number, missed.number]
    assert (state(pr.gate), state(missed.gate)) == ("success", "pending")


def test_a_pause_stops_a_retry(relay, npu):
    relay.github.fail(DISPATCH, 403, "slow down", {"retry-after": "30"})
    relay.open_pr()
    relay.downgrade(None, to="paused")
    relay.clock.advance(minutes=1)

    assert npu.received == []


def test_a_catch_up_is_never_sent_after_a_newer_head(relay):
    relay.backend("acme/other")
    pr = relay.open_pr()
    outage = relay.github.fail("POST /repos/acme/npu/dispatches", times=FOREVER)
    npu = relay.backend("acme/npu", level="L4")
    outage.stop()
    pr.push()
    relay.clock.advance(minutes=1)

    assert [sent["head_sha"] for sent in npu.received] == [pr.head_sha]


def test_a_pull_request_whose_closing_was_missed_gets_no_catch_up(relay):
    relay.publish_policy(gate="always")
    relay.backend("acme/other")
    pr = relay.open_pr()
    with relay.upstream.holding_webhooks():
        pr.close()
    npu = relay.backend("acme/npu", level="L4")
    relay.clock.advance(minutes=1)

    assert (npu.received, relay.get("/api/v1/pulls/1").json["state"]) == ([], "closed")


def test_a_label_event_that_overtakes_its_opening_causes_no_second_dispatch(relay, npu):
    with relay.upstream.holding_webhooks():
        pr = relay.open_pr()
        labelled = pr.add_label("triaged")
    relay.upstream.deliver(labelled)
    relay.clock.advance(seconds=5)
    relay.upstream.deliver(pr.opened)
    relay.clock.advance(minutes=1)

    assert [sent["delivery_id"] for sent in npu.received] == [pr.opened.id]


def test_a_late_label_dispatches_again_to_that_device_alone_and_once(relay):
    npus = relay.backends(["acme/npu", "other/npu"], level="L3", device="npu")
    gpu, plain = relay.backend("acme/gpu", level="L3", device="gpu"), relay.backend("acme/plain")
    pr = relay.open_pr()
    gpu.complete(pr, "failure")
    for step in pr.add_label, pr.remove_label, pr.add_label:
        relay.clock.advance(seconds=20)
        relay.upstream.deliver(step(LABEL))

    for npu in npus:
        assert [(sent["payload"]["action"], labels_in(sent)) for sent in npu.received] == [
            ("opened", []),
            ("synchronize", [LABEL]),
        ]
    assert (len(gpu.received), len(plain.received), pr.checks) == (1, 1, {})
    npus[0].complete(pr)
    assert list(pr.checks) == ["crcr/acme/npu/CI/test"]


def test_a_label_sends_nothing_to_a_repo_that_has_a_job_or_was_sent_the_label(relay):
    npu = relay.backend("acme/npu", level="L3")
    running, labelled = relay.open_pr(), relay.open_pr(LABEL)
    npu.start(running)
    relay.clock.jump(seconds=1)
    running.add_label(LABEL)
    labelled.add_label("triaged")

    assert len(npu.received) == 2


def test_the_dispatch_for_a_label_waits_for_the_one_before_it(relay):
    npu = relay.backend("acme/npu", level="L3")
    relay.github.fail(DISPATCH, 503, headers={"Retry-After": "20"})
    pr = relay.open_pr()
    relay.clock.jump(seconds=1)
    pr.add_label(LABEL)
    relay.clock.advance(seconds=40)

    assert [labels_in(sent) for sent in npu.received] == [[], [LABEL]]


def test_a_new_required_workflow_is_caught_up_once_and_no_pr_turns_red_for_silence(relay, npu):
    relay.publish_policy(repos={npu.name: {"required_workflows": ["CI"]}})
    quiet = relay.open_pr()
    npu.complete(quiet)
    relay.clock.jump(days=8)
    active, has_it = relay.open_pr(), relay.open_pr()
    npu.complete(active)
    npu.complete(has_it)
    npu.new_run(has_it, "Docs").complete()
    relay.clock.jump(hours=7)

    relay.publish_policy(repos={npu.name: {"required_workflows": ["CI", "Docs"]}})
    relay.clock.advance(minutes=12)
    relay.publish_policy(repos={npu.name: {"required_workflows": ["CI", "Docs"]}}, mention_oncalls=False)
    relay.clock.advance(minutes=1)

    assert [state(pr.gate) for pr in (quiet, active, has_it)] == ["action_required", "pending", "success"]
    assert [payload["pr_number"] for payload in npu.received[3:]] == [active.number]
    assert "failure" not in [run.conclusion for run in (*quiet.check_runs, *active.check_runs)]

    npu.new_run(active, "Docs").complete()
    assert state(active.gate) == "success"


@pytest.mark.parametrize(("lint", "expected"), [("success", "pending"), ("failure", "failure")])
def test_the_run_that_such_a_catch_up_cancels_turns_no_pr_red(relay, npu, pr, lint, expected):
    run = npu.run(pr)
    run.start()
    relay.publish_policy(repos={npu.name: {"required_workflows": ["CI", "Docs"]}})
    relay.clock.advance(minutes=1)
    run.finish("lint", lint)
    run.complete("test", "cancelled")
    relay.clock.advance(minutes=1)

    assert (len(npu.received), state(pr.gate)) == (2, expected)
