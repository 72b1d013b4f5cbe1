import pytest

from tests.harness.story import running_relay

WORKFLOW = "acme/infra/.github/workflows/triage.yml@refs/heads/main"
PROVIDERS = f"""
providers:
  github:
    late_report_delegates:
      - {{repository: acme/infra, job_workflow_ref: "{WORKFLOW}", on_behalf_of: Acme/NPU}}
""".encode()


@pytest.fixture(params=["embedded", "aws"])
def relay(request, tmp_path):
    def settings(sandbox):
        return sandbox.hud_settings() | {"CI_PROVIDERS_URL": sandbox.publish_providers(PROVIDERS)}

    with running_relay(request.param, tmp_path, settings=settings) as story:
        yield story


def late_report(pr, *jobs, category="infra"):
    entry = {"delivery_id": pr.opened.id, "workflow_name": "CI", "triage_verdict": {"category": category}}
    return {"event_type": "late-report", "reports": [entry | {"job_name": job} for job in jobs or ["test"]]}


def send(relay, body, repo="acme/infra", path="/github/callback", **claims):
    """`body` may be a function of the sender's run."""
    run = relay.sandbox.backend(repo).own_run()
    token = relay.sandbox.issuer.token(run.claims(**{"job_workflow_ref": WORKFLOW} | claims))
    return run.send(body(run) if callable(body) else body, token, path)


def verdicts(relay, backend):
    return [job["triage_category"] for job in relay.jobs(backend)]


@pytest.mark.parametrize("is_listed", [False, True])
def test_a_delegates_verdict_reaches_the_other_repos_job_and_its_row_on_the_hud(relay, npu, is_listed):
    other = relay.backend("acme/infra" if is_listed else "acme/other")
    pr = relay.open_pr()
    for backend in npu, other:
        backend.finish(pr, conclusion="failure")

    assert send(relay, late_report(pr, "test", "none")).json["results"] == ["attached", "no_such_row"]
    assert (verdicts(relay, npu), verdicts(relay, other)) == (["infra"], [None])
    triaged = [key for key, row in relay.sandbox.world.hud_table.items() if "triage_verdict" in row]
    assert [key.startswith("acme/npu/") for key in triaged] == [True]


def test_only_the_exact_repo_and_workflow_is_the_delegate(relay, npu, pr):
    npu.finish(pr, conclusion="failure")
    others = WORKFLOW.replace("main", "dev"), WORKFLOW.replace("triage", "Triage"), f"{WORKFLOW}2", None
    replies = [send(relay, late_report(pr), job_workflow_ref=each, workflow_ref=WORKFLOW) for each in others]
    # Any repo can call a public reusable workflow, and its token then names that file.
    replies.append(send(relay, late_report(pr), repo="stranger/infra"))

    assert {reply.json["status"] for reply in replies} == {"ignored"}
    assert send(relay, late_report(pr), event_name="pull_request_target").status == 403
    assert verdicts(relay, npu) == [None]


def test_a_delegate_can_send_nothing_else_for_the_other_repo(relay, npu, pr):
    replies = [
        send(relay, lambda run: run.report()),
        send(relay, lambda run: run.report() | {"event_type": "pull_request", "delivery_id": pr.opened.id}),
    ]
    infra = relay.backend("acme/infra")
    send(relay, lambda run: run.report())

    assert [reply.json["status"] for reply in replies] == ["ignored"] * 2
    assert (len(relay.jobs(npu)), len(relay.jobs(infra))) == (0, 1)


def test_a_delegates_mistakes_are_its_own(relay, npu, pr):
    assert send(relay, late_report(pr, category="aliens")).status == 400
    assert [each["repo"] for each in relay.manage("GET", "/turned-away").json["callbacks"]] == ["acme/infra"]

    relay.unlist(npu)
    assert "Acme/NPU, which it reports for, is not in the allowlist" in send(relay, late_report(pr)).json["reason"]


def test_a_delegate_is_asked_to_try_again_until_the_file_has_loaded_and_ends_with_its_entry(relay):
    relay.errors_expected = True
    relay.sandbox.publish_providers(b"providers: [")
    npu = relay.backend("acme/npu")
    pr = relay.open_pr()
    npu.finish(pr, conclusion="failure")
    answers = [send(relay, late_report(pr)).status]
    for content in PROVIDERS, b"providers: {}":
        relay.sandbox.publish_providers(content)
        relay.backend("acme/npu")
        answers.append(send(relay, late_report(pr)).json["status"])

    assert answers == [503, "completed", "ignored"]


def test_results_are_objects_for_an_address_that_asks_as_pytorchs_action_needs(relay, npu, pr):
    npu.finish(pr, conclusion="failure")
    reply = send(relay, late_report(pr, "test", "none"), path="/github/callback?results=objects")

    assert reply.json["results"] == [
        {"delivery_id": pr.opened.id, "job_name": "test", "result": "attached"},
        {"delivery_id": pr.opened.id, "job_name": "none", "result": "no_such_row"},
    ]
