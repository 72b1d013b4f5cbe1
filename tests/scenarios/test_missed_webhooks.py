from contextlib import contextmanager

import pytest

from tests.harness.story import FOREVER, state

REDELIVER = "POST /app/hook/deliveries"
READ_LOG = "GET /app/hook/deliveries"


@contextmanager
def relay_down(relay):
    with relay.upstream.holding_webhooks() as missed:
        yield
    for delivery in missed:
        relay.upstream.log(delivery, 0)


def let_github_redeliver(relay, order=list, **duration):
    relay.clock.advance(**duration or {"minutes": 2})
    for delivery in order(relay.upstream.asked_for_again()):
        relay.upstream.deliver(delivery)


def test_what_github_could_not_deliver_is_redelivered_once(relay, npu, pr):
    npu.complete(pr, "failure")
    with relay_down(relay):
        unanswered = relay.open_pr()
        relay.upstream.press(pr.gate)
    with relay.outage("store"):
        refused = relay.open_pr()
    relay.clock.jump(days=2)
    let_github_redeliver(relay)
    npu.run(pr).rerun().complete()
    relay.clock.advance(hours=5)

    assert sorted(each["pr_number"] for each in npu.received) == [pr.number, unanswered.number, refused.number]
    assert (state(unanswered.gate), npu.run(pr).rerun().state.asked_for) == ("pending", "rerun-failed-jobs")
    assert len(relay.github.calls(REDELIVER)) == 3
    assert not any(relay.get("/health").json["given_up"].values())


def test_nothing_is_asked_for_that_arrived_after_all_or_is_of_no_use(relay, npu):
    relay.upstream.log(relay.open_pr().opened, 0)
    with relay_down(relay):
        by_hand = relay.upstream.emit("pull_request", {"action": "edited"})
        relay.upstream.emit("pull_request", {"action": "assigned"})
        relay.upstream.emit("push", {"repository": {"id": npu.repo.id, "full_name": npu.name}})
    relay.upstream.deliver(by_hand)
    relay.clock.advance(minutes=20)

    assert relay.github.calls(READ_LOG)
    assert relay.github.calls(REDELIVER) == []


@pytest.mark.parametrize("answer_is_lost", [False, True])
def test_one_that_keeps_failing_is_asked_for_3_times_and_then_shown_as_given_up(relay, answer_is_lost):
    npu = relay.backend("acme/npu")
    relay.errors_expected = True
    if answer_is_lost:
        relay.github.fail(REDELIVER, after_work=True, times=FOREVER)
    with relay_down(relay):
        pr = relay.open_pr()
    for _ in range(7):
        relay.clock.advance(hours=1)
        for delivery in relay.upstream.asked_for_again():
            relay.upstream.log(delivery, 502)

    (work,) = relay.manage("GET", "/given-up").json["work"]
    assert len(relay.github.calls(REDELIVER)) == 3
    assert (work["delivery_id"], "so did 3 redeliveries" in work["cause"]) == (pr.opened.id, True)

    relay.manage("POST", "/replay", {"handles": [work["handle"]]})
    let_github_redeliver(relay, seconds=0)
    assert len(npu.received) == 1


def test_a_short_fault_does_not_use_up_all_three_redeliveries(relay):
    npu = relay.backend("acme/npu")
    with relay_down(relay):
        relay.open_pr()
    fault = relay.github.fail(REDELIVER, times=FOREVER)
    relay.clock.advance(minutes=2)
    relay.clock.advance(seconds=30)
    fault.stop()
    let_github_redeliver(relay, minutes=15)

    assert (len(relay.github.calls(REDELIVER)), len(npu.received)) == (2, 1)


def test_a_long_log_is_read_over_several_sweeps_and_through_an_outage(embedded):
    npu = embedded.backend("acme/npu")
    with relay_down(embedded):
        embedded.open_pr()
    chatter = embedded.upstream.emit("check_run", {"action": "created"})
    embedded.sandbox.world.delivery_log += embedded.sandbox.world.delivery_log[-1:] * 2_150
    embedded.clock.advance(minutes=2)
    assert (chatter.reply.status, len(embedded.github.calls(READ_LOG))) == (200, 20)

    embedded.github.fail(READ_LOG)
    embedded.sweep()
    assert "502" in embedded.get("/health").json["delivery_log_error"]
    let_github_redeliver(embedded)
    assert (len(npu.received), len(embedded.github.calls(READ_LOG))) == (1, 23)
    assert embedded.get("/health").json["delivery_log_error"] is None


@pytest.mark.parametrize("order", [list, reversed], ids=["newest first", "oldest first"])
def test_a_redelivered_push_of_a_trunk_tag_does_not_cancel_a_later_one(relay, order):
    npu = relay.backend("acme/npu")
    with relay_down(relay):
        relay.upstream.push("refs/tags/ciflow/trunk/7")
    relay.clock.jump(seconds=5)
    with relay_down(relay):
        later = relay.upstream.push("refs/tags/ciflow/trunk/7")
    let_github_redeliver(relay, order)

    assert npu.received[-1]["delivery_id"] == later.id
