"""Checks that find the minute's writes used up wait in line."""

import pytest

from tests.harness.story import state


@pytest.fixture
def npu(relay):
    relay.publish_policy(pace={"check_writes_per_minute": 5})
    npu = relay.backend("acme/npu", level="L3")
    relay.clock.advance(minutes=11)
    return npu


@pytest.fixture
def pr(relay, npu):
    return relay.open_pr("ciflow/crcr/npu")


def shown(pr):
    return [check.name.rpartition("/")[2] for check in pr.check_runs]


def test_new_results_do_not_take_the_turns_of_those_that_wait(relay, npu, pr):
    for number in range(15):
        npu.finish(pr, f"old {number}")
    for number in range(12):
        relay.clock.advance(seconds=15)
        npu.finish(pr, f"new {number}")

    assert sum(name.startswith("old") for name in shown(pr)) == 15


def test_a_check_that_is_marked_again_while_it_waits_keeps_its_one_turn(relay, npu, pr):
    for number in range(6):
        npu.finish(pr, f"old {number}")
    for number in range(20):
        pr.add_label(f"topic {number}")
    npu.finish(pr, "last")
    relay.clock.advance(seconds=70)

    assert len(shown(pr)) == 7


def test_starts_that_are_dropped_leave_no_turns_behind(relay, npu, pr):
    for number in range(40):
        npu.start(pr, f"old {number}")
    relay.clock.advance(minutes=4)
    npu.start(pr, "new")
    relay.clock.advance(minutes=2)

    assert (len(shown(pr)) < 40, state(pr.checks["crcr/acme/npu/CI/new"])) == (True, "pending")
