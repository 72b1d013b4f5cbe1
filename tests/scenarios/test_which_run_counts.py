"""Several runs on one head: which of them the gate and the checks go by."""

import pytest

from tests.harness.story import ASK_RUN, FOREVER, UPDATE_CHECK, state

CHECK = "crcr/acme/npu/CI/test"


@pytest.fixture
def npu(relay, npu):
    # Past the walks that follow a new allowlist, which would make up for a check that nobody marked.
    relay.clock.advance(minutes=11)
    return npu


def twin_of(relay, pr):
    relay.clock.jump(minutes=1)
    twin = relay.open_pr()
    relay.clock.jump(seconds=5)
    twin.push(pr.head_sha)
    return twin


def send_again(relay, pr):
    for step in pr.close, pr.reopen:
        relay.clock.jump(minutes=1)
        step()


def complete_without_ids(run, job="test", conclusion="success"):
    """This stores what the first release stored: no workflow file, and no id from the token."""
    run.state.jobs[job] = conclusion
    run.end()
    run.send(run.report(job, conclusion), run.backend.issuer.token(run.claims(workflow_ref=None)))


def red_checks(pr):
    return [name for name, check in pr.checks.items() if state(check) in ("failure", "cancelled", "timed_out")]


@pytest.mark.key_case
@pytest.mark.parametrize("order", ["failure first", "pass first"])
def test_of_two_files_with_one_name_a_pass_hides_no_failure(relay, npu, pr, order):
    ends = [("linux.yml", "failure"), ("mac.yml", "success")]
    for file, conclusion in ends if order == "failure first" else ends[::-1]:
        npu.new_run(pr, "CI", file).complete("test", conclusion)
        relay.clock.jump(minutes=1)

    assert (state(pr.gate), state(pr.checks[CHECK])) == ("failure", "failure")
    assert "`CI` (`linux.yml`)" in pr.gate.summary
    assert "`CI` (`linux.yml`)" in pr.checks[CHECK].summary
    assert relay.get(f"/api/v1/pulls/{pr.number}/explanation").json["repos"][0]["outcome"] == "failed"


def test_the_name_passes_to_the_other_file_when_a_re_run_mends_the_first(relay, npu, pr):
    linux, mac = npu.new_run(pr, "CI", "linux.yml"), npu.new_run(pr, "CI", "mac.yml")
    linux.complete("test", "failure")
    mac.start()
    assert state(pr.checks[CHECK]) == "failure"

    linux.rerun().complete()
    assert (state(pr.gate), state(pr.checks[CHECK])) == ("pending", "pending")

    mac.complete()
    assert (state(pr.gate), state(pr.checks[CHECK])) == ("success", "success")


def test_required_workflows_can_name_files(relay, npu):
    relay.publish_policy(repos={npu.name: {"required_workflows": ["linux.yml", ".github/workflows/mac.yml"]}})
    pr = relay.open_pr()
    npu.new_run(pr, "CI", "linux.yml").complete()
    assert (state(pr.gate), "Yet to report: `.github/workflows/mac.yml`" in pr.gate.summary) == ("pending", True)

    npu.new_run(pr, "CI", "mac.yml").complete()
    assert state(pr.gate) == "success"


@pytest.mark.parametrize("required", [[], ["CI"], ["Tests"]])
def test_a_renamed_workflow_replaces_its_failure_under_the_old_name(relay, npu, required):
    relay.publish_policy(repos={npu.name: {"required_workflows": required}})
    relay.clock.advance(minutes=11)
    pr = relay.open_pr()
    npu.new_run(pr, "CI", "ci.yml").complete("test", "failure")
    send_again(relay, pr)
    npu.new_run(pr, "Tests", "ci.yml").complete()

    assert (state(pr.gate), state(pr.checks[CHECK]), red_checks(pr)) == ("success", "neutral", [])
    assert "a newer run of its workflow has replaced this one" in pr.checks[CHECK].summary


@pytest.mark.parametrize("level", ["L3", "L4"])
def test_a_job_that_the_newest_run_lacks_leaves_no_red_check(relay, level):
    npu = relay.backend("acme/npu", level=level)
    relay.clock.advance(minutes=11)
    pr = relay.open_pr("ciflow/crcr/npu")
    old = npu.new_run(pr)
    old.finish("py310", "failure")
    old.start("slow")
    send_again(relay, pr)
    npu.new_run(pr).complete("py311")
    old.complete("slow", "failure")

    assert red_checks(pr) == []
    assert [state(pr.checks[f"crcr/acme/npu/CI/{job}"]) for job in ("py310", "slow", "py311")] == [
        "neutral",
        "neutral",
        "success",
    ]


@pytest.mark.parametrize("leaves_by", ["close", "push"])
@pytest.mark.parametrize("is_reported", [True, False])
def test_a_run_that_was_cancelled_as_its_pull_request_left_displaces_no_pass(relay, npu, pr, leaves_by, is_reported):
    npu.complete(pr)
    twin = twin_of(relay, pr)
    second = npu.new_run(twin)
    second.start() if is_reported else second.finish("build")
    relay.clock.jump(minutes=1)
    getattr(twin, leaves_by)()
    if is_reported:
        second.complete("test", "cancelled")
    second.end("cancelled")
    relay.clock.advance(minutes=1)

    assert (state(pr.gate), state(pr.checks[CHECK]), red_checks(pr)) == ("success", "success", [])
    assert (pr.comments, twin.comments) == ([], [])
    assert "failure" not in [run.conclusion for run in pr.check_runs]


def test_nor_a_failure(relay, npu, pr):
    npu.complete(pr, "failure")
    twin = twin_of(relay, pr)
    second = npu.new_run(twin)
    second.finish("test")
    second.start("docs")
    twin.close()
    second.complete("docs", "cancelled")

    assert (state(pr.gate), red_checks(pr)) == ("failure", ["crcr/gate", CHECK])


def test_a_cancelled_run_that_had_already_failed_a_job_counts(relay, npu, pr):
    npu.complete(pr)
    twin = twin_of(relay, pr)
    second = npu.new_run(twin)
    second.finish("test", "failure")
    twin.close()
    second.complete("docs", "cancelled")

    assert (state(pr.gate), state(pr.checks[CHECK])) == ("failure", "failure")


@pytest.mark.parametrize("conclusion", ["success", "failure"])
def test_of_two_runs_that_start_together_the_one_that_was_not_cancelled_counts(relay, npu, pr, conclusion):
    kept, cancelled = npu.new_run(pr), npu.new_run(pr)
    kept.start()
    relay.clock.jump(seconds=1)
    cancelled.start()
    kept.complete("test", conclusion)
    relay.clock.jump(seconds=1)
    cancelled.complete("test", "cancelled")

    assert (state(pr.gate), state(pr.checks[CHECK])) == (conclusion, conclusion)


def test_a_run_that_a_person_cancels_counts_and_so_does_the_re_run_of_a_duplicate(relay, npu, pr):
    npu.complete(pr)
    twin = twin_of(relay, pr)
    second = npu.new_run(twin)
    second.complete("test", "cancelled")
    assert (state(pr.gate), state(pr.checks[CHECK])) == ("failure", "cancelled")

    twin.close()
    assert (state(pr.gate), state(pr.checks[CHECK])) == ("success", "success")

    second.rerun().complete("test", "failure")
    assert (state(pr.gate), state(pr.checks[CHECK])) == ("failure", "failure")


def test_a_clock_that_went_back_does_not_make_a_new_run_the_older(relay, npu, pr):
    npu.complete(pr)
    relay.clock.jump(hours=-1)
    tag = relay.upstream.push(f"refs/tags/ciflow/trunk/{pr.number}", after=pr.head_sha)
    npu.new_run(tag).complete("test", "failure")

    assert (state(pr.gate), state(pr.checks[CHECK])) == ("failure", "failure")


@pytest.mark.parametrize(("file", "expected"), [("mac.yml", "failure"), ("linux.yml", "success")])
@pytest.mark.parametrize("both_lack_ids", [False, True])
def test_github_is_asked_for_the_file_of_a_run_that_was_stored_without_one(
    relay, npu, pr, file, expected, both_lack_ids
):
    complete_without_ids(npu.new_run(pr, "CI", "linux.yml"), "test", "failure")
    relay.clock.jump(minutes=1)
    newer = npu.new_run(pr, "CI", file)
    complete_without_ids(newer) if both_lack_ids else newer.complete()

    assert (state(pr.gate), state(pr.checks[CHECK])) == (expected, expected)
    assert expected == "success" or "success" not in [run.conclusion for run in pr.check_runs if run.name != CHECK]


def test_the_gate_does_not_pass_until_github_has_answered_that(relay, npu, pr):
    older = npu.new_run(pr, "CI", "linux.yml")
    complete_without_ids(older, "test", "failure")
    relay.clock.jump(minutes=1)
    outage = relay.github.fail(f"GET .*/actions/runs/{older.id}$", times=FOREVER)
    npu.new_run(pr, "CI", "linux.yml").complete()
    relay.clock.advance(minutes=1)
    assert state(pr.gate) != "success"

    outage.stop()
    relay.clock.advance(minutes=2)
    assert state(pr.gate) == "success"


def test_where_github_will_not_say_such_runs_go_by_their_names(relay, npu, pr):
    del npu.repo.installation.permissions["actions"]
    complete_without_ids(npu.new_run(pr), "test", "failure")
    relay.clock.jump(minutes=1)
    npu.new_run(pr).complete(final=True)

    assert (state(pr.gate), relay.github.calls(ASK_RUN)) == ("success", [])


def test_a_run_that_ran_into_its_timeout_is_no_duplicate_though_it_reports_cancelled(relay, npu, pr):
    first, second = npu.new_run(pr), npu.new_run(pr)
    first.complete()
    relay.clock.jump(seconds=1)
    second.complete("test", second.time_out("test"))
    relay.clock.advance(minutes=2)

    assert (state(pr.gate), state(pr.checks[CHECK])) == ("failure", "cancelled")


def test_a_failure_is_not_undone_by_a_re_run_that_is_cancelled(relay, npu, pr):
    npu.complete(pr)
    twin = twin_of(relay, pr)
    second = npu.new_run(twin)
    second.complete("test", "failure")
    again = second.rerun()
    again.start()
    twin.close()
    again.complete("test", "cancelled")

    assert (state(pr.gate), state(pr.checks[CHECK])) == ("failure", "cancelled")


def test_a_run_that_is_cancelled_long_after_its_twin_started_is_no_duplicate(relay, npu, pr):
    """As by `timeout-minutes`, where the annotation cannot be read."""
    first = npu.new_run(pr)
    first.start()
    relay.clock.jump(minutes=1)
    second = npu.new_run(relay.upstream.push(f"refs/tags/ciflow/trunk/{pr.number}", after=pr.head_sha))
    second.start()
    relay.clock.jump(minutes=5)
    first.complete()
    relay.clock.jump(minutes=20)
    second.complete("test", "cancelled")

    assert (state(pr.gate), state(pr.checks[CHECK])) == ("failure", "cancelled")


def test_a_corrected_result_that_cannot_be_written_is_retried_with_backoff(relay, npu, pr):
    npu.new_run(pr, "Docs").complete()
    run = npu.new_run(pr)
    run.complete("test", "cancelled")
    outage = relay.github.fail(f"{UPDATE_CHECK}/{pr.checks[CHECK].id}", times=50)
    before = len(relay.github.calls(UPDATE_CHECK))
    run.finish("test", "failure")
    assert len(relay.github.calls(UPDATE_CHECK)) - before < 10

    outage.stop()
    relay.clock.advance(minutes=1)
    assert state(pr.checks[CHECK]) == "failure"


def test_a_renamed_workflow_replaces_its_failure_though_another_file_keeps_the_old_name(relay, npu):
    relay.publish_policy(repos={npu.name: {"required_workflows": ["Tests", "CI"]}})
    relay.clock.advance(minutes=11)
    pr = relay.open_pr()
    npu.new_run(pr, "CI", "ci.yml").complete("unit", "failure")
    send_again(relay, pr)
    npu.new_run(pr, "CI", "mac.yml").complete()
    npu.new_run(pr, "Tests", "ci.yml").complete("unit")

    assert (state(pr.gate), red_checks(pr)) == ("success", [])
