"""`crcr import`, `crcr export` and `crcr evaluate`, against the embedded server."""

import gzip
import json
import os
import re
import shlex
import subprocess
import time

import pytest
from typer.testing import CliRunner

from crcr_cli.demo.generate import Character, generate
from crcr_cli.demo.stage import set_stage
from crcr_cli.main import app
from tests.harness.story import UPSTREAM

ALLOWLIST = b"L2: [acme/npu]\nL1: [acme/new]"


@pytest.fixture
def crcr(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "allowlist.yml").write_bytes(ALLOWLIST)
    cast = [Character("acme/npu", "L2"), Character("acme/new", "L1"), Character("acme/gone", "L2")]
    rows = list(generate(cast, time.time() - 7_200, days=102, events_a_day=2))
    rows.append(rows[-4] | {"job_name": "running", "status": "in_progress", "conclusion": ""})
    (tmp_path / "hud.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    with set_stage(UPSTREAM, ALLOWLIST) as stage:
        token = stage.sandbox.sign_in("mia", "maintain")

        def crcr(line, token=token, exit_code=0):
            environment = {"CRCR_URL": stage.server.url, "GITHUB_TOKEN": token, "GH_TOKEN": None, "PATH": ""}
            result = CliRunner().invoke(app, shlex.split(line), env=environment, catch_exceptions=False)
            assert result.exit_code == exit_code, result.output
            return json.loads(result.stdout) if "--json" in line else result

        yield crcr


def test_history_and_tenure_survive_a_move_in_and_out(crcr, tmp_path):
    assert "Exported 0 jobs of 0 repos" in crcr("export").stderr
    assert "it can only be paused" in crcr("downgrade acme/new --reason x", exit_code=1).stderr
    first = crcr("import hud.jsonl --json")
    assert first == {
        "added": 1194,
        "known": 0,
        "unfinished": 1,
        "unlisted": 612,
        "too_old": 30,
        "in_the_future": 0,
        "levels_added": 2,
    }
    assert crcr("import hud.jsonl --json") == first | {"added": 0, "known": 1194, "levels_added": 0}

    online = crcr("evaluate --refresh --json")["repos"]
    assert [(row["verdict"], row["target_level"]) for row in online] == [("promote", "L3"), ("promote", "L2")]
    assert online[0]["criteria"][0]["value"] > 101 * 86_400

    assert "Exported 1,194 jobs of 2 repos" in crcr("export --output out.jsonl.gz").stderr
    assert len(gzip.decompress((tmp_path / "out.jsonl.gz").read_bytes()).splitlines()) == 1194
    explained = crcr("evaluate --explain acme/npu --json")
    offline = crcr(f"evaluate --jobs out.jsonl.gz --at {explained['repos'][0]['at']} --explain acme/npu --json")
    assert (offline["repos"][0]["metrics"], offline["jobs"]) == (explained["repos"][0]["metrics"], explained["jobs"])


def test_rows_that_the_relay_would_refuse_do_not_stop_an_import(crcr, tmp_path):
    rows = list(generate([Character("acme/npu", "L2")], time.time() - 7_200, days=3, events_a_day=2))
    for row in rows:
        del row["execution_time"]
    odd = [
        {"conclusion": ""},
        {"conclusion": "startup_failure"},
        {"run_id": ""},
        {"run_attempt": 10_000},
        {"pr_number": 10**10},
        {"total_tests": 10**13},
        {"delivery_id": "d" * 129},
        {"event_type": "e" * 129},
        {"pytorch_head_sha": "\ud800"},
        {"started_at": "1971-01-01 00:00:00"},
    ]
    changed = [rows[0] | change for change in (*odd, {"job_name": "x" * 6_000_000})]
    (tmp_path / "odd.jsonl").write_text("".join(json.dumps(row) + "\n" for row in changed + rows))

    assert "10 of 29 rows cannot be read" in crcr("import odd.jsonl --strict", exit_code=1).stderr
    done = crcr("import odd.jsonl")
    assert ("19 jobs added" in done.stdout, "10 rows not imported" in done.stdout) == (True, True)
    assert re.findall(r": line (\d+): ", done.stderr) == [str(line) for line in range(1, 11)]
    again = crcr("import odd.jsonl --json")
    assert (again["known"], again["unreadable"]) == (19, 10)


def test_without_a_token_l1_is_left_out_and_that_is_said(crcr):
    assert "not in the allowlist: acme/gone" in crcr("import hud.jsonl").stderr
    crcr("evaluate --refresh")

    assert "need a maintainer's token: acme/new" in crcr("export", token=None).stderr
    shown = crcr("evaluate", token=None)
    assert ("acme/npu" in shown.stdout, "acme/new" in shown.stdout, "1 repo at L1" in shown.stderr) == (
        True,
        False,
        True,
    )


def test_an_export_goes_through_a_pipe_and_leaves_it_in_place(crcr, tmp_path):
    crcr("import hud.jsonl")
    os.mkfifo(pipe := tmp_path / "pipe")
    with subprocess.Popen(["wc", "-l", pipe], stdout=subprocess.PIPE) as reader:
        try:
            crcr("export --output pipe")
            assert pipe.is_fifo()
            assert int(reader.stdout.read().split()[0]) == 1194
        finally:
            reader.kill()


def test_an_export_that_fails_names_the_cause_and_keeps_the_earlier_file(crcr, tmp_path):
    (earlier := tmp_path / "out.jsonl").write_text("earlier")

    for arguments, cause in (
        ("--output absent/out.jsonl", "No such file"),
        ("--output out.jsonl/below", "Not a directory"),
        (f"--output {'x' * 300}", "File name too long"),
        ("--output out.jsonl acme/npu acme/gone", "not in the allowlist"),
    ):
        assert cause in " ".join(crcr(f"export {arguments}", exit_code=1).stderr.split())
    assert (earlier.read_text(), list(tmp_path.glob(".*"))) == ("earlier", [])


def test_the_mark_of_a_timeout_survives_a_move_in_and_out(crcr, tmp_path):
    row = {"downstream_repo": "acme/npu", "run_id": 7, "job_name": "test", "pr_number": 1, "conclusion": "cancelled"}
    (tmp_path / "one.jsonl").write_text(json.dumps(row | {"completed_at": time.time() - 60, "hit_timeout": True}))
    crcr("import one.jsonl")

    assert json.loads(crcr("export").stdout)["hit_timeout"] is True
