import pytest

from tests.harness.story import ASK_RUN, CREATE_CHECK, DISPATCH, FOREVER, MINT, state


def test_the_gate_waits_then_passes_and_says_for_whom_since_when_and_whom_to_ask(relay, npu, pr):
    assert (state(pr.gate), pr.gate.title) == ("pending", "Waiting for acme/npu")
    for fact in "has not started yet; waiting since 2026-05-04 12:00 UTC", "Ask @ana, @acme/kernels", "What to do":
        assert fact in pr.gate.summary

    relay.clock.advance(minutes=10)
    npu.start(pr)
    assert "running since 2026-05-04 12:10 UTC" in pr.gate.summary

    npu.complete(pr)
    assert (state(pr.gate), pr.gate.title) == ("success", "Every required backend passed")
    assert "may pass early" in pr.gate.summary


@pytest.mark.parametrize(
    ("conclusion", "gate"),
    [("neutral", "success"), ("skipped", "success"), ("cancelled", "failure"), ("action_required", "failure")],
)
def test_only_success_neutral_and_skipped_pass(npu, pr, conclusion, gate):
    npu.complete(pr, conclusion)

    assert state(pr.gate) == gate


def test_it_fails_as_soon_as_a_job_has_and_says_what_to_do(relay, npu, pr):
    other = relay.backend("other/gpu", level="L4")
    npu.start(pr, "slow")
    npu.finish(pr, "quick", "failure")

    assert (state(pr.gate), pr.gate.title) == ("failure", "Blocked by acme/npu")
    for fact in "first in `quick` of `CI`", "**Re-run**", "crcr waive 1 acme/npu", f"`{other.name}`** has not started":
        assert fact in pr.gate.summary


def test_a_finished_build_whose_tests_have_not_started_is_not_over(relay, npu, pr):
    run = npu.run(pr)
    run.finish("build")
    relay.clock.advance(hours=1)
    assert state(pr.gate) == "pending"
    assert len(relay.github.calls(ASK_RUN)) < 30

    run.start("test")
    polls = len(relay.github.calls(ASK_RUN))
    relay.clock.advance(minutes=20)
    assert len(relay.github.calls(ASK_RUN)) == polls

    run.finish("test")
    assert state(pr.gate) == "pending"
    run.end()
    relay.clock.advance(seconds=3)
    assert state(pr.gate) == "success"


def test_a_run_that_github_says_is_alive_keeps_it_pending_past_the_timeout(embedded):
    npu = embedded.backend("acme/npu", level="L4")
    pr = embedded.open_pr()
    npu.finish(pr, "build")
    embedded.clock.advance(hours=20)

    assert [state(run) for run in pr.check_runs if run.name == "crcr/gate"] == ["pending"]


def test_a_job_that_died_before_its_first_report_fails_it(relay, npu, pr):
    run = npu.run(pr)
    run.finish("build")
    run.end("failure")
    relay.clock.advance(seconds=3)

    assert state(pr.gate) == "failure"
    assert "GitHub says that `CI` (`ci.yml`) ended as failure" in pr.gate.summary


def test_a_quick_workflow_that_passes_before_a_required_slow_one_has_reported_leaves_it_pending(relay, npu, pr):
    relay.publish_policy(repos={"Acme/NPU": {"required_workflows": ["Quick", "Slow"]}})
    npu.new_run(pr, "Quick").complete()
    assert state(pr.gate) == "pending"
    assert "Yet to report: `Slow`" in pr.gate.summary

    npu.new_run(pr, "Slow").complete()
    assert state(pr.gate) == "success"
    assert "may pass early" not in pr.gate.summary


def test_a_workflow_that_is_not_required_is_not_waited_for_but_its_failure_counts(relay, npu, pr):
    relay.publish_policy(repos={"acme/npu": {"required_workflows": "CI"}})
    extra = npu.new_run(pr, "Extra")
    extra.start()
    npu.complete(pr)
    assert state(pr.gate) == "success"

    extra.finish(conclusion="failure")
    assert state(pr.gate) == "failure"


def test_the_latest_attempt_of_each_job_and_the_newest_run_count(relay, npu, pr):
    first = npu.run(pr)
    first.finish("a", "failure")
    first.complete("b", "failure")
    second = first.rerun()
    second.finish("a")
    assert state(pr.gate) == "failure"
    second.start("b")
    assert state(pr.gate) == "pending"
    second.complete("b")
    assert state(pr.gate) == "success"

    relay.clock.jump(seconds=1)
    npu.new_run(pr).complete("c", "failure")
    first.finish("late")
    assert state(pr.gate) == "failure"


def test_a_push_gets_a_gate_of_its_own(relay, npu, pr):
    npu.complete(pr)
    relay.clock.jump(seconds=1)
    old_run = npu.run(pr)
    pr.push()
    old_run.rerun().complete()

    assert state(pr.gate) == "pending"
    assert [gate["head_sha"] for gate in relay.get("/api/v1/blocked").json["gates"]] == [pr.head_sha]


def test_final_ends_a_run_that_github_will_not_be_asked_about(relay, npu, pr):
    del npu.repo.installation.permissions["actions"]
    npu.finish(pr, final=True)

    assert state(pr.gate) == "success"


def test_final_does_not_count_in_a_moment_without_access(relay, npu, pr):
    run = npu.run(pr)
    run.end("failure")
    lapse = relay.github.fail(MINT, 404, "Not Found", times=FOREVER)
    run.finish("docs", final=True)
    assert state(pr.gate) == "pending"

    lapse.stop()
    relay.clock.advance(minutes=6)
    assert state(pr.gate) == "failure"


def test_final_hides_no_job_that_died_before_its_first_report_even_after_a_re_run(relay, npu, pr):
    run = npu.run(pr)
    run.finish("docs", final=True)
    assert state(pr.gate) == "pending"
    run.end("failure")
    relay.clock.advance(seconds=3)
    assert state(pr.gate) == "failure"

    relay.upstream.press(pr.gate)
    relay.clock.advance(minutes=45)
    assert state(pr.gate) == "pending"
    run.rerun().end("failure")
    relay.clock.advance(minutes=6)
    assert state(pr.gate) == "failure"


def test_without_permission_to_ask_it_says_so_and_never_passes(relay, npu, pr):
    del npu.repo.installation.permissions["actions"]
    npu.complete(pr)

    assert state(pr.gate) == "pending"
    assert "`actions: read`" in pr.gate.summary


def test_a_repo_that_never_starts_is_waited_for_then_named_and_a_late_start_still_counts(relay, npu, pr):
    relay.clock.advance(hours=5, minutes=59)
    assert state(pr.gate) == "pending"

    relay.clock.advance(minutes=2)
    assert (state(pr.gate), pr.gate.title) == ("failure", "Blocked by acme/npu")
    assert "has been silent since 2026-05-04 12:00 UTC" in pr.gate.summary
    assert "@ana" in pr.gate.summary

    npu.start(pr)
    assert state(pr.gate) == "pending"


def test_a_run_that_waits_for_a_runner_is_not_silence(relay, npu, pr):
    queued = npu.new_run(pr)
    relay.clock.advance(hours=7)
    assert state(pr.gate) == "pending"

    queued.end("cancelled")
    relay.clock.advance(minutes=16)
    assert state(pr.gate) == "failure"


def test_the_timeout_is_set_for_each_repo(relay, npu, pr):
    relay.publish_policy(repos={"acme/npu": {"timeout": "1h30m"}})
    del npu.repo.installation.permissions["actions"]
    running = relay.open_pr()
    npu.start(running)
    relay.clock.advance(minutes=91)

    assert (state(pr.gate), state(running.gate)) == ("failure", "failure")
    assert "silent for 1h 30m" in running.checks["crcr/acme/npu/CI/test"].summary


def test_a_repo_that_cannot_be_reached_fails_it_and_rerun_sends_the_head_again(relay, npu):
    relay.errors_expected = True
    relay.sandbox.world.uninstall(npu.repo)
    pr = relay.open_pr()
    relay.clock.advance(minutes=25)
    assert state(pr.gate) == "failure"
    assert "could not be reached" in pr.gate.summary
    assert "not installed" in pr.gate.summary

    relay.sandbox.world.install(npu.repo)
    relay.upstream.press(pr.gate)
    assert state(pr.gate) == "pending"
    npu.complete(pr)
    assert state(pr.gate) == "success"


def test_a_dispatch_that_keeps_failing_fails_it_at_the_timeout(embedded):
    npu = embedded.backend("acme/npu", level="L4")
    outage = embedded.github.fail(DISPATCH, times=FOREVER)
    pr = embedded.open_pr()
    embedded.clock.advance(hours=6, minutes=1)
    assert (state(pr.gate), "502" in pr.gate.summary) == ("failure", True)

    outage.stop()
    embedded.clock.advance(minutes=16)
    assert (state(pr.gate), len(npu.received)) == ("pending", 1)


def test_a_repo_that_takes_no_pull_requests_is_not_applicable(relay):
    relay.backend("acme/wheels", level="L4", events=["nightly"])
    pr = relay.open_pr()

    assert (state(pr.gate), "not applicable" in pr.gate.summary) == ("success", True)


def test_there_is_no_gate_before_the_first_l4_repo_and_it_stays_after_the_last(relay):
    npu = relay.backend("acme/npu", level="L3")
    early = relay.open_pr()
    assert early.gate is None

    relay.backend("acme/npu", level="L4")
    npu.finish(early, conclusion="failure")
    assert state(early.gate) == "failure"

    relay.backend("acme/npu", level="L3")
    relay.back_end.restart()
    assert (state(early.gate), state(relay.open_pr().gate)) == ("success", "success")


def test_the_policy_can_turn_it_on_and_off(relay):
    npu = relay.backend("acme/npu")
    relay.publish_policy(gate="always")
    first = relay.open_pr()
    assert (state(first.gate), first.gate.title) == ("success", "No backend is required")

    relay.backend(npu.name, level="L4")
    assert state(first.gate) == "pending"
    relay.publish_policy(gate="off")
    assert (state(first.gate), relay.open_pr().gate) == ("neutral", None)


def test_a_second_pull_request_with_the_same_head_is_no_way_round_it(relay, npu, pr):
    npu.complete(pr, "failure")
    twin = relay.open_pr()
    relay.clock.jump(seconds=1)
    twin.push(pr.head_sha)
    relay.clock.jump(seconds=1)
    twin.close()

    assert [state(run) for run in pr.check_runs if run.name == "crcr/gate"] == ["failure"]


def test_a_closed_pull_request_costs_nothing_more(relay, npu, pr):
    npu.finish(pr)
    relay.clock.jump(seconds=1)
    pr.close()
    relay.clock.advance(minutes=11)
    calls = len(relay.github.calls("actions|check-runs"))
    relay.clock.advance(hours=7)

    assert len(relay.github.calls("actions|check-runs")) == calls
    assert relay.get("/api/v1/blocked").json == {"gates": []}


def test_a_lost_answer_leaves_one_gate(relay, npu):
    relay.github.fail(CREATE_CHECK, 504, after_work=True)
    pr = relay.open_pr()
    relay.clock.advance(minutes=2)
    npu.complete(pr)

    assert [state(run) for run in pr.check_runs if run.name == "crcr/gate"] == ["success"]


def test_a_failure_stored_while_it_is_being_passed_turns_it_red(relay, npu, pr):
    def fail_meanwhile(call):
        if (call.body["name"], call.body.get("conclusion")) == ("crcr/gate", "success"):
            npu.finish(pr, "straggler", "failure")
            relay.work_off()

    relay.github.intercept("PATCH .*/check-runs", fail_meanwhile, times=FOREVER)
    npu.complete(pr)

    assert state(pr.gate) == "failure"


@pytest.mark.slow
def test_it_fits_github_with_hundreds_of_required_repos(embedded):
    embedded.backends([f"org/backend-{'x' * 80}-{n}" for n in range(300)], level="L4", oncalls=["ana"])
    pr = embedded.open_pr()

    assert "and 297 more" in pr.gate.title or pr.gate.title.endswith("…")
    assert " more.\n" in pr.gate.summary


@pytest.mark.parametrize("noticed_by", ["a press", "itself"])
def test_a_rerun_from_the_actions_tab_that_reports_nothing_still_passes_it(relay, npu, pr, noticed_by):
    npu.repo.installation.permissions["actions"] = "read"
    run = npu.run(pr)
    run.state.jobs["lint"] = "failure"
    run.complete("test")
    relay.clock.advance(minutes=31)
    assert "failed at 2026-05-04 12:00 UTC" in pr.gate.summary

    run.rerun().end("success")
    if noticed_by == "a press":
        relay.upstream.press(pr.gate)
    else:
        relay.clock.advance(minutes=31)
    assert state(pr.gate) == "success"


def test_a_dead_job_of_an_earlier_attempt_does_not_hold_it(relay, npu, pr):
    run = npu.run(pr)
    run.start()
    run.end("failure")
    run.rerun().complete()

    assert state(pr.gate) == "success"


def test_it_recovers_from_silence_once_github_can_be_asked(embedded):
    npu = embedded.backend("acme/npu", level="L4")
    pr = embedded.open_pr()
    del npu.repo.installation.permissions["actions"]
    npu.complete(pr)
    embedded.clock.advance(hours=7)
    assert state(pr.gate) == "failure"

    embedded.github.fail(DISPATCH)
    embedded.upstream.press(pr.gate)
    embedded.clock.advance(seconds=10)
    assert (state(pr.gate), len(npu.received)) == ("pending", 2)
    npu.repo.installation.permissions["actions"] = "read"
    embedded.clock.advance(minutes=31)
    assert state(pr.gate) == "success"


@pytest.mark.parametrize("statistics", ["outcomes", "ledger-pages", "pulses"])
def test_a_failure_reaches_it_at_once_though_the_jobs_statistics_cannot_be_written(relay, npu, pr, statistics):
    npu.complete(pr)
    relay.clock.advance(minutes=11)
    with relay.outage(statistics):
        npu.new_run(pr, "Docs").complete("build", "failure")
        assert (state(pr.gate), state(pr.checks.get("crcr/acme/npu/Docs/build"))) == ("failure", "failure")
        assert any(
            "planned outage" in line.get("error", "") or "InternalServerError" in line.get("error", "")
            for line in relay.logs.lines
        )

    relay.clock.advance(minutes=1)
    relay.evaluate()
    assert relay.scorecard(npu)["metrics"]["jobs"] == 2
