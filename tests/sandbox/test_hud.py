"""The stand-in refuses what PyTorch's HUD refuses. Without that, the scenarios could not show a loss."""

import pytest
import requests

START = {"status": "in_progress", "name": "CI", "job_name": "test", "check_run_id": "7", "started_at": "2026-05-04"}
REPORT = {"delivery_id": "d", "workflow_name": "CI", "job_name": "test", "check_run_id": "7", "triage_verdict": {}}


@pytest.fixture
def post(sandbox):
    def post(key=sandbox.world.hud_key, **callback):
        body = {"trusted": {"verified_repo": "a/b"}, "untrusted": {"callback_payload": {"delivery_id": "d"} | callback}}
        url = f"{sandbox.url}/hud/crcr/results"
        return requests.post(url, json=body, headers={"x-hud-internal-bot": key}, timeout=30)

    return post


def test_a_row_is_completed_once_and_takes_one_verdict(post):
    def attach():
        return post(event_type="late-report", reports=[REPORT]).json()["results"][0]["result"]

    end = START | {"status": "completed", "conclusion": "failure"}
    answers = [attach(), post(workflow=START).status_code, attach(), post(workflow=end).status_code, attach(), attach()]

    assert answers == ["no_such_row", 200, "not_finalized", 200, "attached", "already_has_verdict"]
    later = end, START, end | {"conclusion": "success", "run_attempt": "2"}, end | {"check_run_id": "8"}
    assert [post(workflow=each).status_code for each in later] == [409, 409, 409, 200]


def test_what_is_incomplete_too_large_or_without_the_key_is_refused(post, sandbox):
    assert {post(workflow=START | {name: None}).status_code for name in START} == {400}
    assert post(workflow=START, padding="x" * 2**21).status_code == 413
    assert post(workflow=START, key="wrong").status_code == 401
    assert sandbox.world.hud_table == {}
    sizes = [post(event_type="late-report", reports=[REPORT] * count).status_code for count in (0, 100, 101)]
    assert sizes == [400, 200, 400]
