"""What happens in a run: a random story for each seed, and a fixed one to crash at every call."""

from dataclasses import replace
from functools import partial

from tests.simulation.agenda import HOUR, MINUTE
from tests.simulation.busy_hours import BUSY_HOURS
from tests.simulation.downstream import THE_END, JobPlan, RunPlan
from tests.simulation.faults import NoFaults, RandomFaults
from tests.simulation.repos import Listed, Rules
from tests.simulation.steps import Steps
from tests.simulation.themes import WITHOUT_FAULTS, Theme, draw_repos, draw_rules, draw_themes, one_job

POLICIES = {Theme.CUTOVER: ("cutover", {"until": "2026-06-01 12:00"}), Theme.FAILED_ONLY: ("job_checks", "failed")}
USUAL_STEPS = {
    Steps.open: 1,
    Steps.push: 3,
    Steps.label: 0.5,
    Steps.close_or_reopen: 2,
    Steps.tag: 1.5,
    Steps.push_to_main: 0.5,
    Steps.rerun: 3,
    Steps.downgrade: 3,
    Steps.uninstall: 0.3,
    Steps.intrude: 3,
}
# A theme's step comes at least once, and these may come again.
REPEATED_STEPS = {
    Theme.NAMESAKES: Steps.rerun,
    Theme.LEGS: Steps.retry,
    Theme.EDITS: Steps.edit_a_workflow,
    Theme.TWINS: Steps.run_again,
    Theme.SHARED_HEADS: Steps.share_a_head,
    Theme.RETARGETS: Steps.retarget,
    Theme.WAIVERS: Steps.waive,
    Theme.FILTERS: Steps.cross_the_filter,
    Theme.BUILDKITE: Steps.retry,
    Theme.FAILED_ONLY: Steps.retry,
}
SINGLE_STEPS = {
    Theme.RENAME: Steps.rename_the_repo,
    Theme.NEW_WORKFLOW: Steps.require_a_new_workflow,
    Theme.CLOCK: Steps.step_the_clock,
}


def draw_story(chance):
    return (chance.choice(BUSY_HOURS) if chance.random() < 0.04 else RandomStory)(chance)


class RandomStory:
    def __init__(self, chance):
        self._chance = chance
        self.themes = themes = draw_themes(chance)
        self.repos = draw_repos(chance, themes)
        self.rules = draw_rules(chance, themes, self.repos)
        self.has_faults = not themes or not (themes & WITHOUT_FAULTS or chance.random() < 0.3)
        self.policy = dict(setting for theme, setting in POLICIES.items() if theme in themes)
        self.has_hud = chance.random() < 0.25
        # A new allowlist makes the relay look everything over for ten minutes, which would cover up lost work.
        self.begins_after = chance.choice([0, 11 * MINUTE, 11 * MINUTE, 11 * MINUTE])
        self._mishaps = chance.choice([0, 0.1, 0.3])
        self._failures = chance.choice([0.4] if Theme.CLOCK in themes else [0, 0.2, 0.4]) if themes else 0
        moved = chance.choice([repo.name for repo in self.repos if repo.level in ("L3", "L4")])
        stays = [(None, None)] * (2 if Theme.CLOCK in themes else 10)
        # The old relay's checks are looked for only while their repo is at L3 or above.
        moves = [] if Theme.CUTOVER in themes else [(moved, None), (None, moved)]
        self.to_be_promoted, self.to_be_demoted = chance.choice(moves + stays)
        self.title = f"Themes: {', '.join(sorted(themes)) or 'none'}. {self.repos[0]} {self.rules[self.repos[0].name]}"

    def faults(self, chance, clock):
        return RandomFaults(chance, clock) if self.has_faults else NoFaults()

    def plans(self, repo, workflow, dispatch):
        """One for each run that the dispatch starts."""
        chance, has_checks = self._chance, repo.level in ("L3", "L4")
        is_ignored = self._mishaps / 3 if has_checks else 0.5
        if chance.random() < (is_ignored if dispatch.tested_head else 0.7):
            return []
        plans = [self.plan(repo, workflow, 1)]
        if has_checks and Theme.TWINS in self.themes and chance.random() < 0.6:
            cancelled = replace(self.plan(repo, workflow, 1), cancelled_after=self.pause())
            plans.insert(chance.randint(0, 1), cancelled)
        elif repo.on_buildkite and chance.random() < 0.3:
            plans.append(self.plan(repo, workflow, 1))
        return plans

    def plan(self, repo, workflow, attempt):
        chance = self._chance
        return RunPlan(
            {job: self._job_plan(job, workflow) for job in workflow.jobs},
            is_parallel=chance.random() < 0.5,
            dies_before=chance.choice([*workflow.jobs, THE_END]) if self._by_mishap(0.5) else None,
            cancelled_after=self.pause() if self._by_mishap(0.2) else None,
            lingers=chance.choice([0, 0, 1, 5]),
            tries=chance.choice([1, 4]),
        )

    def _job_plan(self, job, workflow):
        chance = self._chance
        unusual = ["failure", "failure", "failure", "cancelled", "timed_out", "skipped", "neutral", None]
        starts, ends = (chance.choice([(), (), (6,), (0, 3)]) if self._by_mishap(1) else (0,) for _ in range(2))
        conclusion = chance.choice(unusual) if self._by_mishap(1.2) else "success"
        if chance.random() < (0.4 if job.may_fail else self._failures / len(workflow.jobs) ** 0.5):
            conclusion = "failure"
        if Theme.JOB_NAMES in self.themes and job.own_name and chance.random() < 0.5:
            ends = ()
        return JobPlan(conclusion, self.pause(), self.pause(), starts, ends)

    def _by_mishap(self, weight):
        return self._chance.random() < self._mishaps * weight

    def pause(self):
        return self._chance.uniform(0, self._chance.choice([0.3, 3, 3, 20]))

    def delays(self):
        return self._chance.choice([(0,), (0,), (0,), (0, self.pause()), (self.pause(),), (3 * self.pause(),)])

    def tell(self, stage):
        chance, steps = self._chance, Steps(self, stage, self._chance)
        if Theme.CUTOVER in self.themes:
            steps.open_under_the_old_relay()
        else:
            steps.open()
        for step in self._draw_steps():
            if not self.has_faults and chance.random() < 0.5:
                yield from self._look_at_gates(stage)
            else:
                yield self.pause() * chance.choice([1, 1, 5])
            yield from step(steps) or ()
        if self.has_faults:
            yield chance.choice([10, MINUTE, 3 * MINUTE, 3 * MINUTE, 40 * MINUTE])
        else:
            yield from self._look_at_gates(stage)
        stage.outside.refuses_statistics = False

    def _draw_steps(self):
        chance, themes = self._chance, [theme for theme in Theme if theme in self.themes]
        weights = USUAL_STEPS | ({Steps.label: 3} if any(repo.level == "L3" for repo in self.repos) else {})
        repeated = [REPEATED_STEPS[theme] for theme in themes if theme in REPEATED_STEPS]
        weights |= dict.fromkeys(repeated, 5)
        length = chance.randint(8, 14) if chance.random() < 0.1 else chance.randint(*((0, 3) if themes else (2, 6)))
        steps = chance.choices(list(weights), list(weights.values()), k=length)
        steps += repeated + [SINGLE_STEPS[theme] for theme in themes if theme in SINGLE_STEPS]
        steps += [Steps.edit_allowlist] if self.to_be_promoted or self.to_be_demoted else []
        chance.shuffle(steps)
        if Theme.STATISTICS in themes:
            steps[:0] = [Steps.refuse_statistics, Steps.run_again]
        return steps + ([Steps.come_back_after_deletion] if Theme.DELETION in themes else [])

    def _look_at_gates(self, stage):
        """Most runs end within a minute."""
        return stage.look_at_gates(after=self._chance.choice([5, MINUTE]))


class FixedStory:
    """A pause and its catch-up, a failure and its re-run, a downgrade that expires, a late label, a silent job."""

    title = "The fixed story"
    begins_after = 11 * MINUTE
    to_be_promoted = None
    has_faults = has_hud = True

    def __init__(self):
        self.repos = [Listed("gpu/backend", "L4", [one_job()]), Listed("xpu/backend", "L3", [one_job()])]
        self.policy = {}
        self.rules = {"gpu/backend": Rules(("CI",)), "xpu/backend": Rules()}

    def plans(self, repo, workflow, dispatch):
        return [self.plan(repo, workflow, 1)]

    def plan(self, repo, workflow, attempt):
        (job,) = workflow.jobs
        if repo.level == "L3":
            return RunPlan({job: JobPlan(end_reports=())})
        return RunPlan({job: JobPlan("failure" if attempt == 1 else "success")}, lingers=0)

    def tell(self, stage):
        people, (gpu, xpu) = stage.people, self.repos
        people.downgrade(gpu.name, "paused", seconds=HOUR, restore_after=30)
        yield 5
        pull = people.open_pr()
        yield 4 * MINUTE
        people.downgrade(None, "L2", seconds=30)
        yield 15 * MINUTE
        people.do("label", partial(pull.add_label, xpu.label))
        people.do("re-run the gate", partial(people.upstream.press, pull.gate))
        yield 5 * MINUTE
