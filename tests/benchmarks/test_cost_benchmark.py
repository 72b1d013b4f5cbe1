"""Counts of requests and passes, which depend on no machine."""

import pytest

from benchmarks import requests_made, scaling


def test_a_jobs_cost_holds_no_resync_of_the_open_pull_requests():
    few, many = (requests_made.job("L3", open_pulls) for open_pulls in (2, 8))

    assert (few["table_requests"], few["messages"]) == (many["table_requests"], many["messages"])


@pytest.mark.parametrize(("level", "most"), [("L2", 22), ("L4", 38)])
def test_a_job_takes_few_requests(level, most):
    assert 10 < requests_made.job(level)["table_requests"] <= most


def test_a_dispatch_takes_seven_requests():
    assert round(requests_made.event_and_dispatch()[1]["table_requests"], 6) == 7


@pytest.mark.slow
def test_the_reads_for_each_job_do_not_grow_with_its_run():
    small, large = (requests_made.job("L4", jobs=size)["read_units"] for size in (10, 200))

    assert large <= 1.2 * small


def test_each_check_of_a_backlog_wakes_about_once_for_its_turn():
    passes, minutes = scaling.backlog(100, per_minute=10)

    assert (100 < passes < 250, minutes < 14) == (True, True)
