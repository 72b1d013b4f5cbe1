"""A small upstream can show an L3 backend's checks on every pull request."""

import pytest

from tests.harness.story import state

CHECK = "crcr/acme/gpu/CI/test"


@pytest.fixture
def gpu(relay):
    gpu = relay.backend("acme/gpu", "L3", device="gpu")
    show_everywhere(relay)
    return gpu


def show_everywhere(relay, is_on=True):
    relay.publish_policy(repos={"ACME/gpu": {"checks_without_label": is_on}})


def test_its_failure_is_shown_without_a_label_and_does_not_block(relay, gpu, npu):
    other = relay.backend("acme/tpu", "L3", device="tpu")
    pr = relay.open_pr()
    npu.complete(pr)
    for backend in gpu, other:
        backend.complete(pr, "failure")

    assert (state(pr.checks[CHECK]), state(pr.gate)) == ("failure", "success")
    assert "crcr/acme/tpu/CI/test" not in pr.checks
    assert "does not block the merge**: `acme/gpu` is at L3, and is shown on every" in pr.checks[CHECK].summary
    assert len(gpu.received) == 1


def test_open_pull_requests_follow_the_policy_either_way_and_nothing_is_sent_again(relay, gpu):
    show_everywhere(relay, False)
    pr = relay.open_pr()
    gpu.complete(pr, "failure")
    assert CHECK not in pr.checks

    show_everywhere(relay)
    assert state(pr.checks[CHECK]) == "failure"

    show_everywhere(relay, False)
    assert state(pr.checks[CHECK]) == "neutral"
    assert len(gpu.received) == 1


def test_a_downgrade_sets_its_check_aside_and_taking_off_the_label_does_not(relay, gpu):
    pr = relay.open_pr("ciflow/crcr/gpu")
    gpu.complete(pr, "failure")
    pr.remove_label("ciflow/crcr/gpu")
    assert state(pr.checks[CHECK]) == "failure"

    relay.downgrade(gpu)
    assert state(pr.checks[CHECK]) == "neutral"


def test_a_retargeted_pull_request_is_sent_to_it_again(relay, gpu):
    pr = relay.open_pr()
    gpu.complete(pr)
    pr.retarget("release/2.9")

    assert [payload["base_ref"] for payload in gpu.received] == ["main", "release/2.9"]


@pytest.mark.parametrize("level", ["L2", "L1"])
def test_below_l3_it_brings_no_check(relay, level):
    gpu = relay.backend("acme/gpu", level)
    show_everywhere(relay)
    pr = relay.open_pr()
    gpu.complete(pr, "failure")

    assert CHECK not in pr.checks
