"""What a random story is about. Each has only a few themes, since with all at once nearly every gate would be red."""

from enum import StrEnum

from tests.simulation.repos import FILTERS, Job, Listed, Rules, Workflow


class Theme(StrEnum):
    NAMESAKES = "two workflow files with one name"
    JOB_NAMES = "jobs that GitHub calls otherwise"
    LEGS = "matrix legs with one name"
    EDITS = "workflows and jobs that change"
    TWINS = "twin and cancelled runs"
    SHARED_HEADS = "shared heads"
    RETARGETS = "retargeting"
    WAIVERS = "waivers"
    FILTERS = "filters"
    FINAL = "runs that cannot be read"
    BUILDKITE = "Buildkite"
    RENAME = "a renamed repo"
    CUTOVER = "a cutover"
    NEW_WORKFLOW = "a new required workflow"
    FAILED_ONLY = "checks for failed jobs only"
    DELETION = "deleted checks"
    # The gates must be right within a minute or two, so these go without random faults.
    STATISTICS = "failing writes of statistics"
    CLOCK = "a clock that steps"


WITHOUT_FAULTS = {Theme.STATISTICS, Theme.CLOCK}
WEIGHTS = dict.fromkeys(Theme, 1) | {
    Theme.BUILDKITE: 2,
    Theme.TWINS: 1.5,
    Theme.DELETION: 0.5,
    Theme.FAILED_ONLY: 0.5,
    Theme.STATISTICS: 0.5,
}
XPU_LABEL = "ciflow/crcr/xpu"


def draw_themes(chance):
    return set(chance.choices(list(WEIGHTS), list(WEIGHTS.values()), k=chance.choice([0, 1, 1, 2, 2, 3, 4])))


def one_job(name="CI", file="ci.yml"):
    return Workflow(file, name, (Job("test"),))


def draw_repos(chance, themes):
    """The first is at L4, and is the one that the themes are mostly about."""
    first = Listed("npu/backend", "L4", _workflows(chance, themes))
    first.on_buildkite = Theme.BUILDKITE in themes
    first.lets_runs_be_read = Theme.FINAL not in themes
    first.gives_job_ids = Theme.JOB_NAMES not in themes or chance.random() < 0.6
    first.cancels_older_runs = chance.random() < (0.7 if themes & {Theme.TWINS, Theme.SHARED_HEADS} else 0.15)
    at_l3 = Listed("xpu/backend", "L3", [one_job()], cancels_older_runs=first.cancels_older_runs)
    if Theme.NAMESAKES in themes:
        at_l3.workflows.append(one_job(file="nightly.yml"))
    others = [
        at_l3,
        at_l3,
        Listed("gpu/backend", "L4", [one_job()]),
        Listed("shown/backend", "L2", [one_job()]),
        Listed("hidden/backend", "L1", [one_job()]),
        Listed("nightly/backend", "L2", [], wants_pull_requests=False),
    ]
    return [first, *dict.fromkeys(chance.sample(others, chance.choice([0, 0, 0, 1, 1] if themes else [0, 1, 1, 2])))]


def draw_rules(chance, themes, repos):
    rules = {repo.name: Rules(repo.workflow_names if repo.level == "L4" else ()) for repo in repos}
    required = chance.choice([repos[0].workflow_names] * 6 + [repos[0].workflow_names[:1], ()])
    rules[repos[0].name] = Rules(required, chance.choice(list(FILTERS)) if Theme.FILTERS in themes else None)
    return rules


def _workflows(chance, themes):
    jobs = chance.choice([[Job("test")], [Job("test")], [Job("unit"), Job("models")]])
    if Theme.JOB_NAMES in themes:
        jobs[-1] = Job(jobs[-1].name, f"suite / {jobs[-1].name}", may_fail=chance.random() < 0.7)
    if Theme.LEGS in themes or (Theme.BUILDKITE in themes and chance.random() < 0.6):
        jobs[:1] = [Job(jobs[0].name, f"{jobs[0].name} ({leg})") for leg in "abc"[: chance.choice([2, 2, 3])]]
    first = Workflow("ci.yml", "CI", tuple(jobs))
    if Theme.BUILDKITE in themes:
        return [first]
    if Theme.NAMESAKES in themes:
        return [first, Workflow("mac.yml", "CI", chance.choice([(Job(jobs[-1].name),), (Job("arm"),)]))]
    return [first, Workflow("build.yml", "build", (Job("compile"),))] if chance.random() < 0.3 else [first]
