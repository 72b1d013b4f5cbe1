"""One backend's rise and fall, on a clock that the demo moves. The evaluator's steps are read back from the sandbox."""

from concurrent.futures import ThreadPoolExecutor

from crcr.core.times import DAY, MINUTE
from crcr_cli.client import Client
from crcr_cli.demo.inputs import UPSTREAM
from crcr_cli.demo.stage import Stage, set_stage
from crcr_cli.terminal import show_table

REPO = "newcomer/framework-dsp"
# A day, and how many of its jobs pass and fail. A gap of over four weeks would draw a notice for silence.
DAYS = (
    (0, 20, 0),
    (21, 20, 0),
    (31, 20, 0),
    (45, 6, 4),
    (46, 6, 4),
    (47, 20, 0),
    (65, 20, 0),
    (80, 5, 5),
    (81, 5, 5),
    (86, 5, 5),
)


def show_career() -> None:
    with set_stage(UPSTREAM, f"L1:\n  - {REPO}: [dsp-oncall]\n".encode(), b"evaluator: propose") as stage:
        career = _Career(stage)
        rows = [career.live(*day) for day in DAYS]
    show_table(["Day", "Jobs passed", "The evaluator, on GitHub", "Level"], rows)


class _Career:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._upstream = stage.sandbox.upstream
        self._backend = stage.sandbox.backend(REPO)
        self._maintainer = Client(stage.server.url, stage.sandbox.sign_in("ci-maintainer", "maintain"))
        self._day = 0
        self._seen: set[str] = set()

    def live(self, day: int, passing: int, failing: int) -> list[str]:
        self._stage.let_pass((day - self._day) * DAY)
        self._day = day
        self._run_ci(["success"] * passing + ["failure"] * failing)
        self._maintainer.change("POST", "/evaluations")
        self._stage.wait_until(lambda: not self._maintainer.get("/scorecards")["in_progress"], "the evaluation")
        steps = self._new_steps()
        # Past the pause between two looks at the allowlist.
        self._stage.let_pass(MINUTE)
        level = self._maintainer.get("/repos")["repos"][0]["level"]
        return [str(day), f"{passing} of {passing + failing}", "\n".join(steps), level]

    def _run_ci(self, conclusions: list[str]) -> None:
        pull = self._upstream.open_pr()
        self._stage.settle()
        run = self._backend.new_run(pull)
        run.start("job 0")
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(run.finish, (f"job {number}" for number in range(len(conclusions))), conclusions))
        self._stage.settle()

    def _new_steps(self) -> list[str]:
        """A maintainer merges each pull request as it comes."""
        repo = self._upstream.repo
        steps = [f"opens issue #{issue.number}: {issue.title}" for issue in repo.issues.values()]
        steps += (f"closes issue #{issue.number}" for issue in repo.issues.values() if issue.state == "closed")
        for pull in [pull for pull in repo.pulls.values() if pull.branch and pull.state == "open"]:
            steps.append(f"opens pull request #{pull.number}, which a maintainer merges: {pull.title}")
            self._upstream.merge(pull)
        new = [step for step in steps if step not in self._seen]
        self._seen.update(steps)
        return new
