"""What happens in a run: a random story for each seed, and a fixed one to crash at every call."""

from dataclasses import replace
from functools import partial

from tests.simulation.agenda import HOUR, MINUTE
from tests.simulation.downstream import JobPlan, RunPlan
from tests.simulation.facts import PASSING, Listed

NPU = Listed("npu/backend", "L4", {"build": ["compile"], "test": ["unit", "models"]})
GPU = Listed("gpu/backend", "L4", {"CI": ["test"]})
XPU = Listed("xpu/backend", "L3", {"CI": ["test"]})
SHOWN = Listed("shown/backend", "L2", {"CI": ["test"]})
HIDDEN = Listed("hidden/backend", "L1", {"CI": ["test"]})
NIGHTLY = Listed("nightly/backend", "L2", {}, wants_pull_requests=False)


class RandomStory:
    def __init__(self, chance):
        self._chance = chance
        others = chance.sample([XPU, XPU, SHOWN, HIDDEN, NIGHTLY], chance.choice([0, 1, 1, 2]))
        self.repos = [*chance.choice([[NPU], [NPU], [GPU], [GPU], [GPU], [NPU, GPU]]), *dict.fromkeys(others)]
        self.has_hud = chance.random() < 0.3
        self._begins_with_a_draft = chance.random() < 0.15
        self.repos[0] = replace(self.repos[0], takes_drafts=not self._begins_with_a_draft)
        # A new allowlist makes the relay look everything over for ten minutes, which would cover up lost work.
        self.begins_after = chance.choice([0, 11 * MINUTE, 11 * MINUTE, 11 * MINUTE])
        self._mishaps = chance.choice([0, 0.1, 0.3])
        with_checks = [repo.name for repo in self.repos if repo.level in ("L3", "L4")]
        moved = chance.choice(with_checks)
        self.to_be_promoted, self._to_be_demoted = chance.choice([(moved, None), (None, moved), *[(None, None)] * 8])
        self._never_downgraded = [
            None,
            *(name for name in with_checks if name not in (self.to_be_promoted, self._to_be_demoted)),
        ]

    def plan(self, repo, workflow, attempt):
        chance, jobs = self._chance, repo.workflows[workflow]
        if chance.random() < (self._mishaps / 3 if repo.level in ("L3", "L4") else 0.5):
            return None
        return RunPlan(
            {job: self._job_plan() for job in jobs},
            dies_before=chance.choice([*jobs, "the end"]) if self._by_mishap(0.5) else None,
            lingers=chance.choice([0, 0, 1, 5]),
            tries=chance.choice([1, 4]),
        )

    def _job_plan(self):
        chance = self._chance
        unusual = ["failure", "failure", "failure", "cancelled", "timed_out", "skipped", "neutral", None]
        starts, ends = (chance.choice([(), (), (6,), (0, 3)]) if self._by_mishap(1) else (0,) for _ in range(2))
        conclusion = chance.choice(unusual) if self._by_mishap(1.5) else "success"
        return JobPlan(conclusion, self._pause(), self._pause(), starts, ends)

    def _by_mishap(self, weight):
        return self._chance.random() < self._mishaps * weight

    def _pause(self):
        return self._chance.uniform(0, self._chance.choice([0.3, 3, 3, 20]))

    def _delays(self):
        return self._chance.choice([(0,), (0,), (0,), (0, self._pause()), (self._pause(),), (3 * self._pause(),)])

    def tell(self, stage):
        chance = self._chance
        steps = {
            self._open: 1,
            self._push: 3,
            self._label: 3 if XPU in self.repos else 0.5,
            self._close_or_reopen: 2,
            self._tag: 1.5,
            self._push_to_main: 0.5,
            self._rerun: 3,
            self._downgrade: 3,
            self._uninstall: 0.3,
            self._intrude: 3,
        }
        length = chance.randint(8, 14) if chance.random() < 0.15 else chance.randint(2, 6)
        chosen = chance.choices(list(steps), list(steps.values()), k=length)
        if self.to_be_promoted or self._to_be_demoted:
            chosen.insert(chance.randint(0, len(chosen)), self._edit_allowlist)
        if self._begins_with_a_draft:
            chosen.insert(chance.randint(0, len(chosen)), self._make_ready)
        self._open(stage, draft=self._begins_with_a_draft)
        for step in chosen:
            yield self._pause() * chance.choice([1, 1, 5])
            step(stage)
        yield chance.choice([10, MINUTE, 3 * MINUTE, 3 * MINUTE, 40 * MINUTE])

    def _open(self, stage, *, draft=False):
        stage.people.open_pr(self._chance.choice([[], [XPU.label]]), self._delays(), draft=draft)

    def _make_ready(self, stage):
        stage.people.do("#1 is made ready", partial(stage.facts.pulls[0].set_draft, False), self._delays())

    def _on_a_pull(self, stage):
        pull = self._chance.choice(stage.facts.pulls)
        return pull, lambda what, action: stage.people.do(f"#{pull.number} {what}", action, self._delays())

    def _push(self, stage):
        pull, do = self._on_a_pull(stage)
        first_head = pull.opened.payload["pull_request"]["head"]["sha"]
        if pull.state.state == "open":
            goes_back = pull.head_sha != first_head and self._chance.random() < 0.4
            do("push", partial(pull.push, first_head if goes_back else None))

    def _label(self, stage):
        pull, do = self._on_a_pull(stage)
        if XPU.label in pull.state.labels:
            do("unlabel", partial(pull.remove_label, XPU.label))
        else:
            do("label", partial(pull.add_label, XPU.label))

    def _close_or_reopen(self, stage):
        pull, do = self._on_a_pull(stage)
        if pull.state.state == "open":
            do("close", pull.close)
            if self._chance.random() < 0.5:
                return
        do("reopen", pull.reopen)

    def _tag(self, stage):
        pull, do = self._on_a_pull(stage)
        do("tag for trunk", partial(stage.people.tag_for_trunk, pull))

    def _push_to_main(self, stage):
        stage.people.do("push to main", partial(stage.people.upstream.push, "refs/heads/main"), self._delays())

    def _rerun(self, stage):
        pull, do = self._on_a_pull(stage)
        upstream = stage.people.upstream
        completed = [check for check in pull.checks.values() if check.conclusion]
        failed = [check for check in completed if check.conclusion not in PASSING]
        ended = [run for run in stage.facts.runs if run.attempts[-1].conclusion]
        way = self._chance.choice(["check", "check", "all", "Actions tab"])
        if way == "check" and completed:
            check = self._chance.choice(failed or completed)
            do(f"re-run {check.name}", partial(upstream.press, check))
        elif way == "all":
            do("re-run all", partial(upstream.rerun_all, pull.head_sha))
        elif ended:
            stage.downstream.rerun(self._chance.choice(ended), whole=self._chance.random() < 0.5)

    def _downgrade(self, stage):
        chance = self._chance
        if self._never_downgraded:
            repo = self._never_downgraded.pop(chance.randrange(len(self._never_downgraded)))
            level = chance.choice(["paused", "L1", "L2", "L2" if repo == XPU.name else "L3"])
            seconds, restore_after = chance.choice([(30, None), (1_000, None), (24 * HOUR, None), *[(HOUR, 1)] * 3])
            stage.people.downgrade(repo, level, seconds=seconds, restore_after=restore_after and 3 * self._pause())

    def _edit_allowlist(self, stage):
        if self.to_be_promoted:
            stage.people.promote()
        else:
            stage.people.demote(self._to_be_demoted)

    def _uninstall(self, stage):
        stage.uninstall(self._chance.choice(self.repos).name)

    def _intrude(self, stage):
        stage.intruders.intrude()


class FixedStory:
    """A pause and its catch-up, a failure and its re-run, a downgrade that expires, a late label, a silent job."""

    repos = [GPU, XPU]
    begins_after = 11 * MINUTE
    to_be_promoted = None
    has_hud = True

    def plan(self, repo, workflow, attempt):
        if repo is XPU:
            return RunPlan({"test": JobPlan(end_reports=())})
        return RunPlan({"test": JobPlan("failure" if attempt == 1 else "success")}, lingers=0)

    def tell(self, stage):
        people = stage.people
        people.downgrade(GPU.name, "paused", seconds=HOUR, restore_after=30)
        yield 5
        pull = people.open_pr()
        yield 4 * MINUTE
        people.downgrade(None, "L2", seconds=30)
        yield 15 * MINUTE
        people.do("label", partial(pull.add_label, XPU.label))
        people.do("re-run the gate", partial(people.upstream.press, pull.gate))
        yield 5 * MINUTE
