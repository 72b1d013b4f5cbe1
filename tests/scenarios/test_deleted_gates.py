"""GitHub deletes check runs with the repo's Actions retention, and says nothing."""

import pytest

from tests.harness.story import state


@pytest.mark.parametrize("touch", [lambda pr: pr.add_label("stale"), lambda pr: pr.comment()], ids=["label", "comment"])
@pytest.mark.parametrize("conclusion", ["success", "failure"])
def test_a_label_or_a_comment_brings_the_gate_back(relay, npu, pr, touch, conclusion):
    npu.complete(pr, conclusion)
    relay.clock.advance(minutes=11)
    relay.clock.jump(days=91)
    pr.delete_checks()
    touch(pr)

    assert state(pr.gate) == conclusion


def test_so_does_another_pull_request_that_comes_to_that_head(relay, npu, pr):
    npu.complete(pr)
    relay.clock.advance(minutes=11)
    relay.clock.jump(days=91)
    pr.delete_checks()
    relay.open_pr().push(pr.head_sha)

    assert state(pr.gate) == "success"


def test_a_gate_that_is_too_young_to_be_deleted_or_is_still_there_costs_no_write(relay, npu, pr):
    npu.complete(pr)
    relay.clock.advance(minutes=11)
    before = len(relay.github.calls("check-runs"))
    pr.comment()
    assert len(relay.github.calls("check-runs")) == before

    relay.clock.jump(days=2)
    pr.comment()
    assert [call.method for call in relay.github.calls("check-runs")[before:]] == ["GET"]


def test_comments_on_issues_are_ignored_and_no_comment_is_dispatched(relay, npu, pr):
    on_issue = relay.upstream.emit("issue_comment", {"action": "created", "issue": {"number": pr.number}})

    assert (on_issue.reply.status, pr.comment().reply.status, len(npu.received)) == (200, 202, 1)
