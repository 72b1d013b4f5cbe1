"""Backends pick their own branch by a pull request's base, so a new base needs a new run."""

import pytest

from tests.harness.story import DISPATCH, state

CHECK = "crcr/acme/npu/CI/test"
RELEASE = "release/2.9"


def bases(backend):
    return [payload["base_ref"] for payload in backend.received]


@pytest.mark.parametrize("seconds_later", [0, 60])
def test_a_passing_pr_waits_again_and_is_sent_to_the_repos_that_have_a_check(relay, npu, seconds_later):
    labelled, unlabelled = relay.backend("acme/gpu", "L3", device="gpu"), relay.backend("acme/tpu", "L3", device="tpu")
    shown = relay.backend("acme/docs")
    pr = relay.open_pr("ciflow/crcr/gpu")
    for backend in npu, labelled, unlabelled, shown:
        backend.complete(pr)
    assert state(pr.gate) == "success"

    relay.clock.jump(seconds=seconds_later)
    pr.retarget(RELEASE)
    relay.clock.advance(minutes=12)

    assert state(pr.gate) == "pending"
    assert list(map(bases, (npu, labelled, unlabelled, shown))) == [["main", RELEASE]] * 2 + [["main"]] * 2
    assert (npu.received[-1]["payload"]["action"], npu.received[-1]["head_sha"]) == ("synchronize", pr.head_sha)

    npu.complete(pr)
    assert state(pr.gate) == "success"


def test_a_run_for_the_old_base_that_ends_later_neither_passes_nor_fails_it(relay, npu, pr):
    old = npu.run(pr)
    relay.clock.jump(minutes=1)
    pr.retarget(RELEASE)
    old.finish("lint", "failure")
    old.complete()

    assert (state(pr.gate), pr.comments) == ("pending", [])
    assert [name for name, check in pr.checks.items() if state(check) == "failure"] == []


def test_a_failure_on_the_old_base_stops_blocking_and_is_not_re_run(relay, npu, pr):
    npu.complete(pr, "failure")
    relay.clock.advance(minutes=11)
    pr.retarget(RELEASE)
    assert (state(pr.gate), state(pr.checks[CHECK])) == ("pending", "neutral")

    relay.upstream.press(pr.checks[CHECK])
    assert (relay.github.calls("POST .*/rerun"), "former base branch" in pr.checks[CHECK].summary) == ([], True)


@pytest.mark.parametrize("order", [1, -1])
def test_there_and_back_again_is_tested_again_in_either_order_of_the_webhooks(relay, npu, pr, order):
    npu.complete(pr)
    with relay.upstream.holding_webhooks() as held:
        for base in RELEASE, "main":
            relay.clock.jump(seconds=5)
            pr.retarget(base)
    for delivery in held[::order]:
        relay.upstream.deliver(delivery)
    relay.clock.advance(minutes=1)

    assert (state(pr.gate), bases(npu)) == ("pending", ["main", "main"])
    npu.complete(pr)
    assert state(pr.gate) == "success"


def test_a_lost_webhook_is_made_up_for_by_the_next(relay, npu, pr):
    npu.complete(pr)
    relay.clock.jump(minutes=1)
    with relay.upstream.holding_webhooks():
        pr.retarget(RELEASE)
    pr.add_label("release notes")

    assert (state(pr.gate), bases(npu)) == ("pending", ["main", RELEASE])


def test_a_head_that_comes_back_does_not_bring_its_pass_on_the_old_base(relay, npu, pr):
    first = pr.head_sha
    npu.complete(pr)
    for step in pr.push, lambda: pr.retarget(RELEASE), lambda: pr.push(first):
        relay.clock.jump(minutes=1)
        step()

    assert state(pr.gate) == "pending"


@pytest.mark.parametrize("level", ["L3", "L4"])
def test_a_dispatch_for_the_old_base_that_is_being_retried_does_not_land_last(relay, level):
    npu = relay.backend("acme/npu", level)
    relay.github.fail(DISPATCH, times=3)
    pr = relay.open_pr("ciflow/crcr/npu")
    pr.retarget(RELEASE)
    relay.clock.advance(minutes=2)

    assert bases(npu) == ["main", RELEASE]


def test_without_a_gate_a_required_backend_is_sent_it_too(relay, npu):
    relay.publish_policy(gate="off")
    pr = relay.open_pr()
    npu.complete(pr)
    pr.retarget(RELEASE)

    assert bases(npu) == ["main", RELEASE]


def test_a_twins_pass_from_before_does_not_count_for_the_new_base(relay, npu, pr):
    twin = relay.open_pr()
    relay.clock.jump(minutes=1)
    twin.push(pr.head_sha)
    npu.complete(twin)
    relay.clock.jump(minutes=1)
    pr.retarget(RELEASE)
    twin.add_label("release notes")
    relay.clock.advance(minutes=1)

    assert (state(pr.gate), npu.received[-1]["pr_number"], bases(npu).count(RELEASE)) == ("pending", pr.number, 1)


def test_twins_that_are_retargeted_in_one_second_pass_with_the_new_run(relay, npu, pr):
    """GitHub moves them together when their base is merged and deleted."""
    twin = relay.open_pr()
    relay.clock.jump(minutes=1)
    twin.push(pr.head_sha)
    relay.clock.jump(minutes=1)
    with relay.workers_held():
        pr.retarget(RELEASE)
        twin.retarget(RELEASE)
    relay.clock.advance(minutes=1)
    npu.complete(pr if npu.received[-1]["pr_number"] == pr.number else twin)

    assert (state(pr.gate), bases(npu).count(RELEASE)) == ("success", 1)


def test_a_late_webhook_for_the_old_base_does_not_cancel_the_run_for_the_new_one(relay, npu, pr):
    relay.clock.jump(minutes=1)
    with relay.upstream.holding_webhooks() as held:
        pr.push()
    relay.clock.jump(minutes=1)
    pr.retarget(RELEASE)
    relay.clock.advance(minutes=1)
    run = npu.run(pr)
    run.start()
    relay.upstream.deliver(held[0])
    relay.clock.advance(minutes=1)
    assert bases(npu) == ["main", RELEASE]

    run.complete()
    assert state(pr.gate) == "success"


def test_a_backend_that_is_not_sent_the_new_base_is_not_called_silent(relay):
    shown = relay.backend("acme/docs")
    pr = relay.open_pr()
    shown.complete(pr)
    relay.clock.jump(minutes=5)
    pr.retarget(RELEASE)

    (explained,) = relay.get(f"/api/v1/pulls/{pr.number}/explanation").json["repos"]
    assert (explained["outcome"], "before the base branch was changed" in explained["why"]) == ("not_sent", True)
