import re

import pytest

from crcr.config.allowlist_reader import read_allowlist
from crcr_sandbox import ALLOWLIST_PATH
from crcr_sandbox.exchange import Answer
from tests.harness.story import FOREVER, running_relay, state
from tests.harness.vendor import POLICY, Vendor

NEW_ISSUE, NEW_PULL = "POST .*/issues$", "POST .*/pulls$"


@pytest.fixture
def npu(relay):
    return Vendor(relay, "L3")


def states(things):
    return [each.state for each in things]


@pytest.mark.slow
def test_three_months_in_the_life_of_a_backend(embedded):
    npu = Vendor(embedded, "L1", {"evaluator": "propose", "repos": {"acme/npu": {"device": "npu"}}})
    story = []

    def live(days, **jobs):
        for _ in range(days):
            npu.day(**jobs)
            if npu.proposals and npu.proposals[-1].state == "open":
                npu.merge()
            now = npu.level, states(npu.issues)
            if not story or story[-1][1:] != now:
                story.append((round((embedded.clock.now - began) / 86_400), *now))

    began = embedded.clock.now
    live(44, passed=5)
    live(2, passed=2, failed=4)
    live(1, passed=20)
    live(37, passed=5)
    live(7, passed=2, failed=4)

    assert story == [
        (1, "L1", []),
        (4, "L2", []),
        (35, "L3", []),
        (46, "L3", ["open"]),
        (47, "L3", ["closed"]),
        (86, "L3", ["closed", "open"]),
        (88, "L2", ["closed", "closed"]),
    ]
    assert [pull.title.split()[0] for pull in npu.proposals] == ["Promote", "Promote", "Demote"]
    assert [change["reason"] for change in embedded.history(npu.backend)[1:]] == [pull.title for pull in npu.proposals]
    assert "has recovered" in npu.issues[0].comments[0].body
    assert {ref for ref, _ in npu.repo.files if ref.startswith("crcr/")} == set()


def test_running_twice_makes_one_notice_and_past_the_deadline_one_pull_request(relay, npu):
    npu.get_notice()
    relay.evaluate()
    (issue,) = npu.issues
    for fact in (
        "To @ana",
        "pass rate 0%",
        "The deadline is 2026-05-07 12:10 UTC",
        "4 or more counted jobs",
        "`CI / job 0`",
    ):
        assert fact in issue.body
    assert (npu.proposals, [subject for subject, _ in relay.back_end.told]) == ([], [issue.title])

    npu.wait(days=1, minutes=11)
    relay.evaluate()
    (pull,) = npu.proposals
    assert (pull.title, f"#{issue.number}" in pull.body) == ("Demote acme/npu from L3 to L2", True)
    assert [(each.level, each.oncalls) for each in read_allowlist(npu.proposed_text().encode()).backends] == [
        ("L2", ("ana",))
    ]
    case = relay.scorecard(npu.backend)["case"]
    assert (case["issue"], case["pull_request"], npu.level, len(npu.issues)) == (issue.number, pull.number, "L3", 1)

    npu.merge()
    assert (npu.level, states(npu.issues), len(npu.proposals)) == ("L2", ["closed"], 1)


def test_a_repo_under_notice_that_goes_silent_has_not_recovered(relay, npu):
    npu.get_notice()
    npu.day(then=9)
    relay.evaluate()

    assert relay.scorecard(npu.backend)["verdict"] == "insufficient_data"
    assert (states(npu.issues), states(npu.proposals)) == (["open"], ["open"])


def test_recovery_closes_both_and_the_old_failures_start_no_new_notice(relay, npu):
    npu.get_proposal()
    npu.day(passed=4)
    npu.day(passed=1)

    assert (states(npu.issues), states(npu.proposals)) == (["closed"], ["closed"])
    assert relay.scorecard(npu.backend)["verdict"] == "hold"


def test_two_evaluations_at_once_make_one_notice(relay, npu):
    def evaluate_meanwhile(_):
        relay.back_end.evaluate()
        relay.work_off()

    relay.github.intercept(NEW_ISSUE, evaluate_meanwhile)
    npu.get_notice()

    assert len(npu.issues) == 1


@pytest.mark.slow
@pytest.mark.parametrize("crash", ["before the call", "after the call", "with the answer lost"])
def test_a_crash_at_any_step_makes_one_notice_and_one_pull_request(crash, tmp_path):
    def story(relay, crash_at):
        npu, calls = Vendor(relay, "L3"), []
        relay.errors_expected, work = True, relay.back_end.work

        def work_and_restart():
            has_worked = work()
            relay.back_end.broken.clear()
            return has_worked

        relay.back_end.work = work_and_restart

        def at_each_call(call):
            calls.append(call)
            if len(calls) == crash_at and crash != "with the answer lost":
                relay.back_end.broken.add("store")
            if len(calls) == crash_at and crash != "after the call":
                return Answer(504, {"message": "timed out"})
            return None

        relay.github.intercept(
            "issues|pulls|git/|PUT ", at_each_call, after_work=crash != "before the call", times=FOREVER
        )
        for jobs in {"failed": 2}, {"failed": 2}, {}, {}, {}, {"passed": 4}:
            npu.day(**jobs, then=0)
            npu.wait(minutes=2)
            npu.wait(minutes=2)
            relay.clock.jump(hours=23, minutes=50)
        return len(calls), [(each.state, len(each.comments)) for each in npu.issues + npu.proposals]

    crash_at, steps = 0, 1
    while crash_at <= steps:
        (folder := tmp_path / str(crash_at)).mkdir()
        with running_relay("embedded", folder) as relay:
            calls, outcome = story(relay, crash_at)
        assert outcome == [("closed", 1), ("closed", 1)], crash_at
        steps, crash_at = calls if crash_at == 0 else steps, crash_at + 1
    assert steps > 20


def test_one_repos_failure_stops_no_others_evaluation(relay, npu):
    other = Vendor(relay, "L3", name="other/npu")
    relay.github.intercept(NEW_ISSUE, lambda call: Answer(502) if "acme" in call.body["title"] else None, times=FOREVER)
    for _ in range(2):
        npu.day(failed=2, then=0)
        other.day(failed=2, then=0)
        relay.clock.jump(hours=12)
    relay.sweep()

    assert [issue.title.split()[0] for issue in npu.issues] == ["other/npu"]
    assert list(relay.get("/api/v1/scorecards").json["errors"]) == ["acme/npu"]


def test_with_the_store_unreachable_the_api_gives_an_error_and_nothing_changes(relay, npu):
    npu.day(passed=4, then=27)
    with relay.workers_held():
        relay.back_end.evaluate()
        with relay.outage("store"):
            relay.work_off()
            assert relay.get("/api/v1/repos/acme/npu/scorecard").status == 503

    assert (relay.scorecard(npu.backend)["metrics"]["jobs"], npu.issues, npu.level) == (4, [], "L3")


@pytest.mark.parametrize("closed", ["issues", "proposals"])
def test_what_a_person_closes_is_not_made_again_for_14_days(embedded, closed):
    npu = Vendor(embedded, "L3")
    npu.get_proposal()
    getattr(npu, closed)[0].state = "closed"
    for _ in range(14):
        npu.day(failed=1)
    assert (states(npu.issues), states(npu.proposals)) == (["closed"], ["closed"])

    npu.day(failed=1)
    assert states(npu.issues) == ["closed", "open"]


def test_a_proposal_follows_the_file_and_respects_a_persons_words_and_commits(relay, npu):
    npu.get_proposal()
    issue, pull = npu.issues[0], npu.proposals[0]
    issue.body = pull.body = "My own words"
    relay.backend("other/new", level="L1")
    relay.evaluate()
    assert ("other/new" in npu.proposed_text(), pull.state) == (True, "open")

    npu.repo.files[pull.branch, ALLOWLIST_PATH] += b"# my own line\n"
    npu.repo.point(pull.branch, npu.repo.tip(pull.branch))
    relay.backend("other/newer", level="L1")
    relay.evaluate()
    npu.day(passed=4)
    assert npu.proposed_text().endswith("# my own line\n")
    assert (issue.body, pull.body, issue.state, pull.state) == ("My own words", "My own words", "closed", "open")
    assert "has recovered" in pull.comments[0].body


def test_without_a_policy_there_are_scorecards_and_nothing_else(relay):
    npu = Vendor(relay, "L3", {"criteria": POLICY["criteria"]})
    npu.get_proposal()

    assert relay.scorecard(npu.backend)["verdict"] == "demote"
    assert (npu.issues, npu.proposals, relay.back_end.told) == ([], [], [])


def test_enforce_holds_a_repo_down_and_leaves_a_maintainers_downgrade_alone(relay):
    npu = Vendor(relay, "L3", POLICY | {"evaluator": "enforce"})
    npu.get_notice()
    pr = relay.open_pr("ciflow/crcr/npu")
    npu.backend.finish(pr, conclusion="failure")
    assert npu.level == "L3"

    npu.wait(days=1, hours=1)
    assert (npu.level, state(pr.checks["crcr/acme/npu/CI/test"])) == ("L2", "neutral")
    relay.downgrade(npu.backend, to="L1")
    assert relay.restore(npu.backend)["level"] == "L2"

    relay.downgrade(npu.backend, to="L1", days=5)
    npu.day(passed=10)
    assert [override["by"] for override in relay.repo(npu.backend)["overrides"]] == ["mia"]


def test_a_hold_does_not_keep_a_repo_out_of_the_gate_once_it_is_listed_at_l4(relay):
    npu = Vendor(relay, "L3", POLICY | {"evaluator": "enforce"})
    npu.get_notice()
    npu.wait(days=1, hours=1)
    assert npu.level == "L2"

    relay.backend("acme/npu", level="L4")
    assert state(relay.open_pr().gate) == "pending"


def test_a_notice_that_could_not_be_given_starts_no_deadline(relay):
    npu = Vendor(relay, "L3", POLICY | {"evaluator": "enforce"})
    relay.errors_expected, npu.repo.has_issues = True, False
    npu.get_proposal()
    relay.evaluate()
    assert "Issues are disabled" in relay.scorecard(npu.backend)["problem"]
    assert (npu.proposals, npu.level, len(relay.back_end.told)) == ([], "L3", 1)

    npu.repo.has_issues = True
    relay.evaluate()
    assert ("deadline is 2026-05-11" in npu.issues[0].body, npu.proposals) == (True, [])


def test_a_notice_for_silence_ends_with_any_result_and_a_pause_does_not_count(relay):
    npu = Vendor(relay, "L2")
    npu.day(passed=1)
    relay.downgrade(None, to="paused", days=3)
    npu.wait(days=29)
    npu.day(then=2)
    assert npu.issues == []

    relay.evaluate()
    assert npu.issues[0].title == "acme/npu may be moved from L2 to L1"
    relay.clock.jump(seconds=1)
    npu.backend.finish(relay.upstream.push("refs/heads/main"), conclusion="failure")
    relay.evaluate()
    assert states(npu.issues) == ["closed"]


def test_invalid_callbacks_get_a_weeks_notice_and_self_reports_are_a_sign_of_life(embedded):
    npu = Vendor(embedded, "L2")
    run = npu.backend.new_run(embedded.open_pr())

    def send(body):
        assert {run.send(body).status for _ in range(100)} == {400}

    npu.wait(days=20)
    npu.backend.own_run().finish()
    npu.wait(days=20)
    npu.day()
    assert npu.issues == []

    for proposals in 0, 1:
        send({"workflow": {}})
        npu.day(then=4)
        assert len(npu.proposals) == proposals
    assert "100 of its 100 callbacks" in npu.issues[0].body
    assert npu.proposals[0].title == "Demote acme/npu from L2 to L1"


def test_an_l4_repo_that_would_be_demoted_alerts_the_operators_once_and_is_not_moved(relay):
    npu = Vendor(relay, "L4", POLICY | {"gate": "off"})
    npu.get_proposal()
    relay.evaluate()

    assert [subject for subject, _ in relay.back_end.told] == ["acme/npu is at L4, and would be demoted from L3"]
    assert (npu.issues, npu.proposals, relay.scorecard(npu.backend)["blocking"]["prs_blocked"]) == ([], [], 2)


@pytest.mark.parametrize(
    ("was", "policy", "device"), [("L3", {"device": "x"}, "tpu"), ("L2", {"device": "x"}, "x"), ("L2", {}, "npu")]
)
def test_a_promotion_uses_the_last_device_then_the_policys_then_the_name(embedded, was, policy, device):
    embedded.backend("acme/npu", level=was, device="tpu")
    criteria = POLICY["criteria"] | {"tenure": "0s", "promotion_weeks": 1}
    npu = Vendor(embedded, "L2", POLICY | {"criteria": criteria, "repos": {"acme/npu": policy}})
    npu.day(passed=4)
    assert read_allowlist(npu.proposed_text().encode()).backends[0].device == device

    npu.day(failed=1)
    assert (states(npu.proposals), npu.issues) == (["closed"], [])


def test_a_repo_that_leaves_the_allowlist_has_its_notice_closed(relay, npu):
    npu.get_notice()
    relay.unlist(npu.backend)
    relay.evaluate()

    assert states(npu.issues) == ["closed"]


@pytest.mark.key_case
def test_superseded_and_incident_jobs_are_left_out_and_each_job_can_be_traced(relay, npu):
    pr = relay.open_pr()
    old = npu.backend.run(pr)
    old.finish("by hand", "cancelled")
    relay.clock.jump(seconds=1)
    pr.push()
    old.finish("by the push", "cancelled")
    relay.clock.jump(hours=1)
    npu.backend.finish(pr, "in the incident", "failure")
    relay.manage("POST", "/incidents", {"reason": "x", "since": "2026-05-04T12:30:00Z"})
    relay.evaluate()

    expected = {"by hand": None, "by the push": "superseded", "in the incident": "incident"}
    assert {job["job_name"]: job["left_out"] for job in relay.jobs(npu.backend)} == expected
    behind = relay.get("/api/v1/repos/acme/npu/scorecard/jobs").json["jobs"]
    assert {job["job_name"]: job["counts_as"] for job in behind} == expected | {"by hand": "failed"}
    assert relay.scorecard(npu.backend)["metrics"]["jobs"] == 1


def test_a_result_that_changes_after_it_was_evaluated_counts_as_it_ended(relay, npu):
    del npu.backend.repo.installation.permissions["actions"]
    run = npu.backend.run(relay.open_pr())
    run.start("slow")
    run.finish("leg")
    relay.clock.advance(hours=7)
    relay.evaluate()
    assert relay.scorecard(npu.backend)["metrics"]["timeout_rate"] == 0.5

    run.finish("slow")
    run.finish("leg", "failure")
    for _ in range(2):
        npu.day(then=0)
        metrics = relay.scorecard(npu.backend)["metrics"]
        assert (metrics["jobs"], metrics["pass_rate"], metrics["timeout_rate"]) == (2, 0.5, 0)


def test_an_l1_scorecard_needs_a_maintainer(relay):
    Vendor(relay, "L1").day(passed=1)

    listing = relay.get("/api/v1/scorecards").json
    assert (listing["repos"], listing["hidden"]) == ([], 1)
    assert [relay.get(f"/api/v1/repos/acme/npu/{route}").status for route in ("scorecard", "scorecard/jobs")] == [
        403,
        403,
    ]
    assert len(relay.manage("GET", "/scorecards").json["repos"]) == 1


def test_a_jobs_name_stays_text_in_a_notice(embedded):
    npu = Vendor(embedded, "L3")
    for _ in range(2):
        npu.backend.finish(embedded.open_pr(), "` @everyone | [x](https://evil.example)", "failure")
        npu.day(failed=1)

    assert "@everyone" in npu.issues[0].body
    assert re.findall(r"@\w+|\]\(", re.sub(r"(`+).*?\1", "", npu.issues[0].body)) == ["@ana"]


def test_an_incident_declared_afterwards_withdraws_the_notice(embedded):
    npu = Vendor(embedded, "L3")
    npu.get_notice()
    embedded.manage("POST", "/incidents", {"reason": "main was broken", "since": "2026-05-04T00:00:00Z"})
    npu.day(failed=2, then=3)

    assert (states(npu.issues), npu.proposals) == (["closed"], [])


def test_time_paused_is_added_to_the_deadline(embedded):
    npu = Vendor(embedded, "L3")
    npu.get_notice()
    embedded.downgrade(None, to="paused", days=3)
    npu.wait(days=3, hours=23)
    embedded.evaluate()
    assert npu.proposals == []

    npu.wait(hours=2)
    assert states(npu.proposals) == ["open"]


def test_a_proposal_closed_just_before_a_recovery_is_still_declined(embedded):
    npu = Vendor(embedded, "L3")
    npu.get_proposal()
    npu.proposals[0].state = "closed"
    npu.day(passed=4)
    for _ in range(5):
        npu.day(failed=2)

    assert (states(npu.issues), states(npu.proposals)) == (["closed"], ["closed"])


def test_an_open_proposal_gets_new_figures_daily(embedded):
    npu = Vendor(embedded, "L3")
    npu.get_proposal()
    npu.day(failed=1)
    npu.day(failed=1)

    assert "As of 2026-05-08" in npu.proposals[0].body
