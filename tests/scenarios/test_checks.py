import copy

import pytest
from markdown_it import MarkdownIt

from tests.harness.story import CREATE_CHECK, FOREVER, UPDATE_CHECK

NAME = "crcr/acme/npu/CI/test"
LABEL = "ciflow/crcr/npu"


def states(pr):
    """Of each check run of the job, oldest first."""
    return [check.conclusion or "pending" for check in pr.check_runs if check.name == NAME]


@pytest.mark.parametrize(
    ("level", "labels", "shown"),
    [
        ("L1", [LABEL], False),
        ("L2", [LABEL], False),
        ("L3", [], False),
        ("L3", ["ciflow/crcr/gpu"], False),
        ("L3", ["ciflow/crcr/NPU"], True),
        ("L4", [], True),
    ],
)
def test_the_level_and_the_label_decide_whether_there_is_a_check(relay, level, labels, shown):
    npu = relay.backend("acme/npu", level=level)
    pr = relay.open_pr(*labels)
    npu.start(pr)
    assert states(pr) == ["pending"] * shown

    npu.finish(pr, conclusion="failure")
    assert states(pr) == ["failure"] * shown
    if shown:
        assert ("does not block" if level == "L3" else "blocks the merge") in pr.checks[NAME].summary


def test_a_check_says_what_ran_how_long_which_tests_failed_and_whom_to_ask(relay, npu, pr):
    run = npu.run(pr)
    relay.clock.jump(minutes=3)
    run.start()
    relay.clock.jump(minutes=12, seconds=5)
    run.finish(
        "test",
        "failure",
        test_results={"passed": "42", "failed": 3, "skipped": 5, "total": 50},
        failed_tests_detail=[
            {"classname": "TestOps", "name": "test_add", "message": "1 != 2", "stacktrace": "ops.py:7"}
        ],
        artifact_url="https://example.com/logs.zip",
    )

    check = pr.checks[NAME]
    assert check.external_id == f"{run.id}:{pr.number}"
    assert check.details_url.endswith(f"/actions/runs/{run.id}")
    assert (check.started_at, check.completed_at) == ("2026-05-04T12:03:06Z", "2026-05-04T12:15:11Z")
    assert check.title == "Failed after 12m 5s: 3 of 50 tests failed"
    for fact in (
        "`test` of the workflow `CI` (`ci.yml`) in `acme/npu`",
        "3m after the dispatch",
        "42 passed, 3 failed, 5 skipped",
        "https://example.com/logs.zip",
        "@ana, @acme/kernels",
    ):
        assert fact in check.summary
    for fact in "TestOps::test_add", "1 != 2", "ops.py:7", "And 2 more":
        assert fact in check.text


def test_other_peoples_text_stays_text(npu, pr):
    hostile = "x` @everyone [link](https://evil.example) <img src=x> ```\n# title\n``"
    tests = [dict.fromkeys(("name", "classname", "message", "stacktrace"), hostile)]
    run = npu.new_run(pr, workflow=hostile)
    run.finish(hostile, "failure", failed_tests_detail=tests, url="https://ci.example/a)[b](https://evil.example")

    (check,) = [check for check in pr.check_runs if check.name.startswith("crcr/acme/")]
    blocks = MarkdownIt().parse(f"{check.summary}\n\n{check.text}")
    inline = [token for block in blocks for token in block.children or []]
    assert "\n" not in check.name
    assert [token.attrs["href"][:19] for token in inline if token.type == "link_open"] == ["https://ci.example/"]
    assert not any("everyone" in token.content for token in inline if token.type != "code_inline")
    assert not any(token.type in ("html_inline", "image") for token in inline)
    headings = [blocks[at + 1].content for at, block in enumerate(blocks) if block.type == "heading_open"]
    assert headings == ["Is it my PR?", "Failed tests"]


def test_a_huge_report_still_fits_the_store_and_the_check(relay, npu, pr):
    tests = [{"name": f"test_{n}", "message": "長" * 100, "stacktrace": f"{n**9}長" * 20} for n in range(2500)]
    names = ["長" * 900 + ending for ending in "ab"]
    for name in names:
        reply = npu.finish(pr, name, "failure", failed_tests_detail=tests)
        assert "kept the first 200 of 2500" in reply.json["warnings"][0]

    checks = [check for check in pr.checks.values() if check.name.startswith("crcr/acme/")]
    assert [check.title for check in checks] == ["Failed: 2,500 tests failed"] * 2
    assert "And 2,300 more" in checks[0].text


def test_a_private_repos_failed_tests_are_not_published(relay, npu, pr):
    npu.repo.private = True
    npu.finish(
        pr, "test", "failure", failed_tests_detail=[{"name": "test_secret"}], artifact_url="https://x.example/secret"
    )

    assert pr.checks[NAME].conclusion == "failure"
    assert "secret" not in repr(pr.checks[NAME]) + repr(relay.jobs(npu))


def test_pushes_and_closed_pull_requests_get_no_check(relay, npu, pr):
    npu.finish(pr)
    relay.clock.jump(seconds=1)
    for event in pr.close(), relay.upstream.push("refs/heads/main"), relay.upstream.push("refs/heads/x", deleted=True):
        assert npu.finish(event, conclusion="cancelled").status == 200

    assert [check.conclusion for check in relay.upstream.repo.check_runs.values() if check.name == NAME] == ["success"]
    assert len(relay.jobs(npu)) == 4


def test_a_burst_of_reports_is_one_write(relay, npu, pr):
    with relay.workers_held():
        npu.start(pr)
        npu.finish(pr)
    npu.finish(pr)

    assert len([call for call in relay.github.calls("check-runs") if call.body["name"] == NAME]) == 1
    assert states(pr) == ["success"]


def test_a_result_stored_while_the_check_is_being_written_is_shown(relay, npu, pr):
    def finish_meanwhile(_):
        npu.finish(pr, conclusion="failure")
        relay.work_off()

    relay.github.intercept(CREATE_CHECK, finish_meanwhile)
    npu.start(pr)

    assert states(pr) == ["failure"]


def test_a_new_attempt_gets_a_new_check_run(npu, pr):
    first = npu.run(pr)
    first.finish(conclusion="failure")
    second = first.rerun()
    second.start()
    assert states(pr) == ["failure", "pending"]

    second.finish()
    assert states(pr) == ["failure", "success"]
    assert "attempt 2" in pr.checks[NAME].summary


def test_a_late_report_of_an_older_attempt_or_run_does_not_take_the_name(relay, npu, pr):
    old_run = npu.run(pr)
    for step in pr.close, pr.reopen:
        relay.clock.jump(seconds=1)
        step()
    first = npu.run(pr)
    first.rerun().finish(conclusion="success")

    first.finish(conclusion="failure")
    old_run.finish(conclusion="cancelled")
    assert states(pr) == ["success"]


def test_the_newest_attempt_wins_the_name_back_after_a_race(relay, npu, pr):
    first = npu.run(pr)
    second = first.rerun()

    def overtake(_):
        second.start()
        relay.work_off()

    relay.github.intercept(CREATE_CHECK, overtake)
    first.finish(conclusion="failure")
    assert states(pr) == ["neutral", "failure", "pending"]

    second.finish()
    assert states(pr) == ["neutral", "failure", "success"]


@pytest.mark.parametrize("finishes", ["before the retry", "after the retry"])
def test_an_answer_lost_after_github_created_the_check_leaves_no_second_one(relay, npu, pr, finishes):
    relay.github.fail(CREATE_CHECK, 504, after_work=True)
    npu.start(pr)
    if finishes == "after the retry":
        relay.clock.advance(seconds=2)
    npu.finish(pr)
    relay.clock.advance(minutes=2)

    assert states(pr) == ["success"]


def test_a_lost_answer_does_not_adopt_another_attempts_check(relay, npu, pr):
    first = npu.run(pr)
    first.finish(conclusion="failure")
    relay.github.fail(CREATE_CHECK, 504)
    first.rerun().finish()
    relay.clock.advance(minutes=2)

    assert states(pr) == ["failure", "success"]


def test_a_create_that_takes_effect_after_its_retry_does_not_stay_pending(relay, npu, pr):
    relay.github.fail(CREATE_CHECK, 504)
    npu.start(pr)
    slow_call = copy.copy(relay.github.calls(CREATE_CHECK)[-1])
    relay.clock.advance(seconds=2)
    relay.github.perform(slow_call)
    assert states(pr) == ["pending", "pending"]

    relay.clock.advance(minutes=2)
    npu.finish(pr)
    assert states(pr) == ["neutral", "success"]


def test_a_gate_that_takes_effect_after_a_reopening_does_not_stay_pending(relay, npu):
    relay.github.fail(CREATE_CHECK, 504)
    pr = relay.open_pr()
    slow_call = copy.copy(relay.github.calls(CREATE_CHECK)[-1])
    relay.clock.advance(seconds=2)
    pr.close()
    relay.clock.advance(seconds=2)
    pr.reopen()
    relay.github.perform(slow_call)

    relay.clock.advance(minutes=2)
    npu.complete(pr)
    assert pr.gate.conclusion == "success"


def test_a_worker_that_dies_after_creating_the_check_leaves_no_second_one(relay, npu, pr):
    relay.errors_expected = True
    relay.github.intercept(CREATE_CHECK, lambda _: relay.back_end.broken.add("store"), after_work=True)
    npu.start(pr)
    relay.back_end.broken.clear()
    relay.back_end.restart()
    npu.finish(pr)
    relay.clock.advance(minutes=3)

    assert states(pr) == ["success"]


def test_a_result_outlasts_an_outage_of_github(relay, npu, pr):
    npu.start(pr)
    outage = relay.github.fail("check-runs", 500, times=FOREVER)
    npu.finish(pr)
    relay.clock.advance(minutes=5)
    assert states(pr) == ["pending"]

    outage.stop()
    relay.clock.advance(minutes=10)
    assert states(pr) == ["success"]


def test_a_check_run_that_github_has_deleted_is_made_again(relay, npu, pr):
    npu.start(pr)
    del relay.upstream.repo.check_runs[pr.checks[NAME].id]
    npu.finish(pr)

    assert [call.answer.status for call in relay.github.calls(UPDATE_CHECK) if call.body["name"] == NAME] == [404]
    assert states(pr) == ["success"]


@pytest.mark.parametrize("added", ["before", "during", "after"])
def test_the_label_may_come_before_during_or_after_the_run(relay, added):
    npu = relay.backend("acme/npu", level="L3")
    pr = relay.open_pr()
    run = npu.run(pr)
    steps = [lambda: (run.finish("build"), run.start("test")), lambda: run.finish("test", "failure")]
    steps.insert(["before", "during", "after"].index(added), lambda: pr.add_label(LABEL))
    for step in steps[:2]:
        relay.clock.jump(seconds=1)
        step()
    assert states(pr) == ([] if added == "after" else ["pending"])

    steps[2]()
    assert {name: check.conclusion for name, check in pr.checks.items()} == {
        "crcr/acme/npu/CI/build": "success",
        NAME: "failure",
    }


def test_removing_the_label_frees_the_pr_and_adding_it_again_shows_the_truth(relay):
    npu = relay.backend("acme/npu", level="L3")
    pr = relay.open_pr(LABEL)
    npu.finish(pr, "build", "success")
    npu.finish(pr, "lint", "failure")
    npu.start(pr, "test")

    relay.clock.jump(seconds=1)
    pr.remove_label(LABEL)
    assert [check.conclusion for check in pr.checks.values()] == ["success", "neutral", "neutral"]
    assert pr.checks["crcr/acme/npu/CI/lint"].title == "Not blocking (failed)"

    relay.clock.jump(seconds=1)
    pr.add_label(LABEL)
    assert [check.conclusion for check in pr.checks.values()] == ["success", "failure", None]
    assert states(pr) == ["neutral", "pending"]


def test_a_label_from_the_second_of_opening_counts_whichever_event_comes_first(relay):
    npu = relay.backend("acme/npu", level="L3")
    with relay.upstream.holding_webhooks():
        pr = relay.open_pr()
        labelled = pr.add_label(LABEL)
    relay.upstream.deliver(labelled)
    relay.upstream.deliver(pr.opened)
    npu.finish(pr)

    assert states(pr) == ["success"]


def test_the_logs_carry_the_delivery_id_from_the_webhook_to_the_check(relay, npu, pr):
    npu.finish(pr)

    traced = {line["message"] for line in relay.logs.lines if line.get("delivery_id") == pr.opened.id}
    assert traced >= {"Stored webhook", "Fanned out", "Dispatched", "Stored report", "Wrote check"}


@pytest.mark.parametrize(("level", "shown"), [("L3", "neutral"), ("L4", "action_required")])
def test_action_required_is_shown_only_where_it_may_block(relay, level, shown):
    npu = relay.backend("acme/npu", level=level)
    pr = relay.open_pr("ciflow/crcr/npu")
    npu.finish(pr, conclusion="action_required")

    check = pr.checks["crcr/acme/npu/CI/test"]
    assert (check.conclusion, "needs action" in check.title.lower()) == (shown, True)
