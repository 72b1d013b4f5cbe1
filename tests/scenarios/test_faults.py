"""Faults that the simulation in tests/simulation found, each as a plain story."""

from tests.harness.story import DISPATCH, state


def test_a_head_whose_dispatch_failed_just_before_a_pause_is_caught_up(relay, npu):
    relay.github.fail(DISPATCH, 502)
    pr = relay.open_pr()
    relay.downgrade(npu, to="paused", hours=1)
    relay.clock.advance(minutes=1)
    assert npu.received == []

    relay.restore(npu)
    relay.clock.advance(minutes=1)
    assert [payload["head_sha"] for payload in npu.received] == [pr.head_sha]
    npu.complete(pr)
    assert state(pr.gate) == "success"
