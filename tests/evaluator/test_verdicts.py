from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from crcr.config.policy_reader import read_policy
from crcr.core.level import Level
from crcr.evaluator.background import LevelHistory
from crcr.evaluator.deadlines import working_days_later
from tests.evaluator.jobs import DAY, HOUR, NOW, card, daily, job

SECOND = 1 / HOUR


def ruling(*arguments, **options):
    scored = card(*arguments, **options)
    return scored.verdict + (f" {scored.target_level}" if scored.target_level else "")


@pytest.mark.parametrize(
    ("jobs", "at_l2", "at_l3"),
    [
        (daily(passed=9, failure=1), "hold", "demote L2"),
        (daily(passed=91, failure=10), "promote L3", "hold"),
        (daily(passed=99, timed_out=1), "hold", "demote L2"),
        (daily(passed=100, timed_out=1), "promote L3", "hold"),
        (daily(queue=1800), "hold", "hold"),
        (daily(queue=1799), "promote L3", "hold"),
        ([*daily(), job(9, hours=3)], "hold", "hold"),
        ([*daily(), job(9, hours=3 - SECOND)], "promote L3", "hold"),
        (daily(hours=2.75, queue=899), "promote L3", "hold"),
        (daily(hours=2.75, queue=900), "hold", "hold"),
        (daily(hours=2.75, queue=901), "hold", "demote L2"),
        (daily(queue=None), "hold", "hold"),
        (daily() + daily([10], passed=0, failure=30), "hold", "hold"),
        (daily() + daily([3], passed=0, failure=30), "hold", "hold"),
        (daily() + daily([3, 4], passed=0, failure=7), "hold", "demote L2"),
        (daily([3], passed=0, failure=30), "insufficient_data", "hold"),
        ([job()], "insufficient_data", "insufficient_data"),
        (daily([1, 8], passed=20), "promote L3", "hold"),
        (daily([1], passed=20) + daily([8], passed=19), "insufficient_data", "hold"),
        (daily([1], passed=0, failure=10) + daily([2], passed=0, failure=9), "insufficient_data", "insufficient_data"),
    ],
    ids=[
        "exactly 90% day after day",
        "just over 90%",
        "exactly 1% time out",
        "just under 1%",
        "a queue of 30m",
        "just under 30m",
        "a job of 3h",
        "just under 3h",
        "end to end just under 3h",
        "end to end exactly 3h",
        "end to end just over 3h",
        "a metric without samples",
        "failures only 10 days ago",
        "one bad day",
        "two bad days",
        "nothing but one bad day",
        "one good job",
        "20 jobs a week",
        "19 in the older week",
        "19 failures",
    ],
)
def test_both_sides_of_each_threshold(jobs, at_l2, at_l3):
    assert [ruling(jobs, level) for level in ("L2", "L3", "L4")] == [at_l2, at_l3, "hold"]


def test_the_days_that_are_left_out_in_turn_are_utc_days():
    def failing_at(*hours_ago):
        return daily() + [job(ago, "failure") for ago in hours_ago for _ in range(10)]

    assert ruling(failing_at(36, 12 + SECOND), "L3") == "hold"
    assert ruling(failing_at(12, 12 + SECOND), "L3") == "demote L2"


def test_tenure_is_30_days_at_l2_or_above_without_a_break():
    def tenure(*steps):
        career = LevelHistory(tuple((NOW - ago * DAY, level and Level(level)) for ago, level in steps))
        return (NOW - career.background("acme/npu", Level(steps[-1][1]), NOW).tenure_since) / DAY

    assert tenure((50, "L1"), (34, "L2"), (20, "L3")) == 34
    assert tenure((50, "L2"), (40, "L1"), (9, "L2")) == tenure((50, "L2"), (40, None), (9, "L2")) == 9
    assert [ruling(daily(), days=days) for days in (30 - 1 / DAY, 30)] == ["hold", "promote L3"]


def test_l2_takes_20_results_of_any_kind_and_under_5_percent_invalid_callbacks():
    def results(count):
        return daily([1], passed=0, failure=count, pr=0, started_at=None)

    assert [ruling(results(count), "L1") for count in (19, 20)] == ["insufficient_data", "promote L2"]
    assert [ruling(results(count), "L1", invalid_callbacks={NOW: 2}) for count in (38, 39)] == ["hold", "promote L2"]


@pytest.mark.parametrize("level", ["L2", "L3"])
def test_silence_for_over_4_weeks_at_that_level_demotes_paused_time_aside(level):
    def silent(seconds, **background):
        return ruling([], level, last_result_at=NOW - seconds, **background)

    assert (silent(28 * DAY), silent(28 * DAY + 1)) == ("insufficient_data", "demote L1")
    assert silent(40 * DAY, level_since=NOW - 27 * DAY) == "insufficient_data"
    overlapping = (NOW - 20 * DAY, NOW - 15 * DAY), (NOW - 17 * DAY, NOW - 10 * DAY)
    assert [silent(days * DAY, paused=overlapping) for days in (38, 39)] == ["insufficient_data", "demote L1"]
    assert ruling([job(pr=0)], level, last_result_at=NOW - 40 * DAY) == "insufficient_data"


def test_many_invalid_callbacks_demote_and_that_wins_over_promotion():
    def with_invalid(count, jobs=None):
        return ruling(jobs or daily(), invalid_callbacks={NOW: count, NOW - 8 * DAY: 500})

    assert (with_invalid(140), with_invalid(141)) == ("promote L3", "demote L1")
    assert (with_invalid(99, [job()]), with_invalid(100, [job()])) == ("insufficient_data", "demote L1")


def test_the_policy_can_relax_the_queue_allow_overruns_and_lengthen_the_windows():
    assert ruling(daily(queue=3000), policy="repos: {acme/npu: {queue_time: 1h}}") == "promote L3"
    overruns = "criteria: {overrun_rate: 1%}"
    assert [ruling([*daily([1, 8], passed=n), job(9, hours=4)], policy=overruns) for n in (99, 100)] == [
        "hold",
        "promote L3",
    ]
    bad_week = daily(range(28)) + daily([1, 2], passed=0, failure=10)
    assert [ruling(bad_week, "L3", f"criteria: {{demotion_weeks: {n}}}") for n in (1, 4)] == ["demote L2", "hold"]


def test_a_probe_is_always_held_and_an_l4_repo_shows_what_would_demote_it():
    assert ruling([], "L3", "repos: {acme/npu: {probe: true}}") == "hold"
    assert "At L3 it would be demoted: pass rate 50%" in card(daily(failure=10), "L4").reason


def test_a_value_is_never_rounded_onto_its_target():
    reason = card(daily(passed=1_799, failure=200, hours=2.75, queue=901), "L3").reason

    assert "pass rate 89.99% " in reason or "pass rate 89.995% " in reason
    assert "end-to-end time just over 3h" in reason


@pytest.mark.parametrize(
    ("since_the_notice", "recovered"),
    [
        (daily([0], passed=20), True),
        (daily([0], passed=19), False),
        (daily([0], passed=18, failure=2), False),
        ([], False),
    ],
)
def test_20_good_jobs_since_a_notice_are_recovery_and_silence_is_not(since_the_notice, recovered):
    scored = card(daily([2, 3], failure=10) + since_the_notice, "L3", notice_at=NOW - DAY)

    assert ("metrics" in scored.recovered_from) == recovered


def test_failures_that_age_out_while_a_repo_is_silent_are_no_recovery():
    before = daily([7, 8], failure=10) + daily([6], passed=30)

    assert "metrics" not in card(before, "L3", notice_at=NOW - 5 * DAY).recovered_from
    assert "metrics" in card([*before, job()], "L3", notice_at=NOW - 5 * DAY).recovered_from


@pytest.mark.parametrize(
    ("notice", "policy", "deadline"),
    [
        ("2026-06-01 15:00", "", "2026-06-03 15:00"),
        ("2026-06-04 15:00", "", "2026-06-08 15:00"),
        ("2026-06-05 23:30", "", "2026-06-09 23:30"),
        ("2026-06-06 10:00", "", "2026-06-10 00:00"),
        ("2026-07-02 09:00", "holidays: [2026-07-03]", "2026-07-07 09:00"),
        ("2026-03-06 09:00", "", "2026-03-10 09:00"),
        ("2026-10-30 09:00", "", "2026-11-03 09:00"),
        ("2026-06-04 15:00", "weekend: [Friday, Saturday], working_days: 1", "2026-06-07 15:00"),
    ],
    ids=["midweek", "weekend", "late Friday", "Saturday", "holiday", "summer time", "winter time", "another weekend"],
)
def test_a_deadline_is_in_working_days_on_the_local_clock(notice, policy, deadline):
    def local(text):
        return datetime.fromisoformat(text).replace(tzinfo=ZoneInfo("America/Los_Angeles")).timestamp()

    notices = read_policy(f"notices: {{timezone: America/Los_Angeles, {policy}}}".encode()).notices

    assert working_days_later(local(notice), notices) == local(deadline)


def test_the_quick_jobs_of_a_slow_run_are_no_recovery():
    def recovered(*since):
        return "metrics" in card(daily([2, 3], hours=5) + list(since), "L3", notice_at=NOW - DAY).recovered_from

    quick = [job(4, run="9", name=f"job {number}") for number in range(20)]
    assert recovered(*quick)
    assert not recovered(*quick, job(4, None, run="9", name="slow"))
    assert not recovered(*quick, job(4, None), job(5, None))
