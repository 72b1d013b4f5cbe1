import pytest

from tests.harness.pages import Reader
from tests.harness.story import state

CHECK = "crcr/acme/npu/CI/test"
RESULTS = {"+": "success", "-": "failure", "t": "timed_out", "c": "cancelled"}


def failing(*names):
    return {"failed_tests_detail": [{"name": name, "classname": "Ops"} for name in names]}


def elsewhere(relay, npu, *, base="", pulls="", ref="refs/heads/main", **fields):
    """Each sign is one result, oldest first."""
    for signs, cause in (base, lambda: relay.upstream.push(ref)), (pulls, relay.open_pr):
        for sign in signs:
            npu.finish(cause(), conclusion=RESULTS[sign], **(fields if sign == "-" else {}))
            relay.clock.jump(minutes=1)


def blame(relay, npu, pr):
    return next(job["blame"] for job in relay.jobs(npu) if job["pr_number"] == pr.number)


@pytest.mark.parametrize(
    ("base", "pulls", "expected"),
    [
        ("+-", "+++", "already_failing"),
        ("t", "", "already_failing"),
        ("+", "-+-+-", "already_failing"),
        ("", "--+-+++", "unknown"),
        ("+", "++", "new_here"),
        ("", "-+++++", "new_here"),
        ("+c", "+c+", "new_here"),
        ("-+", "++", "unknown"),
        ("+", "+", "unknown"),
        ("", "", "unknown"),
    ],
)
def test_a_failure_is_compared_with_the_base_and_other_pull_requests(embedded, base, pulls, expected):
    npu = embedded.backend("acme/npu")
    elsewhere(embedded, npu, base=base, pulls=pulls)
    pr = embedded.open_pr()
    npu.finish(pr, conclusion="failure")

    assert blame(embedded, npu, pr) == expected


def test_the_check_and_the_page_show_the_evidence_and_the_tests_that_fail_only_here(relay, npu):
    elsewhere(relay, npu, base="-", pulls="+", **failing("test_old"))
    pr = relay.open_pr()
    npu.complete(pr)
    npu.run(pr).rerun().complete(conclusion="failure", **failing("test_old", "test_new"))

    check, page = pr.checks[CHECK], Reader(relay).get(f"/pr/{pr.number}")
    assert (state(check), state(pr.gate), check.title[-17:]) == ("failure", "failure", "; already failing")
    assert "latest run on `main` failed too" in check.summary
    assert "1 test fails only here: `Ops::test_new`." in check.summary
    for job in relay.jobs(npu)[1:]:
        assert f"]({job['url']})" in check.summary
    assert (
        "Already failing. The job's latest run on main failed too. 1 test fails only here: Ops::test_new" in page.text
    )
    assert "✓ This commit passed ✕ main failed ✓ #1 passed" in page.text


def test_passing_and_failing_on_one_head_is_flaky_in_either_order(relay, npu):
    elsewhere(relay, npu, pulls="+++")
    first, second = relay.open_pr(), relay.open_pr()
    npu.complete(first)
    npu.run(first).rerun().complete(conclusion="failure")
    npu.complete(second, "failure")
    npu.run(second).rerun().complete()

    assert first.checks[CHECK].title.endswith("; flaky")
    assert (state(second.checks[CHECK]), state(second.gate)) == ("success", "success")
    for pr in first, second:
        assert "Flaky. The job has both passed and failed" in Reader(relay).get(f"/pr/{pr.number}").text


def test_only_the_24_hours_before_it_the_same_job_and_its_own_base_count(relay, npu):
    elsewhere(relay, npu, base="-")
    relay.clock.jump(hours=24)
    elsewhere(relay, npu, base="-", ref="refs/heads/release/2")
    npu.finish(relay.upstream.push("refs/heads/main"), "another job", "failure")
    pr, backport = relay.open_pr(), relay.open_pr(base_ref="release/2")
    for each in pr, backport:
        npu.finish(each, conclusion="failure")
    relay.clock.jump(minutes=1)
    elsewhere(relay, npu, base="-")

    assert (blame(relay, npu, pr), blame(relay, npu, backport)) == ("unknown", "already_failing")


def test_a_pull_request_counts_once_and_never_for_itself(relay, npu):
    other, pr = relay.open_pr(), relay.open_pr()
    for _ in range(3):
        for each in other, pr:
            relay.clock.jump(minutes=1)
            each.push()
            npu.finish(each, conclusion="failure")

    assert blame(relay, npu, pr) == "unknown"


def test_a_late_re_run_of_an_old_commit_is_not_the_bases_latest(relay, npu):
    old = npu.run(relay.upstream.push("refs/heads/main"))
    relay.clock.jump(minutes=1)
    elsewhere(relay, npu, base="-")
    old.finish()
    pr = relay.open_pr()
    npu.finish(pr, conclusion="failure")

    assert blame(relay, npu, pr) == "already_failing"


def test_a_nightly_stands_in_for_the_default_branch_alone(relay, npu):
    npu.own_run().finish(conclusion="failure")
    pr, backport = relay.open_pr(), relay.open_pr(base_ref="release/2")
    for each in backport, pr:
        npu.finish(each, conclusion="failure")

    assert "latest nightly run of `main` failed too" in pr.checks[CHECK].summary
    assert blame(relay, npu, backport) == "unknown"


def test_it_says_so_when_another_failure_did_not_name_its_tests(relay, npu):
    elsewhere(relay, npu, base="-")
    pr = relay.open_pr()
    npu.finish(pr, conclusion="failure", **failing("test_new"))

    assert "only here, as far as the other runs named theirs" in pr.checks[CHECK].summary


def test_a_private_repos_tests_are_not_named(relay, npu):
    npu.repo.private = True
    elsewhere(relay, npu, pulls="+++")
    pr = relay.open_pr()
    npu.finish(pr, conclusion="failure", **failing("test_secret"))

    shown = [pr.checks[CHECK].summary, Reader(relay).get(f"/pr/{pr.number}").text]
    assert all("New here" in text and "test_secret" not in text for text in shown)
    assert b"test_secret" not in relay.get(f"/api/v1/pulls/{pr.number}/explanation").body
    assert "test_secret" in Reader(relay).sign_in().get(f"/pr/{pr.number}").text


@pytest.mark.slow
def test_the_reads_do_not_grow_with_the_days_results(embedded):
    npu = embedded.backend("acme/npu")

    def items_read_for_a_failure():
        pr = embedded.open_pr()
        before = embedded.back_end.items_read
        npu.finish(pr, conclusion="failure")
        return embedded.back_end.items_read - before

    elsewhere(embedded, npu, base="+" * 16, pulls="+" * 61)
    few = items_read_for_a_failure()
    elsewhere(embedded, npu, base="+" * 10, pulls="+" * 30)

    assert items_read_for_a_failure() == few < 120


def test_a_timeout_that_was_a_cancellation_after_all_is_no_evidence(relay):
    npu = relay.backend("acme/npu")
    run = npu.run(relay.upstream.push("refs/heads/main"))
    run.start()
    del npu.repo.runs[run.id]
    relay.clock.advance(hours=7)
    run.send(run.report(conclusion="cancelled"))
    pr = relay.open_pr()
    npu.finish(pr, conclusion="failure")

    assert blame(relay, npu, pr) == "unknown"
