"""Two pull requests at one commit, which GitHub shows the same checks."""

import pytest

from tests.harness.story import state

CHECK = "crcr/acme/npu/CI/test"


def twin_of(relay, pr):
    relay.clock.jump(seconds=5)
    twin = relay.open_pr()
    relay.clock.jump(seconds=5)
    twin.push(pr.head_sha)
    return twin


@pytest.fixture
def npu(relay, npu):
    # Past the walks that follow a new allowlist, which would make up for a check that nobody marked.
    relay.clock.advance(minutes=11)
    return npu


def test_a_label_shows_the_check_though_an_unlabelled_twin_has_the_newer_run(relay):
    npu = relay.backend("acme/npu", level="L3")
    pr = relay.open_pr()
    npu.complete(pr, "failure")
    npu.complete(twin_of(relay, pr), "failure")
    relay.clock.jump(seconds=5)
    pr.add_label("ciflow/crcr/npu")

    assert state(pr.checks.get(CHECK)) == "failure"


@pytest.mark.parametrize("has_own_run", [True, False])
def test_a_waiver_frees_the_check_that_a_twins_run_wrote(relay, npu, pr, has_own_run):
    if has_own_run:
        npu.complete(pr, "failure")
    npu.complete(twin_of(relay, pr), "failure")
    relay.waive(pr, npu)

    assert (state(pr.gate), state(pr.checks[CHECK])) == ("success", "neutral")


@pytest.mark.parametrize("leaves_by", ["close", "push"])
def test_a_waiver_leaves_the_check_with_its_pull_request(relay, npu, pr, leaves_by):
    npu.complete(twin := twin_of(relay, pr), "failure")
    relay.waive(twin, npu)
    relay.clock.jump(seconds=5)
    getattr(twin, leaves_by)()

    assert (state(pr.gate), state(pr.checks[CHECK])) == ("failure", "failure")


def test_so_does_a_label_where_there_is_no_gate(relay):
    npu = relay.backend("acme/npu", level="L3")
    relay.clock.advance(minutes=11)
    pr = relay.open_pr("ciflow/crcr/npu")
    npu.complete(pr, "failure")
    npu.complete(twin := twin_of(relay, pr), "failure")
    assert state(twin.checks[CHECK]) == "failure"
    pr.push()

    assert state(twin.checks[CHECK]) == "neutral"


def test_the_buttons_work_on_a_check_whose_own_pull_request_has_left(relay, npu, pr):
    npu.complete(twin := twin_of(relay, pr), "cancelled")
    relay.clock.jump(seconds=5)
    twin.push()
    relay.clock.jump(seconds=5)

    relay.upstream.press(pr.gate)
    assert (npu.received[-1]["pr_number"], relay.github.calls("POST .*/rerun")) == (pr.number, [])
    relay.upstream.press(pr.checks[CHECK], "Waive: not this PR", by="mia")
    assert state(pr.gate) == "success"
