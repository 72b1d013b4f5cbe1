import pytest

from tests.harness.story import CREATE_CHECK, FOREVER, UPDATE_CHECK, state

NAME = "crcr/acme/npu/CI/test"


def states(pr):
    return {name.rpartition("/")[2]: state(check) for name, check in pr.checks.items()}


@pytest.mark.key_case
def test_a_downgrade_frees_blocked_prs_until_it_expires(relay, npu, pr):
    npu.finish(pr, "build", "success")
    npu.finish(pr, "test", "failure")
    npu.start(pr, "soak")

    relay.downgrade(npu, to="L2", hours=2, reason="runner outage")
    assert states(pr) == {"gate": "success", "build": "success", "test": "neutral", "soak": "neutral"}
    assert pr.checks[NAME].title == "Not blocking (failed)"
    for check in pr.checks[NAME], pr.gate:
        assert "is downgraded to L2 until 2026-05-04 14:00 UTC, by `mia`: `runner outage`" in check.summary
    assert (relay.repo(npu)["level"], relay.repo(npu)["formal_level"]) == ("L2", "L4")

    relay.clock.advance(hours=2)
    assert states(pr) == {"gate": "failure", "build": "success", "test": "failure", "soak": "pending"}
    assert relay.repo(npu)["level"] == "L4"


def test_results_that_came_meanwhile_show_after_a_restore(relay, npu, pr):
    npu.start(pr)
    relay.downgrade(npu)
    later = relay.open_pr()
    npu.complete(pr, "success")
    npu.complete(later, "failure")
    assert (states(pr), states(later)) == ({"gate": "success", "test": "success"}, {"gate": "success"})

    relay.restore(npu)
    assert (states(pr), states(later)) == (
        {"gate": "success", "test": "success"},
        {"gate": "failure", "test": "failure"},
    )
    relay.clock.advance(seconds=2)
    assert pr.gate.title == "Every required backend passed"


def test_an_expired_override_that_the_table_still_returns_is_ignored(relay, npu):
    relay.downgrade(npu, to="paused", minutes=5)
    relay.clock.jump(minutes=5)
    pr = relay.open_pr()

    assert (relay.repo(npu)["level"], len(npu.received), state(pr.gate)) == ("L4", 1, "pending")
    relay.sweep()


def test_it_holds_from_the_next_request_on(relay, npu, pr):
    with relay.workers_held():
        relay.downgrade(npu, to="L1")
        assert relay.get("/api/v1/repos/acme/npu/jobs").status == 403
        relay.downgrade(npu, to="paused")
        relay.open_pr()

    assert (len(npu.received), relay.get("/api/v1/repos/acme/npu/jobs").status) == (1, 200)


def test_the_lowest_override_counts_and_none_raises_a_level(relay, npu, pr):
    low = relay.backend("acme/low", level="L1")
    relay.downgrade(None, to="L3", hours=1)
    relay.downgrade(npu, to="L2", hours=2)
    assert (relay.repo(npu)["level"], relay.repo(low)["level"]) == ("L2", "L1")

    answer = relay.restore(npu)
    assert (answer["level"], [each["repo"] for each in answer["overrides"]]) == ("L3", ["*"])
    assert state(pr.gate) == "success"
    relay.restore(None)
    assert state(pr.gate) == "pending"


def test_one_repos_downgrade_leaves_anothers_failure_in_force_and_says_so_first(relay, npu):
    gpu = relay.backend("other/gpu", level="L4")
    both, one = relay.open_pr(), relay.open_pr()
    gpu.complete(both, "failure")
    gpu.complete(one)

    planned = relay.manage("PUT", "/repos/ACME/npu/override", {"level": "l2", "reason": "x", "dry_run": True}).json
    assert planned["affects"] == {
        "repos": [{"repo": "acme/npu", "from": "L4", "to": "L2"}],
        "blocked_prs": 2,
        "freed_prs": 1,
        "waiting_prs": 0,
        "waiting_until": None,
    }
    assert (relay.repo(npu)["level"], planned["expires_at"]) == ("L4", "2026-05-05T12:00:12Z")

    relay.downgrade(npu)
    assert (state(both.gate), state(one.gate)) == ("failure", "success")


def test_an_l3_repos_checks_are_set_aside_too(relay):
    npu = relay.backend("acme/npu", level="L3")
    pr = relay.open_pr("ciflow/crcr/npu")
    npu.start(pr)
    relay.downgrade(npu)

    assert states(pr) == {"test": "neutral"}


def test_extending_keeps_the_level_and_reason_and_moves_the_expiry_on_the_checks(relay, npu, pr):
    npu.complete(pr, "failure")
    relay.downgrade(npu, to="L1", minutes=10)
    assert relay.manage("PUT", "/repos/acme/npu/override", {"ttl_seconds": 3600}).json["level"] == "L1"
    relay.clock.advance(minutes=59)
    assert "until 2026-05-04 13:00 UTC, by `mia`: `runner outage`" in pr.checks[NAME].summary

    relay.clock.advance(minutes=1)
    assert state(pr.gate) == "failure"


@pytest.mark.parametrize("change", ["L2", "unlisted"])
def test_a_formal_demotion_while_a_job_runs_leaves_no_check_pending(relay, npu, pr, change):
    npu.start(pr)
    if change == "L2":
        relay.backend(npu.name, level="L2")
    else:
        relay.unlist(npu)

    assert states(pr) == {"gate": "success", "test": "neutral"}


def test_pull_requests_that_were_never_blocked_cost_no_write(relay, npu, pr):
    npu.complete(pr)
    closed = relay.open_pr()
    npu.complete(closed, "failure")
    relay.clock.jump(seconds=1)
    closed.close()
    writes = len(relay.github.calls("framework/.*check-runs"))

    relay.downgrade(npu, minutes=1)
    relay.clock.advance(minutes=2)
    assert len(relay.github.calls("framework/.*check-runs")) == writes


def test_a_check_that_is_being_written_as_the_downgrade_comes_is_freed(relay, npu, pr):
    def downgrade_meanwhile(_):
        relay.downgrade(npu)
        relay.work_off()

    relay.github.intercept(CREATE_CHECK, downgrade_meanwhile)
    npu.finish(pr, conclusion="failure")

    assert states(pr) == {"gate": "success", "test": "neutral"}


def test_it_outlasts_lost_nudges_and_an_outage_of_github_and_shows_its_progress(relay, npu, pr):
    npu.complete(pr, "failure")
    with relay.outage("queue"):
        relay.downgrade(npu)
    assert not relay.get("/api/v1/mending").json["done"]
    outage = relay.github.fail("check-runs", times=FOREVER)
    relay.clock.advance(seconds=20)
    mending = relay.get("/api/v1/mending").json
    assert (mending["done"], mending["failing_prs"]) == (False, 1)

    outage.stop()
    relay.clock.advance(seconds=40)
    assert (states(pr), relay.get("/api/v1/mending").json["done"]) == ({"gate": "success", "test": "neutral"}, True)


def test_a_pull_request_that_the_index_does_not_show_yet_is_freed_by_a_later_look(embedded):
    npu = embedded.backend("acme/npu", level="L4")
    embedded.back_end.index_lag = 10
    pr = embedded.open_pr()
    embedded.downgrade(npu)
    assert state(pr.gate) == "pending"

    embedded.clock.advance(seconds=16)
    assert state(pr.gate) == "success"


@pytest.mark.slow
def test_under_githubs_write_limit_whole_prs_are_freed_newest_first_without_meeting_it(embedded):
    npu = embedded.backend("acme/npu", level="L4")
    prs = []
    for _ in range(30):
        embedded.clock.jump(seconds=5)
        prs.append(embedded.open_pr())
        npu.complete(prs[-1], "failure")
    embedded.clock.jump(seconds=5)
    prs[0].add_label("back at work")
    embedded.publish_policy(pace={"check_writes_per_minute": 22})
    embedded.clock.advance(minutes=2)
    embedded.sandbox.world.limits.writes_per_minute = 22

    embedded.downgrade(npu)
    embedded.clock.advance(seconds=30)
    free = [pr for pr in prs if states(pr) == {"gate": "success", "test": "neutral"}]
    assert free == [prs[0], *prs[-9:]]
    assert all(set(states(pr).values()) == {"failure"} for pr in prs if pr not in free)
    assert embedded.get("/api/v1/mending").json["waiting_for_quota"]

    embedded.clock.advance(seconds=100)
    assert {state(pr.gate) for pr in prs} == {"success"}
    assert {call.answer.status for call in embedded.github.calls(UPDATE_CHECK)} == {200}
    assert embedded.get("/api/v1/mending").json["updated_prs"] == 30


def test_results_are_paced_too_and_none_is_lost(embedded):
    embedded.publish_policy(pace={"check_writes_per_minute": 10})
    embedded.sandbox.world.limits.writes_per_minute = 10
    npu = embedded.backend("acme/npu", level="L3")
    pr = embedded.open_pr("ciflow/crcr/npu")
    for number in range(25):
        npu.finish(pr, f"job {number}")
    assert len(pr.checks) == 9

    embedded.clock.advance(minutes=3)
    assert [call.answer.status for call in embedded.github.calls(CREATE_CHECK)] == [201] * 25


def test_some_quota_is_kept_back_for_checking_maintainers(relay, npu, pr):
    relay.sandbox.world.limits.calls_per_hour = 25
    prs = [relay.open_pr() for _ in range(17)]
    assert prs[-1].gate is None

    relay.downgrade(npu)
    relay.sandbox.world.limits.calls_per_hour = 5_000
    relay.clock.jump(hours=1)
    relay.clock.advance(seconds=5)
    assert state(prs[-1].gate) == "success"


@pytest.mark.slow
def test_a_change_midway_frees_the_rest_before_it_rewords_those_that_are_free(embedded):
    npu = embedded.backend("acme/npu", level="L4")
    prs = [embedded.open_pr() for _ in range(14)]
    for pr in prs:
        npu.complete(pr, "failure")
    embedded.publish_policy(pace={"check_writes_per_minute": 22})
    embedded.clock.advance(minutes=2)
    embedded.downgrade(npu)
    embedded.clock.advance(seconds=10)

    embedded.downgrade(npu, to="paused")
    embedded.clock.advance(seconds=60)
    assert {state(pr.gate) for pr in prs} == {"success"}
    embedded.clock.advance(minutes=4)
    assert all("is paused" in check.summary for pr in prs for check in pr.checks.values())


@pytest.mark.parametrize("freed_by", ["a downgrade", "a waiver"])
def test_a_red_check_from_a_closed_pull_request_with_the_same_head_is_freed_too(relay, npu, pr, freed_by):
    npu.complete(pr, "failure")
    twin = relay.open_pr()
    relay.clock.jump(seconds=1)
    pr.close()
    twin.push(pr.head_sha)
    if freed_by == "a waiver":
        relay.waive(twin, npu)
    else:
        relay.downgrade(npu)

    assert states(twin) == {"gate": "success", "test": "neutral"}


def test_an_incident_that_is_declared_again_as_after_an_error_is_one_and_ends_whole(relay, npu, pr):
    npu.complete(pr, "failure")
    body = {"reason": "main is broken", "downgrade_to": "L2"}
    relay.manage("POST", "/incidents", body)
    relay.clock.jump(seconds=30)
    again = relay.manage("POST", "/incidents", body).json
    assert (len(relay.get("/api/v1/repos").json["incidents"]), state(pr.gate)) == (1, "success")

    relay.manage("POST", f"/incidents/{again['id']}/end", {})
    assert state(pr.gate) == "failure"
