import pytest

from crcr_cli.sandbox import Sandbox
from tests.harness.story import CREATE_CHECK, FOREVER, UPSTREAM, running_relay, state

HUD = "POST /hud/crcr/results"
LABEL = "ciflow/crcr/npu"
CHECK = "crcr/acme/npu/CI/test"


@pytest.fixture(params=["embedded", "aws"])
def relay(request, tmp_path):
    with running_relay(request.param, tmp_path, settings=Sandbox.hud_settings) as story:
        yield story


def rows(relay):
    return [row["trusted"] | row["untrusted"]["callback_payload"] for row in relay.sandbox.world.hud_rows]


def states(relay):
    return [(row["downstream_repo_level"], row["workflow"]["conclusion"]) for row in rows(relay)]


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


def test_a_timeout_and_the_real_result_after_it_are_forwarded_too(relay):
    npu = relay.backend("acme/npu")
    pr = relay.open_pr()
    npu.start(pr)
    del npu.repo.runs[npu.run(pr).id]
    relay.clock.advance(hours=6, minutes=1)
    npu.run(pr).send(npu.run(pr).report())

    assert [conclusion for _, conclusion in states(relay)] == [None, "timed_out", "success"]


def test_a_private_repos_failure_details_are_not_forwarded(relay, npu, pr):
    npu.repo.private = True
    npu.finish(
        pr, conclusion="failure", failed_tests_detail=[{"name": "test_secret"}], artifact_url="https://a.example/secret"
    )

    assert states(relay) == [("L4", "failure")]
    assert "secret" not in str(rows(relay))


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


@pytest.mark.parametrize(("answer", "shown"), [(None, "failure"), (409, "neutral")])
def test_after_a_demotion_to_l3_a_check_is_red_only_if_the_hud_takes_the_new_stamp(relay, npu, answer, shown):
    pr = relay.open_pr(LABEL)
    npu.finish(pr, conclusion="failure")
    if answer:
        relay.github.fail(HUD, answer)
    relay.backend("acme/npu", level="L3")
    relay.clock.advance(minutes=11)

    assert state(pr.checks[CHECK]) == shown
    assert len(relay.github.calls(HUD)) == 2
