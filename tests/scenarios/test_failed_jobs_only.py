import pytest

from tests.harness.story import CREATE_CHECK, state


@pytest.fixture(autouse=True)
def failed_only(relay, npu):
    relay.publish_policy(job_checks="failed")


def states(pr):
    return {name.rpartition("/")[2]: state(check) for name, check in pr.checks.items()}


def test_only_a_failed_job_gets_a_check_and_the_gate_is_as_ever(relay, npu, pr):
    for job in "build", "test":
        npu.start(pr, job)
    npu.finish(pr, "build")
    assert states(pr) == {"gate": "pending"}

    npu.finish(pr, "test", "failure")
    passing = relay.open_pr()
    npu.complete(passing)
    assert (states(pr), states(passing)) == ({"gate": "failure", "test": "failure"}, {"gate": "success"})
    assert (len(relay.jobs(npu)), len(relay.github.calls(CREATE_CHECK))) == (3, 3)


def test_a_retry_takes_the_place_of_a_red_check(relay, npu, pr):
    npu.complete(pr, "failure")
    retry = npu.run(pr).rerun()
    retry.start()
    assert states(pr)["test"] == "pending"
    retry.complete()
    assert states(pr) == {"gate": "success", "test": "success"}


def test_a_retry_that_passed_during_a_downgrade_leaves_no_red_check_after_it(relay, npu, pr):
    npu.complete(pr, "failure")
    relay.downgrade(npu)
    npu.run(pr).rerun().complete()
    relay.restore(npu)
    relay.clock.advance(seconds=5)
    assert states(pr)["test"] == "success"


def test_a_newer_run_takes_the_place_of_a_red_check(relay, npu, pr):
    npu.complete(pr, "failure")
    relay.clock.jump(seconds=5)
    pr.close()
    pr.reopen()
    npu.complete(pr)
    assert states(pr) == {"gate": "success", "test": "success"}


def test_checks_follow_a_change_of_the_policy_either_way(relay, npu, pr):
    npu.start(pr, "slow")
    relay.publish_policy()
    assert states(pr)["slow"] == "pending"

    relay.publish_policy(job_checks="failed")
    npu.finish(pr, "slow")
    assert states(pr)["slow"] == "success"
