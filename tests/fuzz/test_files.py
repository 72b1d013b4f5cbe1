import csv
import io
import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from crcr.config.allowlist_reader import read_allowlist
from crcr.config.pipelines_reader import read_pipelines
from crcr.config.policy_reader import read_policy
from crcr.core.errors import ConfigError
from crcr.diagnostics.workflow_reader import read_workflow
from crcr.storage import codec
from crcr_cli.main import app
from tests.fuzz.damage import damaged_json, damaged_text, fuzzed
from tests.harness.template import ROOT

FILES = {
    "allowlist": (
        read_allowlist,
        "l1: [a/p]\nL2:\n  - a/w: &t {events: [nightly], oncalls: [ana]}\n"
        "L3:\n  npu:\n    a/n: *t\nL4:\n  - a/c: @ana,bo\n",
    ),
    "policy": (
        read_policy,
        "timeout: 6h\ncutover: {until: 2026-05-04 21:30}\ncriteria: {pass_rate: 90%, least_jobs: 20}\n"
        "notices: {timezone: Europe/Rome, holidays: [2026-12-25]}\n"
        "repos:\n  a/n:\n    filters: {paths: [src/**], drafts: no}\n",
    ),
    "providers": (
        read_pipelines,
        "providers:\n  buildkite:\n    repo_map:\n      o/p: a/n\n"
        "      o/q: {repo: a/n, required_claims: {b: [main]}}\n",
    ),
    "workflow": (
        lambda content: read_workflow("ci.yml", "blob", content),
        "name: CI\non:\n  repository_dispatch:\n    types: [push]\njobs:\n  a:\n    permissions: {id-token: write}\n",
    ),
}
ROW = {
    "downstream_repo": "acme/framework-npu",
    "downstream_repo_level": "L3",
    "event_type": "pull_request",
    "pr_number": 7,
    "workflow_name": "CI",
    "job_name": "test",
    "run_id": "12",
    "run_attempt": 1,
    "status": "completed",
    "conclusion": "failure",
    "started_at": "2026-05-04 21:23:45.000000000",
    "completed_at": "2026-05-04T22:00:00Z",
    "queue_time": 1.5,
    "execution_time": 2175,
    "left_out": None,
    "triage_category": "infra",
}
ROWS = [ROW, ROW | {"run_id": "13", "conclusion": "cancelled"}]


def as_csv(rows):
    writer = csv.DictWriter(text := io.StringIO(), ROW)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def as_lines(rows):
    return "".join(f"{json.dumps(row)}\n" for row in rows)


@pytest.mark.parametrize("name", FILES)
@fuzzed
@given(data=st.data())
def test_a_damaged_file_is_refused_or_can_be_stored(name, data):
    read, text = FILES[name]
    assert read(text.encode())
    with suppress(ConfigError):
        record = read(data.draw(damaged_text(text)))
        assert codec.decode(codec.encode(record), type(record)) == record


@pytest.mark.slow
@fuzzed
@given(
    damaged_text(as_csv(ROWS))
    | damaged_text(as_lines(ROWS))
    | damaged_text(json.dumps({"data": ROWS}, indent=1))
    | damaged_json(ROWS).map(lambda rows: as_lines(rows).encode())
)
def test_a_damaged_export_is_evaluated_or_refused_with_the_cause(tmp_path, content):
    (tmp_path / "export").write_bytes(content)
    arguments = ["evaluate", "--jobs", str(tmp_path / "export"), "--allowlist", str(ROOT / "allowlist.yml"), "--json"]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)

    assert ("error" if result.exit_code else "repos") in json.loads(result.stdout)
