"""After a rollback, or in the middle of a deploy, this release meets records that a later one wrote."""

import json
import zlib

import pytest
from msgspec.structs import replace

from crcr.callbacks.rejected import RejectedCallback
from crcr.callbacks.store import RejectedCallbacks
from crcr.config.allowlist import Allowlist
from crcr.core.errors import Unreadable
from crcr.history.model import Change
from crcr.results.model import Job
from crcr.results.store import Jobs
from crcr.storage import codec
from crcr.storage.tables import TableName
from tests.harness.story import state
from tests.stored.test_earlier_formats import DATA_SETS, rows

ACT = {"by": "mia", "at": 1.0, "reason": "why not"}


def fields_of(body):
    return json.loads(zlib.decompress(body[2:]) if body[1:2] == b"z" else body[2:])


def body_of(fields):
    return b"\x01j" + json.dumps(fields).encode()


def first_releases(prefix, column):
    return [row["body"] for _, row in rows(DATA_SETS[0]) if row[column].startswith(prefix)]


@pytest.fixture
def stored_job(embedded):
    """Returns the pull request, its run, and a function that reads the job's fields after an optional change."""
    npu = embedded.backend("acme/npu", level="L4")
    pr = embedded.open_pr()
    npu.start(pr)
    table = embedded.back_end.table(TableName.JOBS)

    def stored(change=None):
        (item,) = table.query(f"commit#{pr.head_sha}", prefix="job#")
        fields = fields_of(item.body)
        if change:
            change(fields)
            table.put(replace(item, version=item.version + 1, body=body_of(fields)))
        return fields

    return pr, npu.run(pr), stored


def test_a_job_keeps_its_unknown_fields_through_a_report_and_its_passes(stored_job):
    pr, run, stored = stored_job

    def as_a_later_release(job):
        job |= {"schema": 7, "machine": {"pool": "a100"}, "level": "L5"}
        job["subject"]["merge_group"] = "main/pr-1"
        job["check"]["suite"] = 12

    stored(as_a_later_release)
    run.complete()
    job = stored()

    assert (state(pr.gate), job["result"]["conclusion"], job["check"]["conclusion"]) == ("success",) * 3
    assert (job["schema"], job["machine"], job["level"]) == (7, {"pool": "a100"}, "L5")
    assert (job["subject"]["merge_group"], job["check"]["suite"]) == ("main/pr-1", 12)


def test_an_unknown_conclusion_blocks_and_is_kept(embedded, stored_job):
    pr, run, stored = stored_job
    run.complete()
    stored(lambda job: job["result"].update(conclusion="quarantined"))
    pr.add_label("triaged")

    assert (state(pr.gate), state(pr.checks["crcr/acme/npu/CI/test"])) == ("failure", "action_required")
    assert stored()["result"]["conclusion"] == "quarantined"


def test_an_unknown_entry_of_a_list_is_not_acted_on_and_is_kept():
    backend = {"repo": "acme/npu", "level": "L2", "device": None, "oncalls": []}
    later = backend | {"events": ["merge_queue", "nightly"], "machines": 4}
    body = body_of({"backends": [later, backend | {"repo": "acme/gpu", "events": []}], "warnings": []})
    allowlist = codec.decode(body, Allowlist)
    without_gpu = replace(allowlist, backends=allowlist.backends[:1])

    assert allowlist.backends[0].events == ("nightly",)
    assert fields_of(codec.encode(without_gpu, replacing=body))["backends"] == [later]


def test_a_changed_entry_of_a_list_keeps_its_unknown_fields():
    backends = [{"repo": f"acme/{n}", "level": "L2", "device": None, "oncalls": [], "events": []} for n in range(2_000)]
    later = [backend | {"machines": number} for number, backend in enumerate(backends)]
    body = body_of({"backends": later, "warnings": []})
    _, second, *rest = codec.decode(body, Allowlist).backends
    edited = Allowlist((*rest, replace(second, level="L3")))

    assert fields_of(codec.encode(edited, replacing=body))["backends"] == [*later[2:], later[1] | {"level": "L3"}]


def test_a_record_that_means_nothing_without_its_unknown_value_says_so():
    with pytest.raises(Unreadable, match="a later version of crcr stored this record"):
        codec.decode(body_of({"kind": "bisected", "repo": "acme/npu", "act": ACT}), Change)


def test_the_history_goes_on_past_a_kind_of_change_that_it_does_not_know(embedded):
    npu = embedded.backend("acme/npu", level="L4")
    embedded.clock.jump(minutes=1)
    embedded.downgrade(npu)
    table = embedded.back_end.table(TableName.LEVELS)
    newest = next(table.query("history#acme/npu", descending=True))
    table.put(replace(newest, version=newest.version + 1, body=body_of(fields_of(newest.body) | {"kind": "bisected"})))

    assert [change["kind"] for change in embedded.history(npu)] == ["formal"]


def test_the_first_releases_jobs_are_upgraded_once_and_lose_nothing():
    ended = [body for body in first_releases("job#", "sk") if "compared_as" in fields_of(body)]
    assert ended
    for body in ended:
        job = codec.decode(body, Job, Jobs.upgrades)
        written = fields_of(codec.encode(replace(job, reported={}), Jobs.upgrades, body))

        assert job.reported == dict.fromkeys(("superseded", "timeout"), job.compared_as)
        assert written == fields_of(body) | {"schema": 1}
        assert codec.decode(body_of(written), Job, Jobs.upgrades).reported == {}


@pytest.mark.parametrize("cause", [None, "a token minted under pull_request may not report; use repository_dispatch"])
def test_the_first_releases_rejected_callbacks_learn_whether_their_trigger_was_untrusted(cause):
    fields = fields_of(first_releases("turned-away#", "pk")[0])
    body = body_of(fields | {"cause": cause or fields["cause"]})

    assert codec.decode(body, RejectedCallback, RejectedCallbacks.upgrades).untrusted is bool(cause)
