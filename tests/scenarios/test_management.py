"""Who may manage the relay, what they may ask for, and what the history keeps."""

import pytest

from tests.harness.story import FOREVER, running_relay, state

OVERRIDE = "/repos/acme/npu/override"
BODY = {"level": "L2", "ttl_seconds": 7200, "reason": "runner outage"}
CHANGES = [
    ("PUT", OVERRIDE),
    ("DELETE", OVERRIDE),
    ("PUT", "/override"),
    ("DELETE", "/override"),
    ("POST", "/evaluations"),
    ("POST", "/import"),
    ("POST", "/incidents"),
    ("POST", "/incidents/1/end"),
    ("DELETE", "/incidents/1"),
    ("PUT", "/pulls/1/waivers/acme/npu"),
    ("DELETE", "/pulls/1/waivers/acme/npu"),
]


def summary(changes):
    return [(each["kind"], each["repo"], each["from_level"], each["to_level"], each["by"]) for each in changes]


def test_every_change_needs_a_maintainer_and_others_are_told_who_can(relay, npu, pr):
    writer = relay.sandbox.sign_in("wes", "write")
    for method, path in CHANGES:
        replies = [relay.manage(method, path, {"reason": "x"}, token) for token in ("", "expired", writer)]
        assert [reply.status for reply in replies] == [401, 401, 403], path
        assert "maintain or admin role on `example/framework`" in replies[2].json["detail"]

    assert (len(relay.history()), state(pr.gate)) == (1, "pending")
    assert relay.manage("PUT", OVERRIDE, BODY, relay.sandbox.sign_in("ada", "admin")).status == 200


def test_a_role_is_asked_for_each_time(relay, npu):
    relay.downgrade(npu)
    relay.upstream.repo.roles["mia"] = "triage"

    assert relay.manage("DELETE", OVERRIDE).status == 403


@pytest.mark.parametrize("back_end", ["embedded", "aws"])
def test_with_a_team_only_its_active_members_count(back_end, tmp_path):
    with running_relay(back_end, tmp_path, settings={"ADMIN_TEAM": "example/ci"}) as relay:
        relay.backend("acme/npu", level="L4")
        relay.sandbox.world.teams["example/ci"] = {"tom": "active", "pia": "pending"}
        tokens = [relay.sandbox.sign_in(*person) for person in (("pia", "read"), ("ada", "admin"), ("tom", "read"))]
        replies = [relay.manage("PUT", OVERRIDE, BODY, token) for token in tokens]

        assert [reply.status for reply in replies] == [403, 403, 200]
        assert "members of the team `example/ci`" in replies[0].json["detail"]


@pytest.mark.parametrize(
    ("call", "status", "message"),
    [
        ("GET /user", 502, "down"),
        ("GET /user", 403, "API rate limit exceeded"),
        ("permission", 500, "down"),
        ("permission", 403, "no"),
    ],
)
def test_when_github_cannot_confirm_it_is_a_503_and_nothing_changes(relay, npu, call, status, message):
    relay.github.fail(call, status, message, times=FOREVER)
    reply = relay.manage("PUT", OVERRIDE, BODY)

    assert (reply.status, "Retry-After" in reply.headers, relay.repo(npu)["level"]) == (503, True, "L4")


def test_a_stranger_cannot_spend_the_apps_quota_for_long(embedded):
    embedded.backend("acme/npu", level="L4")
    stranger = embedded.sandbox.sign_in("sam")
    statuses = [embedded.manage("PUT", OVERRIDE, BODY, stranger).status for _ in range(25)]

    assert (statuses, len(embedded.github.calls("permission"))) == ([403] * 20 + [429] * 5, 20)
    assert embedded.manage("PUT", OVERRIDE, BODY).status == 200


def test_a_bad_downgrade_is_refused_with_the_cause(relay, npu):
    relay.backend("acme/low", level="L2")
    for path, body, status, cause in (
        (OVERRIDE, BODY | {"level": "L4"}, 400, "L3, L2, L1 or paused"),
        ("/repos/acme/low/override", BODY | {"level": "L3"}, 400, "one of L1, paused"),
        (OVERRIDE, BODY | {"reason": " \n"}, 400, "reason is required"),
        (OVERRIDE, BODY | {"reason": "x" * 501}, 400, "reason"),
        (OVERRIDE, BODY | {"ttl_seconds": 30 * 86400 + 1}, 400, "30d at most"),
        *((OVERRIDE, BODY | {"ttl_seconds": ttl}, 400, "ttl_seconds") for ttl in (0, -1, "2h", True, float("nan"))),
        (OVERRIDE, BODY | {"ttl": 60}, 400, "unknown field `ttl`"),
        (OVERRIDE, [], 400, "JSON object"),
        ("/repos/acme/npuu/override", BODY, 404, "did you mean acme/npu?"),
    ):
        reply = relay.manage("PUT", path, body)
        assert (reply.status, cause in reply.json["detail"]) == (status, True), reply

    assert relay.get("/api/v1/repos").json["overrides"] == []
    assert relay.restore(npu)["cleared"] is False
    relay.downgrade(npu, days=30)


def test_a_maintainer_sees_l1_results_and_a_private_repos_failures(relay):
    new = relay.backend("acme/new", level="L1")
    new.repo.private = True
    new.finish(relay.open_pr(), "test", "failure", failed_tests_detail=[{"name": "test_secret"}])

    assert "test_secret" in repr(relay.manage("GET", "/repos/acme/new/jobs").json)
    assert relay.manage("GET", "/repos/acme/new/jobs", token=relay.sandbox.sign_in("sam")).status == 403


def test_the_history_keeps_every_change_with_who_when_and_why_for_good(relay, npu):
    relay.publish_allowlist("L3: {npu: {acme/npu: []}}\nL1: [acme/new]", by="eve", message="Demote npu\n\nDetails")
    relay.clock.jump(seconds=1)
    relay.downgrade(npu, minutes=30)
    relay.downgrade(npu, to="L1", minutes=20, reason="worse")
    relay.clock.advance(minutes=21)
    relay.downgrade(None, to="paused")
    relay.restore(None)
    relay.clock.advance(days=400)

    changes = relay.history(npu)
    assert summary(changes) == [
        ("formal", "acme/npu", None, "L4", "crcr"),
        ("formal", "acme/npu", "L4", "L3", "eve"),
        ("downgrade", "acme/npu", "L3", "L2", "mia"),
        ("downgrade_changed", "acme/npu", "L2", "L1", "mia"),
        ("expiry", "acme/npu", "L1", "L3", "crcr"),
        ("downgrade", "*", None, "paused", "mia"),
        ("restore", "*", "paused", None, "mia"),
    ]
    assert (changes[1]["reason"], "/commit/" in changes[1]["evidence"]) == ("Demote npu", True)
    assert (changes[3]["reason"], changes[3]["until"]) == ("worse", changes[4]["at"])
    assert len(relay.history()) == 8


def test_changes_made_while_no_worker_runs_are_all_recorded(relay, npu):
    relay.clock.jump(seconds=1)
    with relay.workers_held():
        relay.downgrade(npu, minutes=1)
        relay.clock.jump(minutes=2)
        relay.downgrade(npu)
        relay.restore(npu)

    assert [each["kind"] for each in relay.history(npu)] == ["formal", "downgrade", "expiry", "downgrade", "restore"]


def test_a_formal_change_does_not_wait_to_learn_who_made_it(relay, npu):
    relay.github.fail("GET .*/commits$", times=FOREVER)
    relay.unlist(npu)

    assert summary(relay.history(npu))[-1] == ("formal", "acme/npu", "L4", None, "unknown")


def test_the_history_is_paged(embedded):
    embedded.backends([f"org/backend-{number}" for number in range(250)], level="L1")
    repos, cursor = [], ""
    while cursor is not None:
        page = embedded.get(f"/api/v1/history?cursor={cursor}").json
        repos, cursor = repos + [each["repo"] for each in page["changes"]], page["next"]

    assert len(repos) == len(set(repos)) == 250


def test_an_incident_can_downgrade_all_until_it_is_ended(relay, npu, pr):
    incident = relay.manage("POST", "/incidents", {"reason": "main is broken", "downgrade_to": "L2"}).json
    assert (incident["state"], incident["until"], state(pr.gate)) == ("active", "2026-05-05T12:00:06Z", "success")
    assert relay.get("/api/v1/repos").json["incidents"] == [incident]

    relay.clock.advance(hours=1)
    ended = relay.manage("POST", f"/incidents/{incident['id']}/end").json
    assert (ended["state"], ended["until"], state(pr.gate)) == ("over", "2026-05-04T13:00:06Z", "pending")
    assert sorted(each["kind"] for each in relay.history() if each["repo"] == "*") == [
        "downgrade",
        "incident",
        "incident_ended",
        "restore",
    ]


def test_incidents_leave_each_others_and_a_maintainers_downgrades_alone(relay, npu):
    relay.downgrade(None, to="L3", days=2)
    relay.manage("POST", "/incidents", {"reason": "long", "downgrade_to": "L2"})
    short = relay.manage("POST", "/incidents", {"reason": "short", "downgrade_to": "paused"}).json
    assert relay.repo(npu)["level"] == "paused"

    relay.manage("POST", f"/incidents/{short['id']}/end")
    assert [override["level"] for override in relay.repo(npu)["overrides"]] == ["L2", "L3"]
    relay.restore(None)
    assert relay.repo(npu)["level"] == "L4"


def test_an_incident_can_be_declared_for_the_past_and_withdrawn(relay, npu):
    period = {"reason": "bad bump", "since": "2026-05-01T23:00:00+02:00", "until": "2026-05-02T03:00:00Z"}
    for wrong, cause in (
        ({"downgrade_to": "L2"}, "is over"),
        ({"until": "2026-05-01T20:00:00Z"}, "end after it begins"),
        ({"since": "2025-05-01T20:00:00Z"}, "30d at most"),
        ({"since": "2026-05-05T00:00:00Z"}, "in the future"),
        ({"since": "2026-05-01T20:00:00"}, "timezone"),
        ({"reason": None}, "reason is required"),
    ):
        assert cause in relay.manage("POST", "/incidents", period | wrong).json["detail"]

    incident = relay.manage("POST", "/incidents", period).json
    assert (incident["state"], incident["since"]) == ("over", "2026-05-01T21:00:00Z")
    relay.manage("DELETE", f"/incidents/{incident['id']}")
    assert [each["state"] for each in relay.get("/api/v1/incidents").json["incidents"]] == ["withdrawn"]
    assert relay.manage("DELETE", "/incidents/nothing").status == 404


def test_a_bad_policy_leaves_the_last_good_one_in_force_and_shows_its_line(relay, npu):
    relay.errors_expected = True
    relay.publish_policy(downgrades={"default": "2h"})
    relay.publish_policy(downgrades={"default": "3h"}, gates="off")
    relay.back_end.restart()

    assert relay.downgrade(npu)["expires_at"].startswith("2026-05-04T14:00")
    assert relay.get("/health").json["policy"]["error"] == "line 3: unknown key 'gates': did you mean gate?"


def test_nothing_is_judged_by_the_defaults_while_a_configured_policy_has_never_loaded(relay):
    relay.errors_expected = True
    relay.sandbox.publish_policy(b"gate: maybe")
    relay.backend("acme/npu", level="L4")
    pr = relay.open_pr()
    assert pr.gate is None
    assert "no policy has been loaded: line 1: gate" in relay.get("/health").json["detail"]

    relay.publish_policy()
    assert state(pr.gate) == "pending"


def test_the_policy_can_trust_a_repos_pull_request_tokens(relay, npu, pr):
    relay.publish_policy(repos={"acme/npu": {"allow_pull_request_tokens": True}})
    run = npu.run(pr)

    assert run.send(run.report(), relay.sandbox.issuer.token(run.claims(event_name="pull_request"))).status == 200
