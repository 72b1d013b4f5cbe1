from tests.harness.story import state


def row(pr, **changes):
    return {
        "downstream_repo": "ACME/npu",
        "delivery_id": pr.opened.id,
        "pr_number": pr.number,
        "pytorch_head_sha": pr.head_sha,
        "workflow_name": "CI",
        "job_name": "test",
        "run_id": "77",
        "conclusion": "failure",
        "completed_at": "2026-05-04T11:00:00Z",
    } | changes


def test_imported_jobs_count_in_the_metrics_and_cause_no_dispatch_check_or_comment(relay, npu, pr):
    body = {"jobs": [row(pr)], "levels": [{"repo": "acme/npu", "level": "L2", "since": "2026-01-01T00:00:00Z"}]}
    assert [relay.manage("POST", "/import", body).json["added"] for _ in range(2)] == [1, 0]
    relay.downgrade(npu)
    relay.restore(npu)
    relay.evaluate()

    assert (list(pr.checks), state(pr.gate), pr.comments, len(npu.received)) == (["crcr/gate"], "pending", [], 1)
    assert (relay.scorecard(npu)["metrics"]["jobs"], len(relay.jobs(npu))) == (1, 1)
    assert [change["kind"] for change in relay.history(npu)].count("imported") == 1


def test_an_import_never_replaces_what_the_relay_saw_itself(relay, npu, pr):
    npu.complete(pr)
    answer = relay.manage("POST", "/import", {"jobs": [row(pr, run_id=str(npu.run(pr).id))]}).json
    relay.evaluate()

    assert (answer["known"], relay.scorecard(npu)["metrics"]["pass_rate"]) == (1, 1)


def test_a_bad_row_is_named_and_nothing_of_its_batch_is_stored(relay, npu, pr):
    reply = relay.manage("POST", "/import", {"jobs": [row(pr), row(pr, conclusion="green")]})

    assert (reply.status, "jobs[1].conclusion" in reply.json["detail"], relay.jobs(npu)) == (400, True, [])


def test_an_old_export_does_not_make_a_repo_silent_on_a_new_relay(relay, pr):
    npu = relay.backend("acme/old", level="L3")
    job = row(pr, downstream_repo=npu.name, completed_at="2026-03-20T00:00:00Z")
    level = {"repo": npu.name, "level": "L3", "since": "2026-01-01T00:00:00Z"}
    relay.manage("POST", "/import", {"jobs": [job], "levels": [level]})
    relay.evaluate()

    assert relay.scorecard(npu)["verdict"] == "insufficient_data"
