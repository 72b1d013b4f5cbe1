import pytest

from tests.harness.story import FOREVER

PATH = "main", ".github/workflows/upstream.yml"
WORKFLOW = """name: CI
on:
  repository_dispatch:
    types: [pull_request, push]
jobs:
  report:
    permissions: {id-token: write}
"""


@pytest.fixture
def npu(relay):
    npu = relay.backend("acme/npu")
    npu.repo.files[PATH] = WORKFLOW.encode()
    return npu


def links(relay, name="acme/npu", token=""):
    return relay.manage("GET", f"/repos/{name}/diagnosis", token=token).json["links"]


def faults(relay, **options):
    return [f"{each['state']} {each['link']}: {each['found']}" for each in links(relay, **options) if each["mend"]]


def test_a_healthy_backend_passes_every_link(relay, npu):
    npu.finish(relay.open_pr())

    names = "allowlist installation permissions workflow dispatches callbacks results"
    assert [(each["link"], each["state"]) for each in links(relay)] == [(name, "ok") for name in names.split()]
    assert [each["state"] for each in relay.get("/api/v1/diagnosis").json["links"]] == ["ok"] * 3


@pytest.mark.parametrize(
    ("workflow", "fault"),
    [
        ("on: repository_dispatch\npermissions: write-all", None),
        ("on: [push, repository_dispatch]\npermissions:\n  id-token: write", None),
        ('"on": {repository_dispatch: {types: pull_request}}\npermissions: {id-token: write}', None),
        ("on: push  # repository_dispatch", "no workflow on main listens"),
        ("", "no workflow on main listens"),
        (WORKFLOW.replace("pull_request, push", "pytorch-pr"), "listens only for pytorch-pr"),
        (WORKFLOW.replace("id-token", "contents"), "no job in it can get a token"),
        (WORKFLOW.replace("    types", "\ttypes"), "upstream.yml cannot be read: line 4"),
    ],
)
def test_the_workflow_must_listen_and_be_able_to_report(embedded, workflow, fault):
    embedded.backend("acme/npu").repo.files[PATH] = workflow.encode()

    assert [fault in each and each.startswith("broken workflow") for each in faults(embedded)] == [True] * bool(fault)


def test_a_suspension_a_pause_a_rename_and_a_misnamed_required_workflow_are_named(relay, npu):
    relay.backend("acme/npu", level="L4")
    relay.publish_policy(repos={npu.name: {"required_workflows": ["Tests"]}})
    npu.finish(relay.open_pr())
    relay.sandbox.world.rename(npu.repo, "acme/npu2")
    relay.upstream.announce_rename(npu.repo)
    relay.downgrade(npu, to="paused")

    found = faults(relay, name="acme/npu2")
    assert [each.partition(":")[0] for each in found] == ["warning level", "warning name", "warning gate"]
    assert "waits for Tests" in found[2]
    npu.repo.installation.suspended = True
    assert "broken installation: the GitHub App is suspended" in faults(relay)[2]


def test_a_refusal_is_broken_until_a_report_is_taken(relay, npu):
    run = npu.run(relay.open_pr())
    for number in range(3):
        run.send(run.report() | {"delivery_id": f"guess-{number}"})
    assert faults(relay)[0].startswith(
        "broken callbacks: 3 from acme/npu refused, the last at 2026-05-04 12:00 UTC: delivery_id guess-2"
    )

    relay.clock.jump(seconds=1)
    run.finish()
    assert [each[:17] for each in faults(relay)] == ["warning callbacks"]


def test_a_private_repos_details_need_someone_who_can_see_it(relay, npu):
    npu.repo.private = True
    run = npu.run(relay.open_pr())
    run.finish(conclusion="secret")
    insider, outsider = relay.sandbox.sign_in("ana"), relay.sandbox.sign_in("eve")
    npu.repo.roles["ana"] = "read"

    for token, sees in ("", False), (outsider, False), (insider, True), (relay.maintainer, True):
        shown = str(links(relay, token=token))
        assert ("secret" in shown, "upstream.yml" in shown) == (sees, sees)


def test_strangers_cannot_spend_the_quota_and_an_outage_of_github_is_no_fault(relay, npu):
    for _ in range(20):
        links(relay)
    assert len(relay.github.calls("upstream.yml")) == 1
    before = len(relay.github.exchanges)
    assert links(relay)[1]["state"] == "ok"
    assert links(relay, "acme/stranger")[0]["state"] == "broken"
    assert len(relay.github.exchanges) == before

    relay.clock.jump(minutes=10)
    relay.github.fail("installation", times=FOREVER)
    assert (links(relay)[1]["state"], faults(relay)) == ("skipped", [])


def test_the_relays_own_faults_are_named(relay, npu):
    del relay.upstream.repo.installation.permissions["checks"]
    relay.clock.jump(minutes=10)

    found = [each["found"] for each in relay.get("/api/v1/diagnosis").json["links"] if each["state"] == "broken"]
    assert ("sweeper" in found[0], "lacks checks: write" in found[1]) == (True, True)


def test_an_unlisted_private_repo_is_not_given_away_and_a_strangers_token_breaks_nothing(relay, npu):
    secret, run = relay.sandbox.backend("acme/secret"), npu.own_run()
    secret.repo.private = True
    secret.own_run().finish()
    run.send(run.report(), relay.sandbox.issuer.token(run.claims(event_name="pull_request")))

    assert [len(links(relay, secret.name, token)) for token in ("", relay.maintainer)] == [1, 2]
    assert [each[:17] for each in faults(relay)] == ["warning callbacks"]


def test_it_says_what_a_subscription_to_comments_would_gain(relay, npu):
    relay.upstream.repo.installation.events.remove("issue_comment")

    (warning,) = (each for each in relay.get("/api/v1/diagnosis").json["links"] if each["state"] != "ok")
    assert (warning["state"], "a gate that GitHub has deleted" in warning["found"]) == ("warning", True)


@pytest.mark.parametrize(("required", "is_vague"), [(["CI"], True), (["upstream.yml", "mac.yml"], False)])
def test_a_required_name_that_two_files_share_is_pointed_out(relay, npu, required, is_vague):
    npu.repo.files["main", ".github/workflows/mac.yml"] = WORKFLOW.encode()
    relay.publish_policy(repos={npu.name: {"required_workflows": required}})

    assert ["several workflows are named CI" in fault for fault in faults(relay)] == [True] * is_vague
