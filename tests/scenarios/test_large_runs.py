"""Most reports of a large run cannot change its gate. Those that can must still reach it at once."""

from dataclasses import replace
from itertools import permutations

import pytest

from tests.harness.story import state

JOBS = "a", "b", "c"


@pytest.fixture
def run(relay, npu, pr):
    # Past the resyncs that follow a new allowlist, which would make up for a gate that nobody marked.
    relay.clock.advance(minutes=11)
    for job in JOBS:
        npu.start(pr, job)
        relay.clock.jump(seconds=5)
    return npu.run(pr)


@pytest.mark.parametrize("order", list(permutations(JOBS)), ids="".join)
def test_it_passes_with_the_last_result_in_any_order(run, pr, order):
    for job in order[:-1]:
        run.finish(job)
        assert state(pr.gate) == "pending"
    run.complete(order[-1])

    assert state(pr.gate) == "success"


@pytest.mark.parametrize("job", JOBS)
def test_any_jobs_failure_fails_it_while_the_others_run(run, pr, job):
    run.finish(job, "failure")

    assert state(pr.gate) == "failure"


def test_a_second_failure_holds_it_when_a_re_run_fixes_only_the_first(run, pr):
    run.finish("a", "failure")
    run.finish("b", "failure")
    run.complete("c")
    again = run.rerun()
    again.finish("a")
    assert state(pr.gate) == "failure"

    again.complete("b")
    assert state(pr.gate) == "success"


def test_a_required_workflow_holds_it_though_its_run_began_under_another_name(relay, npu):
    relay.publish_policy(repos={npu.name: {"required_workflows": ["Tests"]}})
    relay.clock.advance(minutes=11)
    pr = relay.open_pr()
    npu.new_run(pr, "Tests", "ci.yml").complete()
    relay.clock.jump(minutes=1)
    second = npu.new_run(pr, "Lint", "lint.yml")
    second.start("lint")
    assert state(pr.gate) == "success"

    relay.clock.jump(seconds=5)
    replace(second, workflow="Tests").start()
    assert state(pr.gate) == "pending"
