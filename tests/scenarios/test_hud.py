import pytest

from crcr_sandbox.buildkite import ORGANIZATION, Pipeline
from crcr_sandbox.exchange import Answer
from tests.harness.story import CREATE_CHECK, FOREVER, UPSTREAM, running_relay, state

HUD = "POST /hud/crcr/results"
LABEL = "ciflow/crcr/npu"
CHECK = "crcr/acme/npu/CI/test"
VERDICT = {
    "schema_version": 1,
    "category": "upstream",
    "confidence": "high",
    "summary": "An op moved",
    "suspected_upstream": {"pr": 4321},
    "evidence": [{"test": "test_add", "excerpt": "no such op"}],
    "analyzer": {"name": "triage", "version": "2"},
    "analyzed_at": "2026-05-04T12:30:00Z",
    "reproduced_on_retry": False,
}


@pytest.fixture(params=["embedded", "aws"])
def relay(request, tmp_path):
    def settings(sandbox):
        providers = f"buildkite: {{{ORGANIZATION}/{Pipeline.id}: acme/npu}}"
        return sandbox.hud_settings() | {"CI_PROVIDERS_URL": sandbox.publish_providers(providers.encode())}

    with running_relay(request.param, tmp_path, settings=settings) as story:
        yield story


def rows(relay):
    return [row["trusted"] | row["untrusted"]["callback_payload"] for row in relay.sandbox.world.hud_rows]


def states(relay):
    return [(row["downstream_repo_level"], row["workflow"]["conclusion"]) for row in rows(relay)]


def held(relay, field):
    """Of each row that the HUD has now, oldest first."""
    return [row.get(field) for row in relay.sandbox.world.hud_table.values()]


def timed_out(relay, backend, pr):
    backend.start(pr)
    run = backend.run(pr)
    del backend.repo.runs[run.id]
    relay.clock.jump(hours=6)
    relay.clock.advance(minutes=12)
    assert relay.jobs(backend)[0]["conclusion"] == "timed_out"
    return run


def late(backend, pr, **fields):
    report = {"delivery_id": pr.opened.id, "workflow_name": "CI", "job_name": "test", "triage_verdict": VERDICT}
    return backend.own_run().send({"event_type": "late-report", "reports": [report | fields]})


def test_each_state_is_forwarded_from_the_relays_own_records(relay):
    npu = relay.backend("ACME/npu")
    npu.repo.name = "Acme/NPU"
    pr = relay.open_pr()
    run = npu.run(pr)
    lie = {"payload": {"pull_request": {"number": 999, "head": {"sha": "f" * 40}}}}
    relay.clock.jump(minutes=2)
    run.send(run.report(conclusion=None, check_run_id=None) | lie)
    relay.clock.jump(minutes=5)
    for _ in range(2):
        run.send(run.report(conclusion="failure", test_results={"passed": 1, "failed": 2}) | lie)

    start, end = rows(relay)
    assert start["ci_metrics"] == {"queue_time": 120, "execution_time": None}
    assert (end["verified_repo"], end["downstream_repo_level"], end["ci_metrics"]["execution_time"]) == (
        "Acme/NPU",
        "L2",
        300,
    )
    assert (end["event_type"], end["delivery_id"]) == ("pull_request", pr.opened.id)
    assert end["payload"]["repository"] == {"full_name": UPSTREAM}
    assert end["payload"]["pull_request"] == {"number": pr.number, "head": {"sha": pr.head_sha}}
    assert start["workflow"]["check_run_id"] == end["workflow"]["check_run_id"] == f"{run.id}-1"
    assert end["workflow"]["test_results"] == {"passed": 1, "failed": 2, "skipped": 0, "total": 3}
    assert len(relay.github.calls(HUD)) == 2


def test_pushes_and_self_reports_have_the_fields_that_the_hud_reads(relay):
    npu = relay.backend("acme/npu", events=["pull_request", "release"])
    trunk = relay.upstream.push("refs/tags/ciflow/trunk/5")
    npu.finish(trunk)
    npu.finish(relay.upstream.push("refs/heads/old", deleted=True))
    npu.own_run("release", "a" * 40, release_tag="v1").finish()

    payloads = [{name: value for name, value in row["payload"].items() if name != "repository"} for row in rows(relay)]
    assert payloads == [
        {"ref": "refs/tags/ciflow/trunk/5", "after": trunk.payload["after"], "deleted": False},
        {"ref": "refs/heads/old", "after": "0" * 40, "deleted": True},
        {"head_sha": "a" * 40},
    ]
    assert rows(relay)[-1]["release_tag"] == "v1"


def test_the_formal_level_decides_and_is_the_stamp(relay, npu):
    plain = relay.backend("acme/plain", level="L1")
    pr = relay.open_pr()
    relay.downgrade(npu, to="L1")
    npu.finish(pr)
    plain.finish(pr)

    assert states(relay) == [("L4", "success")]


def test_a_real_pass_after_a_declared_timeout_gets_a_row_of_its_own(relay):
    npu = relay.backend("acme/npu")
    run = timed_out(relay, npu, relay.open_pr())
    for _ in range(2):
        run.send(run.report())

    assert held(relay, "conclusion") == ["timed_out", "success"]
    assert [call.answer.status for call in relay.github.calls(HUD)] == [200] * 3


def test_each_result_that_replaces_another_gets_a_row_and_one_that_does_not_gets_none(relay, npu, pr):
    for conclusion in "success", "cancelled", "success", "failure":
        npu.finish(pr, conclusion=conclusion)
    npu.finish(pr, conclusion="failure", test_results={"passed": 1, "failed": 2})

    assert held(relay, "conclusion") == ["success", "cancelled", "failure", "failure"]
    assert held(relay, "test_results")[-1]["failed"] == 2


@pytest.mark.parametrize(("was_written", "conclusions"), [(True, ["timed_out", "success"]), (False, ["success"])])
def test_a_result_that_changes_while_the_hud_does_not_answer_is_not_lost(relay, npu, pr, was_written, conclusions):
    npu.start(pr)
    outage = relay.github.fail(HUD, 502, after_work=was_written, times=FOREVER)
    run = timed_out(relay, npu, pr)
    run.send(run.report())
    relay.clock.advance(minutes=1)
    outage.stop()
    relay.clock.advance(minutes=16)

    assert held(relay, "conclusion") == conclusions


def test_a_row_that_another_relay_completed_does_not_swallow_the_result(relay, npu, pr):
    npu.start(pr)
    (row,) = relay.sandbox.world.hud_table.values()
    row |= {"status": "completed", "conclusion": "timed_out"}
    relay.github.fail(HUD, 503, every=2)
    npu.finish(pr)
    relay.clock.advance(minutes=1)

    assert held(relay, "conclusion") == ["timed_out", "success"]


@pytest.mark.parametrize("check_run_id", [None, "7"])
def test_jobs_of_one_name_never_share_a_row(relay, npu, pr, check_run_id):
    linux, mac = (npu.new_run(pr, file=file) for file in ("linux.yml", "mac.yml"))
    runs = {"failure": linux, "success": mac, "cancelled": linux.rerun()}
    for run in runs.values():
        run.start(check_run_id=check_run_id)
    assert held(relay, "status") == ["in_progress"] * 3

    for conclusion, run in runs.items():
        run.finish("test", conclusion, check_run_id=check_run_id)
    assert held(relay, "conclusion") == list(runs)


def test_buildkite_legs_of_one_name_have_a_row_each(relay, npu, pr):
    build = Pipeline(npu, relay.sandbox.buildkite).new_build(pr)
    legs = {conclusion: build.job() for conclusion in ("success", "failure", "cancelled")}
    for leg in legs.values():
        leg.start()
    assert held(relay, "status") == ["in_progress"] * 3

    for conclusion, leg in reversed(legs.items()):
        leg.finish(conclusion)
    assert held(relay, "conclusion") == list(legs)


def test_names_that_differ_only_in_where_a_slash_stands_do_not_share_a_row(relay, npu, pr):
    for workflow, job in ("a/b", "c"), ("a", "b/c"):
        npu.new_run(pr, workflow).finish(job, check_run_id="7")

    assert held(relay, "job_name") == ["c", "b/c"]


def test_a_late_verdict_goes_as_a_late_report_with_every_field(relay, npu, pr):
    npu.finish(pr, conclusion="failure")
    for _ in range(2):
        assert late(npu, pr).json == {"ok": True, "status": "completed", "results": ["attached"]}

    _, call = relay.github.calls(HUD)
    report = {"delivery_id": pr.opened.id, "workflow_name": "CI", "job_name": "test", "triage_verdict": VERDICT}
    report["check_run_id"] = str(npu.run(pr).job_id("test"))
    assert call.body == {
        "trusted": {"verified_repo": "acme/npu"},
        "untrusted": {"callback_payload": {"event_type": "late-report", "reports": [report]}},
    }
    assert held(relay, "triage_verdict") == [VERDICT]


def test_a_late_verdict_goes_to_the_row_of_the_real_result(relay, npu, pr):
    run = timed_out(relay, npu, pr)
    run.send(run.report(conclusion="failure"))
    late(npu, pr)

    assert held(relay, "triage_verdict") == [None, VERDICT]


def test_a_late_verdict_goes_to_the_attempt_whose_check_run_id_it_names(relay, npu, pr):
    first = npu.run(pr)
    for run in first, first.rerun():
        run.finish("test", "failure")
    late(npu, pr, check_run_id=first.job_id("test"))

    assert held(relay, "triage_verdict") == [VERDICT, None]


@pytest.mark.parametrize("was_written", [False, True])
def test_a_verdict_that_comes_before_the_hud_has_answered_for_the_row_is_not_lost(relay, npu, pr, was_written):
    outage = relay.github.fail(HUD, 502, after_work=was_written, times=FOREVER)
    npu.finish(pr, conclusion="failure")
    late(npu, pr)
    outage.stop()
    relay.clock.advance(minutes=1)

    assert held(relay, "triage_verdict") == [VERDICT]


@pytest.mark.parametrize("body", [{"results": [{"result": "error"}]}, {"results": []}, "<html>"])
def test_a_late_verdict_that_the_hud_does_not_confirm_is_sent_again(relay, npu, pr, body):
    npu.finish(pr, conclusion="failure")
    relay.github.intercept(HUD, lambda _: Answer(200, body), times=3)
    late(npu, pr)
    assert held(relay, "triage_verdict") == [None]

    relay.clock.advance(minutes=1)
    assert held(relay, "triage_verdict") == [VERDICT]


@pytest.mark.parametrize("left", [None, "in_progress"])
def test_a_late_verdict_brings_its_row_if_the_hud_lacks_that(relay, npu, pr, left):
    npu.finish(pr, conclusion="failure")
    table = relay.sandbox.world.hud_table
    key, _ = table.popitem()
    table |= {key: {"status": left}} if left else {}
    late(npu, pr)

    assert (held(relay, "conclusion"), held(relay, "triage_verdict")) == (["failure"], [VERDICT])


def test_the_sender_of_a_second_verdict_is_told_that_the_hud_keeps_the_first(relay, npu, pr):
    npu.finish(pr, conclusion="failure", triage_verdict=VERDICT)
    reply = late(npu, pr, triage_verdict={"category": "flake"})

    assert "keeps its first" in reply.json["warnings"][0]
    assert (held(relay, "triage_verdict"), relay.jobs(npu)[0]["triage_category"]) == ([VERDICT], "flake")
    assert "The HUD keeps the job's first verdict" in [line["message"] for line in relay.logs.lines]


def test_a_private_repos_failure_details_are_not_forwarded(relay, npu, pr):
    npu.repo.private = True
    npu.finish(
        pr, conclusion="failure", failed_tests_detail=[{"name": "test_secret"}], artifact_url="https://a.example/secret"
    )
    late(npu, pr, triage_verdict={"category": "infra", "summary": "secret", "analyzer": {"name": "secret"}})

    assert states(relay) == [("L4", "failure")]
    assert held(relay, "triage_verdict")[0]["category"] == "infra"
    assert "secret" not in str(relay.sandbox.world.hud_table)


@pytest.mark.parametrize("status", [503, 429, 401])
def test_with_the_hud_down_for_an_hour_nothing_waits_and_it_gets_the_final_state_later(relay, npu, pr, status):
    outage = relay.github.fail(HUD, status, times=FOREVER)
    assert [npu.start(pr).status, npu.complete(pr, "failure").status] == [200, 200]
    assert (state(pr.checks[CHECK]), state(pr.gate)) == ("failure", "failure")
    relay.clock.advance(hours=1)
    assert len(relay.github.calls(HUD)) < 25

    outage.stop()
    relay.clock.advance(minutes=16)
    assert states(relay) == [("L4", "failure")]
    assert rows(relay)[0]["workflow"]["started_at"] == "2026-05-04T12:00:06Z"


def test_retry_after_holds_for_every_job(relay, npu, pr):
    relay.github.fail(HUD, 429, headers={"Retry-After": "120"})
    npu.finish(pr, "a")
    npu.finish(pr, "b")
    relay.clock.advance(seconds=119)
    assert len(relay.github.calls(HUD)) == 1

    relay.clock.advance(seconds=4)
    assert len(rows(relay)) == 2


def test_a_lost_answer_is_settled_by_409(relay, npu, pr):
    relay.github.fail(HUD, 502, after_work=True)
    npu.finish(pr)
    relay.clock.advance(minutes=5)

    assert [call.answer.status for call in relay.github.calls(HUD)] == [502, 409]
    assert held(relay, "conclusion") == ["success"]


def test_a_row_that_the_hud_refuses_is_shown_as_given_up(relay, npu, pr):
    relay.errors_expected = True
    relay.github.fail(HUD, 400, times=FOREVER)
    npu.finish(pr)
    relay.clock.advance(minutes=3)

    assert len(relay.github.calls(HUD)) == 2
    assert relay.get("/health").json["given_up"]["forward"] == 1


def test_the_row_goes_before_a_red_l3_check(relay):
    npu = relay.backend("acme/npu", level="L3")
    pr = relay.open_pr(LABEL)
    npu.finish(pr, conclusion="failure")

    assert [call.line[:9] for call in relay.github.calls(f"{HUD}|{CREATE_CHECK}")] == ["POST /hud", "POST /rep"]
    assert state(pr.checks[CHECK]) == "failure"


def test_an_l3_failure_is_neutral_until_the_hud_has_its_row(relay):
    npu = relay.backend("acme/npu", level="L3")
    pr = relay.open_pr(LABEL)
    npu.start(pr)
    outage = relay.github.fail(HUD, times=FOREVER)
    npu.finish(pr, conclusion="failure")
    npu.finish(pr, "lint")
    relay.clock.advance(minutes=1)
    assert [state(check) for check in pr.check_runs] == ["neutral", "success"]
    assert "until the HUD has its result" in pr.checks[CHECK].summary

    outage.stop()
    relay.clock.advance(minutes=3)
    assert state(pr.checks[CHECK]) == "failure"


def test_an_l3_failure_that_replaces_a_result_is_neutral_until_the_hud_has_that_row_too(relay):
    npu = relay.backend("acme/npu", level="L3")
    pr = relay.open_pr(LABEL)
    npu.finish(pr)
    outage = relay.github.fail(HUD, times=FOREVER)
    npu.finish(pr, conclusion="failure")
    assert state(pr.checks[CHECK]) == "neutral"

    outage.stop()
    relay.clock.advance(minutes=1)
    assert (state(pr.checks[CHECK]), held(relay, "conclusion")) == ("failure", ["success", "failure"])


def test_an_l3_failure_stays_neutral_and_is_shown_as_given_up_if_the_hud_takes_no_row_for_it(relay):
    relay.errors_expected = True
    npu = relay.backend("acme/npu", level="L3")
    pr = relay.open_pr(LABEL)
    relay.github.fail(HUD, 409, times=FOREVER)
    npu.finish(pr, conclusion="failure")
    relay.clock.advance(minutes=1)

    assert (state(pr.checks[CHECK]), relay.get("/health").json["given_up"]["forward"]) == ("neutral", 1)


@pytest.mark.parametrize("answer_is_lost", [False, True])
def test_after_a_demotion_to_l3_a_failure_whose_row_says_l4_is_neutral_and_is_not_counted_twice(
    relay, npu, answer_is_lost
):
    pr = relay.open_pr(LABEL)
    outage = relay.github.fail(HUD, after_work=True, times=FOREVER if answer_is_lost else 0)
    npu.finish(pr, conclusion="failure")
    relay.backend("acme/npu", level="L3")
    outage.stop()
    relay.clock.advance(minutes=11)

    assert (state(pr.checks[CHECK]), held(relay, "level")) == ("neutral", ["L4"])
