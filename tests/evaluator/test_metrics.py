import pytest
from hypothesis import given
from hypothesis import strategies as st

from crcr.evaluator.samples import LeftOut
from tests.evaluator.jobs import DAY, HOUR, NOW, card, daily, job


def test_a_run_has_one_queue_sample_that_of_its_first_job():
    metrics = card([job(5, queue=300, run="1", name="build"), job(4, queue=3900, run="1")]).metrics

    assert metrics.avg_queue_s == 300


def test_end_to_end_spans_the_queue_and_every_job():
    metrics = card([job(9, hours=2, queue=600, run="1", name="build"), job(7, hours=1.5, run="1")]).metrics

    assert (metrics.p50_end_to_end_s, metrics.max_execution_s) == (3 * HOUR + 40 * 60, 2 * HOUR)


def test_a_timeout_is_in_the_timeout_rate_and_not_in_the_longest_job():
    metrics = card([job(9, hours=1), job(9, "timed_out", hours=6)]).metrics

    assert (metrics.max_execution_s, metrics.timeout_rate) == (HOUR, 0.5)


def test_the_latest_attempt_counts_and_a_rerun_adds_no_sample():
    jobs = [job(20, "failure", run="1"), job(10, run="1", attempt=2, queue=36_000), job(20, "failure", run="2")]
    metrics = card(jobs).metrics

    assert (metrics.jobs, metrics.pass_rate, metrics.avg_queue_s, metrics.p50_end_to_end_s) == (2, 0.5, 60, 1860)


def test_an_attempt_that_is_still_running_replaces_nothing():
    assert card([job(20, "failure", run="1"), job(1, None, run="1", attempt=2)]).metrics.pass_rate == 0


def test_the_median_is_the_upper_of_two_and_starts_at_the_webhook_where_that_is_known():
    jobs = [job(9, hours=hours, queue=0) for hours in (1, 2, 4)] + [job(9, hours=1, received_at=NOW - 11 * HOUR)]

    assert card(jobs).metrics.p50_end_to_end_s == 3 * HOUR


@pytest.mark.parametrize(
    ("other", "has_sample"),
    [
        ({"conclusion": "skipped"}, True),
        ({"conclusion": "neutral"}, True),
        ({"conclusion": None}, False),
        ({"hours": 9}, False),
        ({"conclusion": "cancelled", "excuse": LeftOut.SUPERSEDED}, False),
    ],
)
def test_only_a_whole_run_has_an_end_to_end_time(other, has_sample):
    metrics = card([job(5, run="1"), job(4, run="1", name="other", **other)]).metrics

    assert (metrics.p50_end_to_end_s is not None, metrics.jobs) == (has_sample, 1)


def test_each_reason_for_leaving_out_is_counted_and_the_raw_rate_shown():
    jobs = [job(), job(2, "cancelled"), job(2, "skipped"), job(2, "neutral"), job(30, "failure"), job(29)]
    jobs.append(job(2, "cancelled", excuse=LeftOut.SUPERSEDED))
    scored = card(jobs, incidents=((NOW - 30 * HOUR, NOW - 28 * HOUR),))

    assert scored.left_out == {"skipped": 1, "neutral": 1, "superseded": 1, "incident": 2}
    assert (scored.metrics.jobs, scored.metrics.pass_rate, scored.metrics.raw_pass_rate) == (2, 0.5, 2 / 7)


def test_the_window_ends_with_the_time_of_evaluation_and_excludes_its_start():
    inside = [job(0, hours=0), job(14 * 24 - 0.001), job(14 * 24 + 0.2, started_at=None)]
    outside = [job(14 * 24), job(-0.001, hours=0), job(1, pr=0)]

    assert [card([each]).metrics.jobs for each in inside + outside] == [1, 1, 1, 0, 0, 0]


def test_xfail_is_a_failure_except_in_a_probe():
    jobs = [job(2, "failure", name="xfail-ops"), job(2, "cancelled", name="ci / xcancel")]
    jobs += [job(9, "timed_out", name="xtimeout", hours=6), job(2, name="xfail-broken"), job(2, name="maxfail")]
    ordinary, probe = card(jobs).metrics, card(jobs, policy="repos: {acme/npu: {probe: true}}").metrics

    assert (ordinary.pass_rate, ordinary.timeout_rate) == (0.4, 0.2)
    assert (probe.pass_rate, probe.timeout_rate, probe.max_execution_s) == (0.8, 0, HOUR / 2)


def test_the_jobs_in_the_way_are_named_worst_first():
    jobs = daily() + daily(passed=1, failure=2, name="ops") + daily(passed=0, failure=1, name="slow", hours=4)
    criteria = {each.name: each for each in card(jobs).criteria[:6]}

    assert [(each.job, each.count, each.of) for each in criteria["pass_rate"].obstacles] == [
        ("ops", 14, 21),
        ("slow", 7, 7),
    ]
    assert (criteria["execution_time"].obstacles[0].job, criteria["execution_time"].obstacles[0].seconds) == (
        "slow",
        4 * HOUR,
    )
    assert criteria["timeout_rate"].obstacles == ()


@pytest.mark.parametrize(
    ("jobs", "days", "wait"),
    [
        (daily(), 60, 0),
        (daily(), 12.5, 18),
        (daily() + daily([10], passed=0, failure=20), 60, 4),
        (daily() + daily([2], passed=0, success=1, hours=4), 60, 12),
        (daily(range(5)), 60, 4),
        (daily(passed=2), 60, None),
    ],
    ids=["now", "tenure", "old failures", "one long job", "a thin week", "too few"],
)
def test_the_forecast_is_the_first_day_on_which_it_would_qualify(jobs, days, wait):
    forecast = card(jobs, days=days).qualifies_on

    assert (forecast and (forecast - card([]).at.date()).days) == wait


@pytest.mark.slow
@given(st.lists(st.integers(0, 12), min_size=14, max_size=14), st.integers(0, 40))
def test_a_forecast_comes_true_if_the_repo_keeps_its_volume_and_passes(failures, tenure):
    jobs = [each for day, failed in enumerate(failures) for each in daily([day], passed=12 - failed, failure=failed)]
    wait = (card(jobs, days=tenure).qualifies_on - card([]).at.date()).days
    jobs += daily(range(-wait, 0), passed=12)

    verdicts = [card(jobs, days=tenure, now=NOW + ahead * DAY).verdict for ahead in range(wait + 1)]
    assert verdicts == ["hold"] * wait + ["promote"]


def test_an_l3_repo_is_told_how_many_more_failures_would_breach():
    week = daily(range(7), passed=10) + daily([3], passed=20, failure=2)

    assert card(week, "L3").failures_to_breach == 8
    assert card(week + daily([1], passed=0, failure=8), "L3").criteria[0].value == 0.9


def test_the_evidence_for_l4_counts_blocked_prs_and_their_time_in_red():
    jobs = [job(30, "failure", pr=1, run="1", tests=10), job(28, pr=1, run="1", attempt=2, tests=10)]
    jobs += [job(30, "failure", pr=2, name="a"), job(29, "failure", pr=2, name="b"), job(27, pr=2, name="a")]
    jobs += [job(24, pr=2, name="b"), job(5, "failure", pr=3), job(5, pr=4, tests=5)]
    facts = card(jobs, "L4").blocking

    assert (facts.tests_run, facts.prs, facts.prs_blocked, facts.prs_still_red) == (15, 4, 3, 1)
    assert (facts.blocked_s, facts.p50_red_to_green_s) == (8 * HOUR, 6 * HOUR)


def test_a_skipped_job_without_a_start_does_not_hide_the_runs_first():
    skipped = job(6, "skipped", hours=0, run="1", name="optional", started_at=None, queue=None)
    metrics = card([skipped, job(5, run="1", queue=3_000)]).metrics

    assert (metrics.avg_queue_s, metrics.p50_end_to_end_s) == (3_000, 4_800)
