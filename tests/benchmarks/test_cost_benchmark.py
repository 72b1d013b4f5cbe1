from benchmarks import requests_made


def test_a_jobs_cost_holds_no_resync_of_the_open_pull_requests():
    few, many = (requests_made.job("L3", open_pulls) for open_pulls in (2, 8))

    assert (few["table_requests"], few["messages"]) == (many["table_requests"], many["messages"])
