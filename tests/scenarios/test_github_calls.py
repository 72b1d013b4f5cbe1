"""What the relay spends of GitHub's quota. Every call counts, the sweeper's and the token renewals too."""


def test_a_warm_dispatch_costs_at_most_1_1_calls(relay):
    backends = relay.backends([f"org{n}/backend" for n in range(4)])
    relay.open_pr()
    warm = len(relay.github.exchanges)

    for _ in range(20):
        relay.clock.jump(minutes=3)
        relay.open_pr()
    relay.sweep()

    dispatches = sum(len(backend.received) - 1 for backend in backends)
    assert dispatches == 80
    assert (len(relay.github.exchanges) - warm) / dispatches <= 1.1


def test_a_warm_check_costs_at_most_2_2_calls(relay):
    npu = relay.backend("acme/npu", level="L3")
    pr = relay.open_pr("ciflow/crcr/npu")
    npu.finish(pr, "warm-up")
    warm = len(relay.github.exchanges)

    jobs = [f"job {n}" for n in range(30)]
    for job in jobs:
        npu.start(pr, job)
    relay.clock.advance(minutes=45)
    for job in jobs:
        npu.finish(pr, job)

    assert [check.conclusion for check in pr.check_runs] == ["success"] * 31
    assert (len(relay.github.exchanges) - warm) / len(jobs) <= 2.2
