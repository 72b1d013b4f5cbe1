"""How long answers, a fan-out and a check take, in times the 100 ms that each call to GitHub does."""

import statistics
import time

from benchmarks.rig import CALL, description, repos, results, running, wait_for

ROUNDS = 20
# The relay has follow-up work after each round, and GitHub's own events are seconds apart.
REST = 0.3


def webhook_answers(count):
    with running({"L2": repos(count)}) as rig:
        backends = [rig.sandbox.backend(name) for name in repos(count)]
        answers, fan_outs = [], []
        for number in range(ROUNDS + 2):
            rig.sandbox.upstream.open_pr(body=description(number))
            answered = time.perf_counter()
            wait_for(lambda: all(backend.repo.dispatches for backend in reversed(backends)))
            answers.append(rig.answer_seconds[-1])
            fan_outs.append(time.perf_counter() - answered + answers[-1])
            time.sleep(REST)
            rig.sandbox.api.exchanges.clear()
            for backend in backends:
                backend.repo.dispatches.clear()
    # The first two rounds warm the tokens and the connections.
    return answers[2:], fan_outs[2:]


def callbacks():
    with running({"L4": ["acme/npu"]}) as rig:
        npu = rig.sandbox.backend("acme/npu")
        answers, checks = [], []
        for number in range(ROUNDS + 1):
            pr = rig.sandbox.upstream.open_pr(body=description(number))
            wait_for(lambda: pr.gate and len(npu.received) > number)  # noqa: B023
            for conclusion in None, "failure":
                time.sleep(REST)
                run = npu.run(pr)
                run.send(run.report("test", conclusion, **(results(3) if conclusion else {})))
                answered = time.perf_counter()
                wait_for(lambda: shows(pr, conclusion))  # noqa: B023
                answers.append(rig.answer_seconds[-1])
                checks.append(time.perf_counter() - answered + answers[-1])
    return answers[2:], checks[2:]


def shows(pr, conclusion):
    check = pr.checks.get("crcr/acme/npu/CI/test")
    return check is not None and check.conclusion == conclusion


def show(name, seconds, target):
    median, worst = statistics.median(seconds) / CALL, max(seconds) / CALL
    print(f"| {name} | {target:.2g} | {median:.2f} | {worst:.2f} |", flush=True)
    return median <= target


def main():
    print("| Measure | Target | Median | Worst |\n|---|---|---|---|")
    answers, checks = callbacks()
    met = [
        show("Answer to a webhook, 1 repo", webhook_answers(1)[0], 1 / 3),
        show("Answer to a webhook, 1,000 repos", webhook_answers(1_000)[0], 1 / 3),
        show("Answer to a callback", answers, 1 / 3),
        show("Webhook to the last of 100 dispatches", webhook_answers(100)[1], 10),
        show("Callback to the check showing it", checks, 3),
    ]
    if not all(met):
        raise SystemExit("a target was missed")


if __name__ == "__main__":
    main()
