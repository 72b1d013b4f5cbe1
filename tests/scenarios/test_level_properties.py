"""Random stories, in which the workers run only now and then, against the model in level_model.py."""

import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from tests.harness.story import FOREVER, running_relay, state
from tests.scenarios.level_model import RANKS, Model, Run

REPOS = ["npu/backend", "gpu/backend"]

repos = st.sampled_from(REPOS)
pulls = st.integers(0, 1)
ci_steps = st.lists(
    st.tuples(st.sampled_from(["build", "test"]), st.sampled_from(["failure", "pending", "success"]))
    | st.tuples(st.just("the run"), st.sampled_from(["success", "success", "failure"])),
    min_size=1,
    max_size=5,
)
# How many messages the workers get through before the next step.
paces = st.sampled_from([0, 1, 3, 100, 100])


class Levels(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.cleanup = ExitStack()
        folder = Path(self.cleanup.enter_context(tempfile.TemporaryDirectory()))
        self.relay = relay = self.cleanup.enter_context(running_relay("embedded", folder))
        self.cleanup.enter_context(relay.workers_held())
        self.model = Model()
        self.backends = {repo: relay.sandbox.backend(repo) for repo in REPOS}
        self.attempts = {}  # the latest of each run, by its id
        self.faults = []
        self.wrongly_green = []
        relay.github.intercept("(POST|PATCH) .*/check-runs", self.watch_gate, times=FOREVER)

    @initialize(levels=st.tuples(st.just("L4"), st.sampled_from(["L2", "L3", "L4"])), steps=ci_steps)
    def begin(self, levels, steps):
        self.relay.publish_policy(timeout="30d")
        for repo, level in zip(REPOS, levels, strict=True):
            self.set_level(repo, level, pace=100)
        self.prs = [self.relay.open_pr() for _ in range(2)]
        # So that no later look of the set-up's is left to cover for a missed one.
        self.settle_and_compare()
        self.ci_runs(0, REPOS[0], steps, pace=100, then_compare=True)

    def teardown(self):
        with self.cleanup:
            if hasattr(self, "prs"):
                self.settle_and_compare()

    def pause(self, pace):
        for _ in range(pace):
            if not self.relay.back_end.work():
                break
        self.relay.clock.jump(seconds=1)

    def watch_gate(self, call):
        if call.body["name"] == "crcr/gate" and call.body.get("conclusion") in ("success", "neutral", "skipped"):
            head = (
                call.body.get("head_sha") or self.relay.upstream.repo.check_runs[int(call.path.split("/")[-1])].head_sha
            )
            if self.model.has_reported_failure(head, self.relay.clock.now):
                self.wrongly_green.append(head)

    @invariant()
    def no_green_gate_was_written_over_a_stored_failure(self):
        assert self.wrongly_green == []

    @rule(pr=pulls, pace=paces)
    def push(self, pr, pace):
        self.prs[pr].push()
        self.pause(pace)

    @rule(pr=pulls, repo=repos, pace=paces)
    def toggle_label(self, pr, repo, pace):
        pr, label = self.prs[pr], f"ciflow/crcr/{repo.partition('/')[0]}"
        (pr.remove_label if label in pr.state.labels else pr.add_label)(label)
        self.pause(pace)

    @rule(pr=pulls, repo=repos, steps=ci_steps, pace=paces, then_compare=st.booleans())
    def ci_runs(self, pr, repo, steps, pace, then_compare):
        for job, outcome in steps:
            (self.end_run if job == "the run" else partial(self.send_report, job=job))(pr, repo, outcome=outcome)
            self.pause(pace)
        if then_compare:
            self.settle_and_compare()

    def end_run(self, pr, repo, outcome):
        """It can fail on GitHub with every reported job green, as when a job dies before its first report."""
        if not (sent := self.send_report(pr, repo, "test", "success")):
            return
        attempt, run = sent
        for job in [job for job, last in run.jobs.items() if last != "success"]:
            self.send_report(pr, repo, job, "success")
        run.conclusion = "failure" if "failure" in run.jobs.values() else outcome
        attempt.end(run.conclusion)

    def send_report(self, pr, repo, job, outcome):
        """On the repo's latest dispatch, which may be of an old head. A run that has ended is re-run for it."""
        backend = self.backends[repo]
        orders = [order for order, sent in enumerate(backend.received) if sent["pr_number"] == self.prs[pr].number]
        if not orders or repo not in self.model.formal:
            return None
        first = backend.run(self.prs[pr])
        attempt = self.attempts.setdefault(first.id, first)
        runs = self.model.runs.setdefault((repo, first.client_payload["head_sha"]), {})
        run = runs.setdefault(first.id, Run(orders[-1]))
        if run.conclusion:
            attempt = self.attempts[first.id] = attempt.rerun()
            run.attempts.append({})
            run.conclusion = None
        if run.attempts[-1].get(job, "pending") == "pending":
            reply = attempt.start(job) if outcome == "pending" else attempt.finish(job, outcome)
            assert reply.json["status"] != "ignored"
            run.attempts[-1][job] = outcome
        return attempt, run

    @rule(pr=pulls, repo=repos)
    def fail_while_a_check_is_being_written(self, pr, repo):
        def meanwhile(_):
            self.send_report(pr, repo, "build", "failure")

        self.faults.append(self.relay.github.intercept("PATCH .*/check-runs", meanwhile))

    @rule(repo=repos, level=st.sampled_from([None, "L2", "L3", "L4", "L4"]), pace=paces)
    def set_level(self, repo, level, pace):
        if level:
            self.relay.backend(repo, level, device=repo.partition("/")[0])
            self.model.formal[repo] = level
        elif self.model.formal.pop(repo, None):
            self.relay.unlist(self.backends[repo])
        self.pause(pace)

    @rule(repo=st.none() | repos, to=st.sampled_from(RANKS[:-1]), seconds=st.sampled_from([3, 90, 90_000]), pace=paces)
    def downgrade(self, repo, to, seconds, pace):
        if repo is None or RANKS.index(to) < RANKS.index(self.model.formal.get(repo, "paused")):
            self.model.overrides[repo] = to, self.relay.clock.now + seconds
            self.relay.downgrade(self.backends.get(repo), to, seconds=seconds)
        self.pause(pace)

    @rule(repo=st.none() | repos, pace=paces)
    def restore(self, repo, pace):
        if repo in (None, *self.model.formal):
            self.model.overrides.pop(repo, None)
            self.relay.restore(self.backends.get(repo))
        self.pause(pace)

    @rule(pr=pulls, repo=repos, pace=paces)
    def waive(self, pr, repo, pace):
        if self.model.formal.get(repo) in ("L3", "L4"):
            self.model.waived.add((repo, self.relay.waive(self.prs[pr], self.backends[repo]).json["head_sha"]))
        self.pause(pace)

    @rule(
        call=st.sampled_from(["POST .*/check-runs", "PATCH .*/check-runs", "dispatches", "actions/runs", "pulls"]),
        after_work=st.booleans(),
        times=st.integers(1, 3),
    )
    def github_fails(self, call, after_work, times):
        self.faults.append(self.relay.github.fail(call, 504, after_work=after_work, times=times))

    @rule(seconds=st.sampled_from([0, 5, 40]))
    def indexes_lag(self, seconds):
        self.relay.back_end.index_lag = seconds

    @rule(seconds=st.sampled_from([2, 20, 100]), pace=paces)
    def time_passes(self, seconds, pace):
        self.relay.clock.jump(seconds=seconds)
        self.relay.sweep()
        self.pause(pace)

    @rule()
    def settle_and_compare(self):
        relay = self.relay
        for fault in self.faults:
            fault.stop()
        # Past the short downgrades, the indexes' lag and the longest gap between two questions about a run.
        for seconds in 0, 10, 60, 60, 600, 1_800, 10, 10, 10:
            relay.clock.jump(seconds=seconds)
            relay.sweep()
            relay.work_off()
        assert self.wrongly_green == []
        for pr in self.prs:
            assert state(pr.gate) == self.model.gate(pr.head_sha, relay.clock.now), pr.gate.summary
            for repo in REPOS:
                for job, allowed in self.model.job_checks(repo, pr.head_sha, pr.state.labels, relay.clock.now).items():
                    assert state(pr.checks.get(f"crcr/{repo}/CI/{job}")) in allowed, (repo, job)
            for repo in self.model.required(pr.head_sha, relay.clock.now):
                assert pr.head_sha in [sent["head_sha"] for sent in self.backends[repo].received]
            hidden = [run for run in pr.check_runs if run is not pr.checks[run.name]]
            assert [run for run in hidden if run.name == "crcr/gate" and run.conclusion is None] == []


TestLevels = pytest.mark.slow(Levels.TestCase)
TestLevels.settings = settings(max_examples=settings().max_examples // 4, stateful_step_count=20)
