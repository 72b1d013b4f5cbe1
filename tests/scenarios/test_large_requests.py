"""Requests and answers that must fit Lambda's limits of time and size."""

import json
from collections import Counter

import pytest

LAMBDAS_LARGEST_ANSWER = 6_000_000


@pytest.mark.parametrize("relay", ["aws"], indirect=True)
def test_a_late_report_takes_two_calls_an_entry_and_its_repeat_writes_no_job(relay):
    npu = relay.backend("acme/npu")
    pr = relay.open_pr()
    run, names = npu.run(pr), [f"job {number}" for number in range(12)]
    entry = {"delivery_id": pr.opened.id, "workflow_name": "CI", "triage_verdict": {"category": "flake"}}

    def calls_for(names):
        relay.back_end.calls.clear()
        reply = run.send({"event_type": "late-report", "reports": [entry | {"job_name": name} for name in names]})
        assert reply.json["results"] == ["attached"] * len(names)
        return Counter(action.partition(":")[2] for _, action, _ in relay.back_end.calls)

    for name in names:
        run.finish(name, "failure")
    with relay.workers_held():
        first, retry = calls_for(names[:1]), calls_for(names)

    assert retry - first == {"Query": 11, "PutItem": 10, "SendMessage": 1}
    assert [job["triage_category"] for job in relay.jobs(npu)] == ["flake"] * 12


def test_a_page_of_large_jobs_ends_early_and_its_cursor_leads_to_the_rest(embedded):
    npu = embedded.backend("acme/npu")
    run = npu.run(embedded.open_pr())
    failed = [{"name": "🔥" * 299 + str(number), "classname": "🔥" * 300} for number in range(10)]
    with embedded.workers_held():
        for number in range(80):
            verdict = {"category": "flake", "summary": "🔥" * 1_000}
            run.finish(f"job {number}", "failure", failed_tests_detail=failed, triage_verdict=verdict)

    names, cursor = [], ""
    while cursor is not None:
        reply = embedded.get(f"/api/v1/repos/acme/npu/jobs?limit=500&cursor={cursor}")
        assert len(json.dumps(reply.body.decode())) < LAMBDAS_LARGEST_ANSWER
        names, cursor = names + [job["job_name"] for job in reply.json["jobs"]], reply.json["next"]
    assert sorted(names) == sorted(f"job {number}" for number in range(80))


def test_so_does_a_page_of_the_jobs_behind_a_scorecard(embedded):
    embedded.backend("acme/npu")
    job = {
        "downstream_repo": "acme/npu",
        "pr_number": 1,
        "conclusion": "success",
        "completed_at": "2026-05-04T11:00:00Z",
    }
    job |= dict.fromkeys(["workflow_name", "job_name"], "🔥" * 500)
    for start in range(0, 520, 130):
        embedded.manage("POST", "/import", {"jobs": [job | {"run_id": str(start + each)} for each in range(130)]})
    embedded.evaluate()

    runs, cursor = [], ""
    while cursor is not None:
        reply = embedded.get(f"/api/v1/repos/acme/npu/scorecard/jobs?cursor={cursor}")
        assert len(json.dumps(reply.body.decode())) < LAMBDAS_LARGEST_ANSWER
        runs, cursor = runs + [int(job["run_id"]) for job in reply.json["jobs"]], reply.json["next"]
    assert sorted(runs) == list(range(520))
