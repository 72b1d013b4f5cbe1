"""Waivers and re-runs. As for a fork, no check event here names its pull request."""

import pytest

from tests.harness.story import FOREVER, state

NAME = "crcr/acme/npu/CI/test"
WAIVE = "Waive: not this PR"
RERUN = "POST .*/rerun"


@pytest.fixture
def pr(relay, npu):
    """The second of two failing pull requests, from a fork."""
    npu.complete(relay.open_pr(), "failure")
    pr = relay.open_pr(fork="someone/framework")
    npu.complete(pr, "failure")
    return pr


def asked_of(run):
    return [attempt.asked_for for attempt in run.backend.repo.runs[run.id][1:]]


@pytest.mark.parametrize("pressed", [NAME, "crcr/gate", "the API"])
def test_a_waiver_frees_one_head_is_recorded_and_ends_with_the_next_push(relay, npu, pr, pressed):
    before, waived_sha = relay.jobs(npu), pr.head_sha
    if pressed == "the API":
        assert relay.waive(pr, npu, "It fails without this pull request too").status == 200
    else:
        relay.upstream.press(pr.checks[pressed], WAIVE, by="mia")

    assert (state(pr.gate), state(pr.checks[NAME]), pr.checks[NAME].actions) == ("success", "neutral", [])
    for check in pr.gate, pr.checks[NAME]:
        assert "by `mia` at 2026-05-04 12:00 UTC: `It fails without this pull request too`" in check.summary
    (change,) = (each for each in relay.history(npu) if each["kind"] != "formal")
    assert [change[name] for name in ("kind", "by", "pr_number", "head_sha")] == ["waiver", "mia", 2, waived_sha]
    assert [gate["pr_numbers"] for gate in relay.get("/api/v1/blocked").json["gates"]] == [[1]]
    assert relay.jobs(npu) == before

    relay.clock.jump(seconds=1)
    pr.push()
    assert state(pr.gate) == "pending"
    relay.clock.jump(seconds=1)
    pr.push(waived_sha)
    assert (state(pr.gate), state(pr.checks[NAME])) == ("failure", "failure")


def test_a_waiver_covers_one_backend_and_can_be_withdrawn(relay, npu, pr):
    gpu = relay.backend("other/gpu", level="L4")
    relay.waive(pr, npu)
    assert (state(pr.gate), pr.gate.title) == ("pending", f"Waiting for {gpu.name}")

    assert relay.manage("DELETE", "/pulls/2/waivers/ACME/npu").json["waivers"] == []
    assert (state(pr.gate), state(pr.checks[NAME])) == ("failure", "failure")


def test_anyone_else_who_presses_is_told_who_can_once(relay, pr):
    for _ in range(2):
        relay.upstream.press(pr.checks[NAME], WAIVE, by="wes")

    told = "@wes, nothing was waived: only people with the maintain or admin role on `example/framework`"
    assert (state(pr.gate), state(pr.checks[NAME])) == ("failure", "failure")
    assert told in pr.checks[NAME].summary
    assert sum(told in comment for comment in pr.comments) == 1


def test_a_press_waits_until_github_can_say_who_is_a_maintainer(relay, pr):
    outage = relay.github.fail("permission", times=FOREVER)
    relay.upstream.press(pr.gate, WAIVE, by="mia")
    relay.clock.advance(seconds=5)
    assert state(pr.gate) == "failure"

    outage.stop()
    relay.clock.advance(seconds=20)
    assert state(pr.gate) == "success"


def test_an_old_head_can_be_neither_waived_nor_rerun(relay, npu, pr):
    old, run = pr.checks[NAME], npu.run(pr)
    relay.clock.jump(seconds=1)
    pr.push()

    assert relay.waive(pr, npu, head_sha=old.head_sha[:7]).status == 409
    relay.upstream.press(old, WAIVE, by="mia")
    assert ("has moved on" in old.summary, state(pr.gate)) == (True, "pending")
    relay.upstream.press(old)
    assert ("would cancel the new one's" in old.summary, asked_of(run)) == (True, [])


def test_a_waiver_that_makes_no_sense_is_refused_and_the_policy_can_forbid_them(relay, npu, pr):
    low = relay.backend("acme/low")
    assert "no check to waive" in relay.waive(pr, low).json["detail"]
    assert relay.waive(pr, npu, reason="").status == 400
    assert relay.manage("PUT", "/pulls/99/waivers/acme/npu", {"reason": "x"}).status == 404

    relay.publish_policy(allow_waivers=False)
    assert (relay.waive(pr, npu).status, pr.gate.actions, pr.checks[NAME].actions) == (403, [], [])


@pytest.mark.parametrize("pressed", [NAME, "crcr/gate"])
def test_rerun_starts_the_failed_jobs_of_that_run_and_its_result_takes_over(relay, npu, pr, pressed):
    run = npu.run(pr)
    relay.upstream.deliver(relay.upstream.press(pr.checks[pressed]))
    assert (asked_of(run), len(relay.github.calls(RERUN))) == (["rerun-failed-jobs"], 1)

    second = run.rerun()
    second.start()
    assert (state(pr.gate), state(pr.checks[NAME])) == ("pending", "pending")
    second.complete()
    relay.clock.advance(seconds=6)
    assert (state(pr.gate), state(pr.checks[NAME])) == ("success", "success")


def test_rerun_all_starts_each_run_that_has_checks_whole_and_once(relay, npu, pr):
    hidden = relay.backend("acme/hidden")
    relay.clock.jump(seconds=1)
    pr.push()
    runs = [npu.new_run(pr, "A"), npu.new_run(pr, "B"), hidden.new_run(pr)]
    for run in runs:
        run.finish("build")
        run.complete("test")
    relay.github.fail(f"runs/{runs[1].id}/rerun", 504, after_work=True)
    relay.upstream.rerun_all(pr.head_sha)
    relay.clock.advance(seconds=5)

    assert [asked_of(run) for run in runs] == [["rerun"], ["rerun"], []]
    assert not any("Nothing was re-run" in check.summary for check in pr.checks.values())


def test_already_running_is_no_error(relay, npu, pr):
    npu.run(pr).state.conclusion = None
    relay.upstream.press(pr.checks[NAME])
    relay.clock.advance(minutes=1)

    assert len(relay.github.calls(RERUN)) == 1
    assert "the run is still going" in pr.checks[NAME].summary


def test_without_the_permission_the_check_says_so_until_a_rerun_works(relay, npu, pr):
    npu.repo.installation.permissions["actions"] = "read"
    relay.upstream.press(pr.checks[NAME])
    assert "the App needs the permission `actions: write` on `acme/npu`" in pr.checks[NAME].summary
    assert (state(pr.checks[NAME]), relay.repo(npu)["unreachable"]) == ("failure", None)

    npu.repo.installation.permissions["actions"] = "write"
    relay.upstream.press(pr.checks[NAME])
    assert "Nothing was re-run" not in pr.checks[NAME].summary


def test_a_run_that_is_too_old_and_a_paused_backend_say_why(relay, npu, pr):
    relay.clock.advance(days=31)
    relay.upstream.press(pr.gate)
    assert "over a month ago" in pr.gate.summary

    relay.downgrade(npu, to="paused")
    relay.upstream.press(pr.checks[NAME])
    assert "the backend is paused" in pr.checks[NAME].summary


@pytest.mark.parametrize("meanwhile", ["a push", "a pause", "a newer run", "a moved tag"])
def test_a_rerun_that_was_held_up_is_not_started_once_it_is_unwanted(relay, npu, pr, meanwhile):
    def tag():
        return relay.upstream.push(f"refs/tags/ciflow/trunk/{pr.number}", after=pr.head_sha)

    run = npu.run(tag() if meanwhile == "a moved tag" else pr)
    run.complete("test", "failure")
    outage = relay.github.fail("POST .*/rerun", times=FOREVER)
    relay.upstream.press(pr.gate)
    relay.clock.advance(minutes=1)
    {
        "a push": pr.push,
        "a pause": lambda: relay.downgrade(npu, "paused"),
        "a newer run": lambda: npu.new_run(pr).start(),
        "a moved tag": lambda: (pr.push(), tag()),
    }[meanwhile]()
    outage.stop()
    relay.clock.advance(minutes=5)

    assert len(npu.repo.runs[run.id]) == 1


def test_a_rerun_of_a_job_that_never_reports_can_still_pass_the_gate(relay, npu):
    pr = relay.open_pr()
    run = npu.run(pr)
    run.state.jobs["lint"] = "failure"
    run.complete("test")
    assert state(pr.gate) == "failure"

    relay.upstream.press(pr.gate)
    assert state(pr.gate) == "pending"
    run.rerun().end("success")
    relay.clock.advance(seconds=10)
    assert state(pr.gate) == "success"
