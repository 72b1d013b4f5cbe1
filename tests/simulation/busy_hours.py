"""Stories in which the upstream's quota at GitHub runs short. They are small, and so is the quota."""

from tests.simulation.agenda import MINUTE
from tests.simulation.downstream import JobPlan, RunPlan
from tests.simulation.faults import NoFaults
from tests.simulation.repos import Job, Listed, Rules, Workflow

QUOTA = "a short quota"
CALLS_PER_HOUR = 200


class BusyHour:
    themes = (QUOTA,)
    begins_after = 11 * MINUTE
    to_be_promoted = None
    has_faults = has_hud = False
    jobs = 1

    def __init__(self, chance):
        self._chance = chance
        self.title = f"Themes: {QUOTA}. {self.__doc__}"
        self.policy = {}
        workflow = Workflow("ci.yml", "CI", tuple(Job(f"test {number}") for number in range(self.jobs)))
        self.repos = [Listed("npu/backend", "L4", [workflow])]
        self.rules = {"npu/backend": Rules(("CI",))}
        self._failures = 0

    def faults(self, chance, clock):
        return NoFaults()

    def plans(self, repo, workflow, dispatch):
        return [self.plan(repo, workflow, 1)]

    def plan(self, repo, workflow, attempt):
        chance = self._chance
        failing = chance.choice(workflow.jobs) if chance.random() < self._failures else None
        jobs = {
            job: JobPlan("failure" if job == failing else "success", chance.uniform(0, 5), chance.uniform(0, 20))
            for job in workflow.jobs
        }
        return RunPlan(jobs, is_parallel=True)

    def _open(self, stage, count):
        for _ in range(count):
            stage.people.open_pr()
            yield self._chance.uniform(1, 10)


class JobsCrowdOutGates(BusyHour):
    """The jobs' checks would take the last calls. A passed run may then be re-run, and fail."""

    jobs = 5

    def tell(self, stage):
        stage.leave_calls(self._chance.randint(24, 30), of=CALLS_PER_HOUR)
        yield from self._open(stage, self._chance.randint(2, 3))
        yield from stage.look_at_gates(after=MINUTE)
        self._failures = 1
        stage.downstream.rerun(self._chance.choice(stage.facts.runs), whole=True)
        yield from stage.look_at_gates(after=MINUTE)


class DowngradeOnTheReserve(BusyHour):
    """A downgrade starts and ends, with too few calls to free every pull request and to block it again."""

    def tell(self, stage):
        chance, pulls = self._chance, stage.facts.pulls
        self._failures = 1
        yield from self._open(stage, chance.randint(7, 10))
        yield 3 * MINUTE
        stage.leave_calls(left := chance.randint(14, 32), of=CALLS_PER_HOUR)
        ends = (
            {"seconds": 5 * MINUTE} if chance.random() < 0.5 else {"seconds": 20 * MINUTE, "restore_after": 5 * MINUTE}
        )
        stage.people.downgrade(chance.choice([None, self.repos[0].name]), "L2", **ends)
        # The most recently active is freed.
        yield from stage.look_at_gates(after=1, may_wait=pulls[:-1])
        # A downgrade may take half of what is left, and below this that includes the calls that are kept for new gates.
        yield from self._open(stage, int(left >= 24))
        yield from stage.look_at_gates(after=1, may_wait=pulls[:-1])
        yield from stage.look_at_gates(after=3 * MINUTE)


class FewNewChecks(BusyHour):
    """GitHub takes fewer new checks in the hour than one pull request has jobs."""

    jobs = 12

    def __init__(self, chance):
        super().__init__(chance)
        self._limit = chance.randint(10, 12)
        self.policy = {"pace": {"new_checks_per_hour": self._limit}}

    def plans(self, repo, workflow, dispatch):
        return super().plans(repo, workflow, dispatch) if dispatch.pr_number == 1 else []

    def tell(self, stage):
        stage.sandbox.world.limits.creations_per_hour = self._limit
        yield from self._open(stage, 1)
        yield 2 * MINUTE
        yield from self._open(stage, 1)
        yield from stage.look_at_gates(after=1)


BUSY_HOURS = [JobsCrowdOutGates, JobsCrowdOutGates, DowngradeOnTheReserve, DowngradeOnTheReserve, FewNewChecks]
