"""Faults that the simulation in tests/simulation found, each as a plain story."""

import pytest

from crcr_sandbox import Sandbox
from tests.harness.story import DISPATCH, running_relay, state
from tests.scenarios.test_cutover import old_run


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


@pytest.mark.parametrize("back_end", ["embedded", pytest.param("aws", marks=pytest.mark.slow)])
def test_a_job_that_is_in_hand_when_the_allowlist_takes_its_repos_new_name_reaches_the_hud(back_end, tmp_path):
    def relist(_):
        relay.sandbox.world.rename(npu.repo, "acme/npu2")
        relay.publish_allowlist("L4:\n  - acme/npu2")

    with running_relay(back_end, tmp_path, settings=Sandbox.hud_settings) as relay:
        relay.publish_policy(cutover={"until": "2026-05-05 12:00"})
        npu = relay.backend("acme/npu", level="L4")
        # The worker asks GitHub about another relay's job after it has read the job, and before it reads the levels.
        pr, run = old_run(relay, npu, started=False)
        # On an open head, the walk that follows the edit would make up for it.
        pr.push()
        relay.github.intercept(r"GET .*/pulls/\d+$", relist)
        run.complete(conclusion="failure")

        assert len(relay.sandbox.world.hud_rows) == 1
