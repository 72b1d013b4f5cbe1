import pytest

import crcr
from tests.harness.story import FOREVER


@pytest.mark.key_case
def test_health_says_what_keeps_the_relay_from_working(relay):
    def cause():
        reply = relay.get("/health")
        assert reply.status == 503
        return reply.json["detail"]

    relay.errors_expected = True
    assert "the first sweep has not run" in cause()
    relay.publish_allowlist("L5: []")
    assert "line 1: unknown key 'L5'" in cause()

    relay.backend("acme/npu")
    reply = relay.get("/health")
    assert (reply.status, reply.json["version"]) == (200, crcr.__version__)

    with relay.outage("store"):
        assert "the store is unavailable" in cause()
    relay.clock.jump(minutes=6)
    assert "the sweeper has not finished a run for 6m" in cause()


def test_repos_are_listed_as_the_allowlist_spells_them(relay):
    relay.backend("Acme/NPU", level="L3", oncalls=["ana"])

    (row,) = relay.get("/api/v1/repos").json["repos"]
    assert [row[name] for name in ("repo", "level", "formal_level", "device", "oncalls")] == [
        "Acme/NPU",
        "L3",
        "L3",
        "npu",
        ["ana"],
    ]


def test_jobs_come_newest_first_in_pages_that_new_jobs_do_not_shift(relay):
    npu = relay.backend("acme/npu.v2")
    run = npu.run(relay.upstream.push("refs/heads/main"))
    with relay.workers_held():
        for number in range(101):
            relay.clock.jump(seconds=1)
            run.finish(f"job {number}")

    first = relay.get("/api/v1/repos/acme/npu.v2/jobs").json
    run.finish("newcomer")
    second = relay.get(f"/api/v1/repos/acme/npu.v2/jobs?cursor={first['next']}").json

    assert [job["job_name"] for job in first["jobs"] + second["jobs"]] == [f"job {n}" for n in range(100, -1, -1)]
    assert (len(first["jobs"]), second["next"], second["jobs"][0]["pr_number"]) == (100, None, 0)


def test_l1_results_are_stored_and_not_shown(relay):
    new = relay.backend("acme/new", level="L1")
    new.finish(relay.open_pr())
    assert relay.get("/api/v1/repos/acme/new/jobs").status == 403

    relay.backend("acme/new", level="L2")
    assert [job["downstream_repo_level"] for job in relay.jobs(new)] == ["L1"]


def test_bad_requests_get_a_status_and_a_cause(relay):
    relay.backend("acme/npu")
    for path, status, cause in (
        ("/api/v1/repos/acme/other/jobs", 404, "not in the allowlist"),
        ("/api/v1/repos/acme/npu/jobs?cursor=';--", 400, "cursor"),
        ("/api/v1/nothing", 404, "no such route"),
    ):
        reply = relay.get(path)
        assert (reply.status, cause in reply.json["detail"]) == (status, True), reply


@pytest.mark.parametrize(
    ("call", "status", "cause"),
    [("access_tokens", 401, "App's id and private key"), ("check-runs", 403, "checks cannot be written")],
)
def test_health_fails_while_github_turns_the_app_down(relay, npu, call, status, cause):
    relay.errors_expected = True
    refusal = relay.github.fail(call, status, "no", times=FOREVER)
    relay.open_pr()
    reply = relay.get("/health")
    assert (reply.status, cause in reply.json["detail"]) == (503, True)

    refusal.stop()
    relay.clock.advance(seconds=5)
    assert relay.get("/health").status == 200
