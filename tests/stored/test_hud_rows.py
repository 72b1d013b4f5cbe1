"""Jobs that the first release forwarded, against a HUD that has their rows."""

import json

import pytest
from msgspec.structs import replace

from crcr.core.level import Level
from crcr.hud import rows as hud
from crcr.results.model import Forwarded, Job
from crcr.storage import codec
from crcr_sandbox import Sandbox
from tests.harness.story import running_relay
from tests.stored.test_earlier_formats import DATA_SETS, loaded, rows

FIRST = DATA_SETS[0]


def stored_jobs():
    return [codec.decode(row["body"], Job) for _, row in rows(FIRST) if row["sk"].startswith("job#")]


def key_of(job):
    return f"{job.verified_repo}/{job.delivery_id}/{job.workflow}/{job.name}/{job.forwarded.check_run_id}"


@pytest.fixture(params=["embedded", "aws"])
def relay(request, tmp_path):
    if request.param == "embedded":
        with loaded(FIRST, tmp_path / "crcr.sqlite3"):
            pass
    with running_relay(request.param, tmp_path, settings=Sandbox.hud_settings) as relay:
        relay.back_end.take_in(rows(FIRST))
        relay.errors_expected = True
        relay.clock.jump(seconds=json.loads((FIRST / "answers.json").read_text())["at"] - relay.clock.now)
        for job in stored_jobs():
            if job.result:
                verdict = {"triage_verdict": {"category": job.triage.category}} if job.triage else {}
                row = {"status": "completed", "conclusion": job.result.conclusion}
                relay.sandbox.world.hud_table[key_of(job)] = row | verdict
        relay.sandbox.backend("acme/npu2")
        relay.sandbox.publish_allowlist(b"L4: [acme/npu2]\nL3: {npu: {acme/wheels: }}")
        yield relay


def send(relay, repo, body, **claims):
    run = relay.sandbox.backend(repo).own_run()
    reply = run.send(body, relay.sandbox.issuer.token(run.claims(repository_id=None, **claims)))
    assert reply.status == 200, reply.json
    return reply.json


def test_the_row_that_was_waiting_is_sent_and_no_other_is_repeated(relay):
    relay.clock.advance(seconds=65)

    assert list(relay.sandbox.world.hud_table) == [key_of(job) for job in stored_jobs()]
    assert len(relay.github.calls("POST /hud/")) == 1


def test_late_verdicts_go_to_their_rows_and_add_none(relay):
    table = relay.sandbox.world.hud_table
    lint = next(job for job in stored_jobs() if job.triage)
    entry = {"delivery_id": lint.delivery_id, "workflow_name": "CI", "triage_verdict": {"category": "flake"}}
    reports = [entry | {"job_name": name} for name in ("test", "lint")]
    answer = send(relay, "acme/npu2", {"event_type": "late-report", "reports": reports})

    assert (answer["results"], len(answer["warnings"])) == (["attached"] * 2, 1)
    verdicts = [table[key_of(replace(lint, name=name))]["triage_verdict"]["category"] for name in ("test", "lint")]
    assert verdicts == ["flake", "infra"]
    assert sum(row["status"] == "completed" for row in table.values()) == 5


def test_a_changed_result_gets_a_row_of_its_own(relay):
    nightly = next(job for job in stored_jobs() if job.subject.is_self_report)
    workflow = {"status": "completed", "conclusion": "failure", "name": "CI", "job_name": "test"}
    body = {"event_type": "nightly", "delivery_id": nightly.delivery_id}
    send(relay, "acme/wheels", body | {"workflow": workflow | {"run_id": nightly.run_id}}, run_id=nightly.run_id)

    table = relay.sandbox.world.hud_table
    assert [row["conclusion"] for key, row in table.items() if nightly.delivery_id in key] == ["success", "failure"]


def test_a_result_that_it_was_still_retrying_may_be_what_the_row_holds():
    sent = next(job for job in stored_jobs() if job.triage)
    waiting = replace(sent, forwarded=Forwarded(sent.forwarded.check_run_id, queued=sent.forwarded.taken))
    log = hud.as_first_release_left(hud.new_log(waiting, "job", waiting.forwarded.check_run_id), waiting)

    assert (log.can_only_hold(hud.result_of(waiting)), log.level) == (True, Level.L4)


def test_a_result_is_not_taken_for_one_that_the_first_release_wrote_without_an_answer(relay):
    waiting = next(job for job in stored_jobs() if job.forwarded.queued)
    table = relay.sandbox.world.hud_table
    table[key_of(waiting)] = {"status": "completed", "conclusion": "timed_out"}
    workflow = {"status": "completed", "conclusion": "success", "name": "CI", "job_name": "test"}
    body = {"delivery_id": waiting.delivery_id, "workflow": workflow | {"run_id": waiting.run_id}}
    with relay.workers_held():
        send(relay, "acme/npu2", body, run_id=waiting.run_id)
    relay.clock.advance(seconds=65)

    assert [row["conclusion"] for key, row in table.items() if waiting.delivery_id in key] == ["timed_out", "success"]
