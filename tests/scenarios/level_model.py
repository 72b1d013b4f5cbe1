"""What a pull request should show, from the rules alone. It shares no code with the relay."""

from dataclasses import dataclass, field

RANKS = ["paused", "L1", "L2", "L3", "L4"]


@dataclass
class Run:
    order: int  # of its dispatch
    attempts: list = field(default_factory=lambda: [{}])  # in each, a conclusion or "pending" by job
    conclusion: str | None = None  # on GitHub

    @property
    def jobs(self):
        return {job: state for attempt in self.attempts for job, state in attempt.items()}


class Model:
    def __init__(self):
        self.formal = {}
        self.overrides = {}  # a level and its expiry, by repo or None
        self.runs = {}  # by repo and head, then by run id
        self.waived = set()  # of repo and head

    def level(self, repo, now):
        if repo not in self.formal:
            return None
        lower = [level for name, (level, until) in self.overrides.items() if name in (repo, None) and now < until]
        return min([self.formal[repo], *lower], key=RANKS.index)

    def required(self, head, now):
        return [repo for repo in self.formal if self.level(repo, now) == "L4" and (repo, head) not in self.waived]

    def newest_run(self, repo, head):
        return max(self.runs.get((repo, head), {}).values(), key=lambda run: run.order, default=None)

    def gate(self, head, now):
        runs = [self.newest_run(repo, head) for repo in self.required(head, now)]
        if self.has_reported_failure(head, now) or any(run and run.conclusion == "failure" for run in runs):
            return "failure"
        return "success" if all(run and run.conclusion for run in runs) else "pending"

    def has_reported_failure(self, head, now):
        runs = [self.newest_run(repo, head) for repo in self.required(head, now)]
        return any(run and "failure" in run.jobs.values() for run in runs)

    def job_checks(self, repo, head, labels, now):
        """The states that each job's check may have. None stands for no check."""
        level = self.level(repo, now)
        has_label = self.formal.get(repo) == "L3" and f"ciflow/crcr/{repo.partition('/')[0]}" in labels
        is_shown = level == "L4" or (level == "L3" and has_label)
        runs = sorted(self.runs.get((repo, head), {}).values(), key=lambda run: run.order)
        jobs = {job: state for run in runs for job, state in run.jobs.items()}
        if not is_shown:
            return {job: {None, "neutral", "success"} for job in jobs}
        if (repo, head) in self.waived:
            return {job: {"success" if state == "success" else "neutral"} for job, state in jobs.items()}
        return {job: {state} for job, state in jobs.items()}
