"""A start that cannot wait for its job is still reported. tests/commands/test_init.py has one that can."""

import json

import pytest

from tests.harness.processes import eventually
from tests.harness.template import ROOT
from tests.harness.workflow_runner import write_files


@pytest.mark.parametrize(
    ("permissions", "job_name", "shown"),
    [
        ({}, "test", "needs `permissions: actions: read`"),
        ({"actions": "read"}, "tset", "no job named tset"),
        ({"actions": "read"}, "test", "test was not seen to start"),
    ],
)
def test_the_wait_ends_with_a_warning(runner, permissions, job_name, shown):
    # A self-report's start waits like any other, and needs no relay.
    inputs = {"url": runner.service.url, "status": "in_progress", "event-type": "nightly"}
    steps = [
        {"uses": "actions/checkout@v6", "with": {"persist-credentials": False}},
        {"id": "start", "uses": "./report", "with": inputs | {"job-name": job_name, "wait-minutes": "0.001"}},
        {"run": f"touch '{(done := runner.folder / 'done')}'"},
    ]
    jobs = {"start": {"permissions": permissions, "steps": steps}, "test": {"steps": []}}
    write_files(runner.clone, {"ci.yml": f"name: CI\non: {{schedule: []}}\njobs: {json.dumps(jobs)}"})
    (runner.clone / "report").symlink_to(ROOT / "actions/report")
    start = runner.run(None, "ci.yml", queued={"test": lambda: eventually(done.exists)}).jobs["start"]

    assert shown in start.log
    assert (start.result, start.outputs("start")["outcome"]) == ("success", "not_sent")
    assert start.outputs("start")["started-at"].endswith("Z")
