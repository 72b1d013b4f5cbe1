import pytest

from tests.harness.story import DISPATCH, FOREVER


def heads(backend):
    return [dispatched["head_sha"] for dispatched in backend.received]


def actions(backend):
    return [dispatched["payload"]["action"] for dispatched in backend.received]


@pytest.fixture
def npu(relay):
    return relay.backend("acme/npu")


@pytest.fixture
def pr(relay, npu):
    pr = relay.open_pr()
    npu.repo.dispatches.clear()
    relay.clock.jump(minutes=5)
    return pr


def test_pushes_that_arrive_out_of_order_send_the_newer_alone(relay, npu, pr):
    with relay.upstream.holding_webhooks():
        a = pr.push()
        relay.clock.jump(seconds=1)
        b = pr.push()
    relay.upstream.deliver(b)
    relay.upstream.deliver(a)

    assert heads(npu) == [pr.head_sha]
    assert relay.github.calls("GET .*/pulls/") == []


def test_a_retry_that_falls_after_a_newer_push_is_dropped(relay, npu, pr):
    relay.github.fail(DISPATCH, 503, headers={"Retry-After": "10"})
    pr.push()
    relay.clock.jump(seconds=1)
    pr.push()
    relay.clock.advance(seconds=20)

    assert heads(npu) == [pr.head_sha]


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_github_settles_two_pushes_in_one_second(relay, npu, pr, order):
    with relay.upstream.holding_webhooks():
        deliveries = {"a": pr.push(), "b": pr.push()}
    for name in order:
        relay.upstream.deliver(deliveries[name])

    assert heads(npu)[-1] == pr.head_sha
    assert len(heads(npu)) == (2 if order == "ab" else 1)
    assert len(relay.github.calls("GET .*/pulls/")) == 1


def test_a_tie_waits_for_github_to_answer(relay, npu, pr):
    with relay.upstream.holding_webhooks():
        a, b = pr.push(), pr.push()
    relay.github.fail("GET .*/pulls/", 502, times=2)
    relay.upstream.deliver(b)
    relay.upstream.deliver(a)
    relay.clock.advance(seconds=10)

    assert heads(npu) == [pr.head_sha]


def test_a_newer_push_waits_for_an_older_one_that_is_in_flight(relay, npu, pr):
    def push_again(_):
        relay.clock.jump(seconds=1)
        pr.push()
        relay.work_off()

    relay.github.intercept(DISPATCH, push_again)
    older = pr.push()
    relay.clock.advance(seconds=2)

    assert heads(npu) == [older.payload["after"], pr.head_sha]


def test_an_event_that_is_not_relayed_supersedes_nothing(relay, npu, pr):
    relay.github.fail(DISPATCH, 503, headers={"Retry-After": "10"})
    pr.push()
    relay.clock.jump(seconds=1)
    pr.add_label("bug")
    relay.clock.advance(seconds=20)

    assert heads(npu) == [pr.head_sha]


@pytest.mark.parametrize("seconds_apart", [0, 1])
@pytest.mark.parametrize(("first", "second", "sent"), [("push", "close", "closed"), ("close", "reopen", "reopened")])
def test_closing_supersedes_a_push_and_reopening_supersedes_closing(relay, npu, pr, first, second, sent, seconds_apart):
    with relay.upstream.holding_webhooks():
        earlier = getattr(pr, first)()
        relay.clock.jump(seconds=seconds_apart)
        later = getattr(pr, second)()
    relay.upstream.deliver(later)
    relay.upstream.deliver(earlier)

    assert actions(npu) == [sent]


def test_another_pull_request_supersedes_nothing(relay, npu, pr):
    relay.github.fail(DISPATCH, 503, headers={"Retry-After": "10"})
    pr.push()
    relay.clock.jump(seconds=1)
    other = relay.open_pr()
    relay.clock.advance(seconds=20)

    assert heads(npu) == [other.head_sha, pr.head_sha]


@pytest.mark.parametrize(("ref", "sent"), [("refs/tags/ciflow/trunk/7", 1), ("refs/heads/main", 2)])
def test_only_a_trunk_tag_supersedes_the_retry_of_an_earlier_push(relay, npu, ref, sent):
    relay.github.fail(DISPATCH, 503, headers={"Retry-After": "10"})
    relay.upstream.push(ref)
    relay.clock.jump(seconds=1)
    later = relay.upstream.push(ref)
    relay.clock.advance(seconds=20)

    assert heads(npu)[0] == later.payload["after"]
    assert len(heads(npu)) == sent


def test_a_run_can_report_though_its_dispatchs_answer_was_lost_and_the_retry_superseded(relay, npu, pr):
    relay.github.fail(DISPATCH, 504, headers={"Retry-After": "10"}, after_work=True)
    older = pr.push()
    relay.clock.jump(seconds=1)
    pr.push()
    relay.clock.advance(seconds=20)

    assert npu.finish(older, conclusion="cancelled").status == 200


def test_a_run_whose_dispatch_was_dropped_in_doubt_does_not_outrank_a_newer_run(relay):
    npu = relay.backend("acme/npu", level="L4")
    relay.github.fail(DISPATCH, 504, headers={"Retry-After": "60"}, after_work=True)
    pr = relay.open_pr()
    old = npu.run(pr)
    for step in pr.close, pr.reopen:
        relay.clock.jump(seconds=1)
        step()
    relay.clock.advance(minutes=2)
    old.start()
    old.complete(conclusion="cancelled")
    npu.complete(pr)

    assert {check.conclusion for check in pr.checks.values()} == {"success"}
    assert round(next(job["queue_time"] for job in relay.jobs(npu) if job["conclusion"] == "cancelled")) == 122


def test_a_tie_of_labels_alone_holds_no_dispatch_up(relay):
    npu = relay.backend("acme/npu", level="L3")
    outage = relay.github.fail("GET .*/pulls/", times=FOREVER)
    with relay.upstream.holding_webhooks():
        pr = relay.open_pr()
        labelled = pr.add_label("ciflow/crcr/npu")
    relay.upstream.deliver(labelled)
    relay.upstream.deliver(pr.opened)
    npu.finish(pr)

    outage.stop()
    relay.clock.advance(seconds=5)
    assert list(pr.checks) == ["crcr/acme/npu/CI/test"]


def test_waiting_for_an_older_event_does_not_lengthen_the_first_retry(relay, npu, pr):
    def hang(_):
        relay.clock.jump(seconds=1)
        pr.push()
        for _ in range(8):
            relay.clock.jump(seconds=1)
            relay.work_off()
        relay.github.fail(DISPATCH, 502)

    relay.github.intercept(DISPATCH, hang, after_work=True)
    relay.clock.jump(seconds=1)
    pr.push()
    relay.clock.advance(seconds=4)

    assert npu.received[-1]["head_sha"] == pr.head_sha


def test_a_replay_does_not_cancel_the_run_that_a_button_has_started_since(relay):
    npu = relay.backend("acme/npu", level="L4")
    relay.errors_expected = True
    relay.sandbox.world.uninstall(npu.repo)
    pr = relay.open_pr()
    relay.clock.advance(minutes=25)
    relay.sandbox.world.install(npu.repo)
    relay.upstream.press(pr.gate)
    (given_up,) = relay.manage("GET", "/given-up").json["work"]
    relay.manage("POST", "/replay", {"handles": [given_up["handle"]]})

    assert [each["payload"]["action"] for each in npu.received] == ["synchronize"]
    assert relay.manage("GET", "/given-up").json["work"] == []


def test_a_webhook_that_is_only_late_is_still_sent_after_the_relay_sent_that_head(relay):
    npu = relay.backend("acme/npu", level="L4")
    relay.publish_policy(repos={"acme/npu": {"timeout": "10m"}})
    outage = relay.github.fail(DISPATCH, times=FOREVER)
    pr = relay.open_pr()
    relay.clock.advance(minutes=11)
    outage.stop()
    relay.upstream.press(pr.gate)
    relay.clock.advance(minutes=16)

    assert actions(npu) == ["synchronize", "opened"]
