"""Requests and answers that must fit Lambda's limits of time and size."""

from collections import Counter

import pytest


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
