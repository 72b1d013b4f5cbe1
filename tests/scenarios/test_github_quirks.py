"""Refusals that pass by themselves, and those that only GitHub's words tell apart."""

import pytest

from crcr_sandbox.exchange import Answer
from tests.harness.flaky_link import FlakyLink
from tests.harness.story import COMMENT, CREATE_CHECK, DISPATCH, FOREVER, running_relay, state
from tests.harness.vendor import Vendor

ROLE = "GET .*/permission"


def retries(relay):
    return [line for line in relay.logs.lines if line["message"] == "Will try again"]


def test_a_token_that_was_just_minted_is_tried_once_more(relay, npu):
    relay.github.fail(DISPATCH, 401, "Bad credentials")
    relay.github.fail(ROLE, 401, "Bad credentials")
    relay.open_pr()
    relay.downgrade(npu)

    assert (len(npu.received), retries(relay)) == (1, [])
    refused, taken = relay.github.calls(ROLE)
    assert (refused.credential, taken.answer.status) == (taken.credential, 200)


def test_a_new_token_that_is_refused_twice_is_a_failure(relay, npu):
    relay.github.fail(DISPATCH, 401, "Bad credentials", times=2)
    relay.open_pr()
    assert (len(relay.github.calls(DISPATCH)), len(retries(relay))) == (2, 1)
    relay.clock.advance(seconds=2)
    assert len(npu.received) == 1


@pytest.mark.parametrize("kind", ["embedded", pytest.param("aws", marks=pytest.mark.slow)])
def test_a_dead_connection_is_retried_quietly_only_for_a_call_that_may_arrive_twice(kind, tmp_path):
    with FlakyLink() as link, running_relay(kind, tmp_path, settings=link.settings) as relay:
        npu = relay.backend("acme/npu", level="L4")
        with relay.workers_held():
            relay.downgrade(npu)
            link.drop_connections()
            relay.restore(npu)
        assert link.dropped == ["GET /user HTTP/1.1"]

        pr = relay.open_pr()
        relay.github.intercept(CREATE_CHECK, lambda _: link.drop_connections(), after_work=True)
        npu.finish(pr)
        relay.clock.advance(seconds=5)
        assert [call.body["name"] for call in relay.github.calls(CREATE_CHECK)] == [
            "crcr/gate",
            "crcr/acme/npu/CI/test",
        ]
        # On AWS each function has connections of its own, so more requests meet a dead one.
        assert [line for line in link.dropped if line.startswith("HTTP/")] == ["HTTP/1.1 201 CREATED"]


def test_a_comment_that_was_submitted_too_quickly_is_sent_later(relay, npu, pr):
    errors = [{"resource": "IssueComment", "code": "abuse", "field": "base", "message": "was submitted too quickly"}]
    relay.github.intercept(COMMENT, lambda _: Answer(422, {"message": "Validation Failed", "errors": errors}))
    npu.complete(pr, "failure")
    assert state(relay.open_pr().gate) == "pending"

    relay.clock.advance(seconds=59)
    assert len(relay.github.calls(COMMENT)) == 1
    relay.clock.advance(seconds=3)
    assert [call.answer.status for call in relay.github.calls(COMMENT)] == [422, 201]


@pytest.mark.parametrize(
    ("said", "closed"),
    [
        ("Unable to create comment because issue is locked.", True),
        ("You have exceeded a secondary rate limit and have been temporarily blocked from content creation", False),
        ("Repository access blocked", False),
    ],
    ids=["locked", "blocked for now", "blocked"],
)
def test_a_notice_is_closed_without_its_comment_only_if_it_is_locked(relay, said, closed):
    relay.errors_expected = True
    npu = Vendor(relay, "L3")
    npu.get_notice()
    relay.github.fail(COMMENT, 403, said)
    npu.day(passed=4)
    relay.clock.advance(minutes=2)
    relay.evaluate()

    (issue,) = npu.issues
    assert (issue.state, len(issue.comments)) == ("closed", 0 if closed else 1)


def test_a_word_in_a_repos_name_is_not_taken_for_githubs(relay):
    backend = relay.backend("acme/suspended", level="L4")
    pr = relay.open_pr()
    backend.complete(pr, "failure")
    relay.github.fail("POST .*/rerun", 403, "This workflow run cannot be retried", times=FOREVER)
    relay.upstream.press(pr.checks["crcr/acme/suspended/CI/test"])

    summary = pr.checks["crcr/acme/suspended/CI/test"].summary
    assert ("cannot be retried" in summary, "has no access" in summary) == (True, False)
