import pytest

from tests.harness.story import FOREVER

NAME = "crcr/acme/npu/CI/test"


def test_a_job_that_runs_11_hours_gets_its_real_result(relay, npu, pr):
    npu.start(pr)
    relay.clock.advance(hours=11)
    assert pr.checks[NAME].status == "in_progress"

    npu.finish(pr)
    assert pr.checks[NAME].title == "Passed in 11h"
    assert [job["conclusion"] for job in relay.jobs(npu)] == ["success"]


def test_without_githubs_word_a_job_times_out_after_6_hours_and_its_real_result_still_counts(relay, npu, pr):
    del npu.repo.installation.permissions["actions"]
    npu.start(pr)
    relay.clock.advance(hours=5, minutes=59)
    assert pr.checks[NAME].status == "in_progress"

    relay.clock.advance(minutes=2)
    assert pr.checks[NAME].conclusion == "timed_out"
    assert "silent for 6h" in pr.checks[NAME].summary
    assert relay.repo(npu)["unreachable"] is None

    relay.clock.advance(hours=5)
    assert "warnings" not in npu.finish(pr).json
    assert pr.checks[NAME].conclusion == "success"
    assert relay.jobs(npu)[0]["execution_time"] == pytest.approx(11 * 3600, abs=61)


def test_a_passing_outage_of_github_does_not_time_out_a_long_job(relay, npu, pr):
    npu.start(pr)
    relay.clock.advance(hours=5)
    relay.github.fail("actions/runs", 502, times=FOREVER)
    relay.clock.advance(hours=3)

    assert pr.checks[NAME].status == "in_progress"


@pytest.mark.parametrize(("failures", "conclusion"), [(3, "success"), (FOREVER, "timed_out")])
def test_after_a_long_outage_of_the_relay_github_is_given_some_minutes_to_answer(relay, npu, pr, failures, conclusion):
    run = npu.run(pr)
    run.start()
    with relay.outage("store"):
        assert run.complete().status == 503
        relay.clock.jump(hours=7)
    relay.github.fail("GET .*/actions/runs/", times=failures)
    relay.sweep()
    relay.clock.advance(minutes=25)

    assert pr.checks[NAME].conclusion == conclusion


def test_when_the_run_has_ended_a_job_takes_githubs_conclusion_well_before_6_hours(relay, npu, pr):
    run = npu.run(pr)
    run.start("test")
    run.send(run.report("a name that GitHub does not know", None))
    run.state.jobs |= {"test": "cancelled", "send the report": "success"}
    run.end("startup_failure")
    relay.clock.advance(minutes=31)

    assert pr.checks[NAME].conclusion == "cancelled"
    assert "never reported its end" in pr.checks[NAME].summary
    assert pr.checks["crcr/acme/npu/CI/a name that GitHub does not know"].conclusion == "failure"


def test_a_dead_job_does_not_stay_pending_behind_a_very_long_run(relay, npu, pr):
    run = npu.run(pr)
    run.start("test")
    run.start("soak")
    run.state.jobs["test"] = "failure"
    relay.clock.advance(hours=2, minutes=1)

    assert pr.checks[NAME].conclusion == "failure"
    assert pr.checks["crcr/acme/npu/CI/soak"].status == "in_progress"


def test_jobs_without_a_check_are_watched_too(relay):
    quiet = relay.backend("acme/quiet")
    run = quiet.run(relay.upstream.push("refs/heads/main"))
    run.start()
    run.end("cancelled")
    relay.clock.advance(minutes=31)

    assert [(job["conclusion"], job["conclusion_source"]) for job in relay.jobs(quiet)] == [("cancelled", "github")]


@pytest.mark.parametrize("on_github", ["suite / test", "test (py311)", "suite / test (py311)", "Run the tests"])
@pytest.mark.parametrize(("conclusion", "other"), [("failure", "success"), ("success", "failure")])
def test_a_lost_end_is_found_by_the_jobs_id_whatever_github_calls_it(relay, npu, pr, on_github, conclusion, other):
    run = npu.run(pr)
    run.start("test", by=on_github)
    run.finish("lint", other, by="suite / lint")
    run.state.jobs[on_github] = conclusion
    # As under continue-on-error.
    run.end("success")
    relay.clock.advance(minutes=31)

    assert (pr.checks[NAME].conclusion, pr.gate.conclusion) == (conclusion, "failure")


@pytest.mark.parametrize("reports_for", [["test"], ["test", "lint"]])
@pytest.mark.parametrize("conclusion", ["failure", "success"])
def test_the_pass_of_a_job_that_only_sent_the_report_is_not_taken(relay, npu, pr, reports_for, conclusion):
    run = npu.run(pr)
    for job in reports_for:
        run.start(job, by="announce")
    run.state.jobs |= {"announce": "success", "Run the tests": conclusion}
    run.end("success")
    relay.clock.advance(minutes=31)

    assert (pr.checks[NAME].conclusion, pr.gate.conclusion) == (conclusion, conclusion)


def test_of_legs_that_report_under_one_name_the_worse_lost_end_stands(relay, npu, pr):
    run = npu.run(pr)
    for leg in "test (a)", "test (b)":
        run.start("test", by=leg)
    run.state.jobs |= {"test (a)": "success", "test (b)": "failure"}
    run.end("success")
    relay.clock.advance(minutes=31)

    assert pr.checks[NAME].conclusion == "failure"


@pytest.mark.parametrize(("is_probe", "conclusion"), [(True, "timed_out"), (False, "success")])
def test_a_probes_xtimeout_job_times_out_though_github_says_that_it_passed(relay, is_probe, conclusion):
    probe = relay.backend("acme/probe")
    relay.publish_policy(repos={probe.name: {"probe": is_probe, "timeout": "1h"}})
    run = probe.run(relay.open_pr())
    run.start("l2-xtimeout")
    run.end("success")
    relay.clock.advance(minutes=61)

    assert [job["conclusion"] for job in relay.jobs(probe)] == [conclusion]
    assert bool(relay.github.calls("actions/runs")) is not is_probe
