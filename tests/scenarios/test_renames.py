import pytest

from crcr_sandbox import shapes
from tests.harness.pages import Reader
from tests.harness.story import CREATE_CHECK, DISPATCH, FOREVER, state


def flags(relay, name):
    row = next(row for row in relay.get("/api/v1/repos").json["repos"] if row["repo"] == name)
    return row["renamed_to"], row["claimed_by"]


def names_of_jobs(relay, name):
    return sorted(job["job_name"] for job in relay.get(f"/api/v1/repos/{name}/jobs").json["jobs"])


def rename(relay, backend, name):
    relay.sandbox.world.rename(backend.repo, name)
    if backend.repo.installation is None:
        relay.sandbox.world.install(backend.repo)


def accept(relay, name="acme/npu", **body):
    return relay.manage("POST", f"/repos/{name}/accept", {"reason": "made again"} | body)


@pytest.mark.parametrize("name", ["acme/npu2", "bigcorp/npu"], ids=["renamed", "transferred"])
@pytest.mark.parametrize("first_sign", ["webhook", "dispatch", "report"])
def test_a_renamed_repo_keeps_working_and_is_flagged(relay, npu, pr, name, first_sign):
    npu.finish(pr, "before")
    rename(relay, npu, name)
    if first_sign == "webhook":
        relay.upstream.announce_rename(npu.repo)
    elif first_sign == "report":
        npu.finish(pr, "during")
    else:
        relay.open_pr()
        relay.open_pr()
    assert flags(relay, "acme/npu") == (name, None)

    later = relay.open_pr()
    assert npu.complete(later).status == 200
    assert (state(later.gate), state(later.checks["crcr/acme/npu/CI/test"])) == ("success", "success")
    assert {"before", "test"} <= set(names_of_jobs(relay, "acme/npu"))
    assert f"It is now called {name}" in Reader(relay).get("/crcr").text


@pytest.mark.parametrize("was_announced", [True, False])
def test_once_the_allowlist_has_caught_up_the_repo_has_all_that_it_had(relay, npu, was_announced):
    relay.publish_policy(repos={"acme/npu": {"required_workflows": ["CI"]}})
    passed, waived, running = (relay.open_pr() for _ in range(3))
    npu.complete(passed)
    npu.complete(waived, "failure")
    relay.waive(waived, npu)
    npu.start(running)
    rename(relay, npu, "acme/npu2")
    if was_announced:
        relay.upstream.announce_rename(npu.repo)
    dispatched = len(npu.received)

    relay.publish_allowlist("L4:\n  - acme/npu2")
    assert npu.complete(running).status == 200
    relay.evaluate()

    assert flags(relay, "acme/npu2") == (None, None)
    assert [state(each.gate) for each in (passed, waived, running)] == ["success"] * 3
    assert [check.name for check in running.check_runs if check.name != "crcr/gate"] == ["crcr/acme/npu2/CI/test"]
    assert "may pass early" not in running.gate.summary
    assert len(npu.received) == dispatched
    assert names_of_jobs(relay, "acme/npu2") == ["test"] * 3
    assert relay.get("/api/v1/repos/acme/npu2/scorecard").json["metrics"]["jobs"] == 3
    changes = relay.get("/api/v1/history?repo=acme/npu2").json["changes"]
    assert [(each["kind"], each["repo"]) for each in changes] == [
        (kind, "acme/npu2") for kind in ("renamed", "waiver", "formal")
    ]
    assert "acme/npu2" in Reader(relay).get("/crcr/acme/npu").text


def test_a_rename_is_no_way_out_of_a_downgrade(relay, npu, pr):
    relay.downgrade(npu, to="paused")
    rename(relay, npu, "acme/npu2")
    relay.publish_allowlist("L4:\n  - acme/npu2")
    relay.open_pr()

    assert relay.get("/api/v1/repos").json["repos"][0]["level"] == "paused"
    assert len(npu.received) == 1
    assert relay.manage("DELETE", "/repos/acme/npu2/override").json["level"] == "L4"


def test_with_both_names_listed_the_repo_gets_one_dispatch_and_the_old_entry_is_named(relay, npu, pr):
    npu.finish(pr)
    rename(relay, npu, "acme/npu2")
    relay.publish_allowlist("L2: [acme/npu, acme/npu2]")
    squatter = relay.sandbox.backend("acme/npu")
    relay.open_pr()

    assert (len(npu.received), squatter.received) == (2, [])
    assert relay.get("/health").json["allowlist"]["warnings"] == [
        "acme/npu is now acme/npu2, which is listed too: remove acme/npu"
    ]
    assert names_of_jobs(relay, "acme/npu2") == ["test"]


def test_a_former_name_that_is_listed_anew_starts_afresh(relay, npu, pr):
    npu.finish(pr, "old")
    rename(relay, npu, "acme/npu2")
    relay.publish_allowlist("L2: [acme/npu2]")
    newcomer = relay.sandbox.backend("acme/npu")
    relay.publish_allowlist("L2: [acme/npu2, acme/npu]")
    later = relay.open_pr()
    newcomer.finish(later, "new")
    npu.finish(later, "renamed")

    assert (names_of_jobs(relay, "acme/npu"), names_of_jobs(relay, "acme/npu2")) == (["new"], ["old", "renamed"])


def test_a_repo_that_takes_the_old_name_gets_nothing_until_it_is_accepted(relay, npu, pr):
    rename(relay, npu, "acme/npu2")
    squatter = relay.sandbox.backend("acme/npu")
    relay.open_pr()
    refused = squatter.own_run().finish("forged")

    assert (len(npu.received), squatter.received) == (2, [])
    assert (refused.status, "crcr accept acme/npu" in refused.json["detail"]) == (403, True)
    assert flags(relay, "acme/npu") == ("acme/npu2", squatter.repo.id)
    assert relay.manage("POST", "/repos/acme/npu/accept", {"reason": "x"}, relay.sandbox.sign_in("eve")).status == 403
    assert accept(relay, repo_id=npu.repo.id).status == 409

    assert accept(relay, repo_id=squatter.repo.id).json["repo_id"] == squatter.repo.id
    later = relay.open_pr()
    assert (len(npu.received), len(squatter.received)) == (2, 1)
    assert (squatter.finish(later).json["status"], npu.finish(pr).json["status"]) == ("completed", "ignored")
    assert [(each["by"], each["kind"]) for each in relay.history(npu)][-1] == ("mia", "accepted")


def test_a_repo_that_was_deleted_and_made_again_is_unreachable_until_it_is_accepted(relay, npu, pr):
    relay.sandbox.world.delete(npu.repo)
    again = relay.sandbox.backend("acme/npu")
    relay.open_pr()
    assert again.received == []
    assert "crcr accept acme/npu" in relay.repo(npu)["unreachable"]["cause"]

    assert accept(relay).status == 200
    relay.clock.advance(seconds=5)
    assert (len(again.received), relay.repo(npu)["unreachable"]) == (1, None)


def test_a_repo_that_only_reports_is_pinned_by_its_first_token(relay):
    wheels = relay.backend("acme/wheels", events=["nightly"])
    wheels.own_run().finish()
    rename(relay, wheels, "acme/wheels2")

    assert relay.sandbox.backend("acme/wheels").own_run().finish().status == 403
    assert wheels.own_run().finish().json["status"] == "completed"


def test_a_name_that_only_redirects_cannot_be_accepted(relay, npu, pr):
    rename(relay, npu, "acme/npu2")

    assert "only leads to acme/npu2" in accept(relay).json["detail"]


def test_a_repo_that_is_listed_by_an_old_name_from_the_start_works(relay):
    npu = relay.backend("acme/npu")
    rename(relay, npu, "acme/npu2")

    assert npu.finish(relay.open_pr()).json["status"] == "completed"
    assert flags(relay, "acme/npu") == ("acme/npu2", None)


def test_installation_events_clear_the_caches(relay, npu, pr):
    world, old = relay.sandbox.world, npu.repo.installation
    world.uninstall(npu.repo)
    assert relay.upstream.announce_installation("deleted", old, npu.repo).reply.status == 202
    assert "not installed" in relay.repo(npu)["unreachable"]["cause"]

    relay.clock.jump(seconds=1)
    world.install(npu.repo)
    relay.upstream.announce_installation("created", npu.repo.installation)
    assert relay.repo(npu)["unreachable"] is None
    relay.open_pr()
    assert [call.answer.status for call in relay.github.calls(DISPATCH)] == [204, 204]


def test_a_strangers_installation_costs_no_call(relay, npu, pr):
    stranger = relay.sandbox.world.repo("stranger/repo")
    before = len(relay.github.exchanges)
    relay.upstream.announce_installation("created", stranger.installation, stranger)
    relay.upstream.emit(
        "repository", {"action": "renamed", "repository": shapes.repository(relay.sandbox.world, stranger)}
    )

    assert len(relay.github.exchanges) == before


def test_a_failure_that_a_re_run_has_mended_does_not_come_back_under_the_new_name(relay, npu, pr):
    npu.complete(pr, "failure")
    npu.run(pr).rerun().complete()
    rename(relay, npu, "acme/npu2")
    relay.publish_allowlist("L4:\n  - acme/npu2")

    assert {name: state(check) for name, check in pr.checks.items()} == {
        "crcr/gate": "success",
        "crcr/acme/npu2/CI/test": "success",
    }


@pytest.mark.parametrize("was_announced", [True, False])
def test_a_policy_that_takes_the_new_name_before_the_allowlist_still_holds(relay, npu, pr, was_announced):
    required = {"required_workflows": ["Quick", "Slow"]}
    relay.publish_policy(repos={"acme/npu": required})
    npu.new_run(pr, "Quick").complete()
    rename(relay, npu, "acme/npu2")
    if was_announced:
        relay.upstream.announce_rename(npu.repo)

    relay.publish_policy(repos={"acme/npu2": required})
    assert state(pr.gate) == "pending"
    relay.publish_allowlist("L4: [acme/npu2]")
    assert state(pr.gate) == "pending"
    npu.new_run(pr, "Slow").complete()
    assert (state(pr.gate), names_of_jobs(relay, "acme/npu2")) == ("success", ["test", "test"])


def test_a_check_whose_answer_was_lost_is_found_under_the_old_name(relay, npu, pr):
    relay.github.fail(CREATE_CHECK, 504, after_work=True)
    outage = relay.github.fail("GET .*/check-runs", times=FOREVER)
    npu.start(pr)
    rename(relay, npu, "acme/npu2")
    relay.publish_allowlist("L4: [acme/npu2]")
    outage.stop()
    npu.complete(pr)
    relay.clock.advance(minutes=2)

    checks = [(check.name, state(check)) for check in pr.check_runs if check.name != "crcr/gate"]
    assert checks == [("crcr/acme/npu2/CI/test", "success")]


def test_a_policy_that_took_the_new_name_before_the_rename_holds_after_it(relay, npu, pr):
    relay.publish_policy(repos={"acme/npu2": {"required_workflows": ["Quick", "Slow"]}})
    npu.new_run(pr, "Quick").complete()
    rename(relay, npu, "acme/npu2")
    relay.upstream.announce_rename(npu.repo)
    relay.sweep()

    assert state(pr.gate) == "pending"


def test_the_policy_loads_though_github_will_not_say_who_an_unlisted_name_is(relay, npu, pr):
    relay.github.fail(r"GET .*/repos/acme/gone$", 403, "Repository access blocked", times=FOREVER)
    relay.publish_policy(gate="off", repos={"acme/gone": {"required_workflows": ["CI"]}})

    assert state(pr.gate) == "neutral"


@pytest.mark.parametrize("old_name", ["acme/legacy", "acme/next"], ids=["succeeded", "swapped"])
def test_a_listed_repo_that_takes_anothers_name_keeps_its_own_level_and_results(relay, old_name):
    old, new = relay.backend("acme/npu", level="L2"), relay.backend("acme/next", level="L4")
    pr = relay.open_pr()
    old.run(pr).complete("old")
    new.run(pr).complete("new", "failure")
    for backend, name in (old, "acme/aside"), (new, "acme/npu"), (old, old_name):
        rename(relay, backend, name)
        relay.upstream.announce_rename(backend.repo)

    relay.errors_expected = True
    relay.publish_allowlist(f"L4: [{', '.join(dict.fromkeys(['acme/npu', 'acme/next', old_name]))}]")
    assert "give both repos their new names in one edit" in relay.get("/health").json["allowlist"]["error"]

    relay.publish_allowlist(f"L2: [{old_name}]\nL4: [acme/npu]")
    assert (names_of_jobs(relay, old_name), names_of_jobs(relay, "acme/npu")) == (["old"], ["new"])
    assert [flags(relay, name)[0] for name in (old_name, "acme/npu")] == [None, None]
    new.complete(later := relay.open_pr())
    assert (state(pr.gate), state(later.gate)) == ("failure", "success")
