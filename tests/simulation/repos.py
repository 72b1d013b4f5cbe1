"""The backends of a story: their workflows, and what the policy says of them."""

from dataclasses import dataclass, field

SKIP_LABEL = "skip-backends"
SOURCE_FILE = "src/kernels/softmax.cpp"


@dataclass(frozen=True)
class Job:
    name: str  # as it reports itself
    own_name: str | None = None  # as its CI system tells it from the others, if that differs
    may_fail: bool = False  # continue-on-error

    def __str__(self):
        return self.own_name or self.name


@dataclass(frozen=True)
class Workflow:
    file: str
    name: str
    jobs: tuple


@dataclass(frozen=True)
class Rules:
    """A repo's entry in the policy."""

    required: tuple = ()
    filter: str | None = None  # a key of `FILTERS`


FILTERS = {"drafts": False, "base_branches": ["main"], "skip_labels": [SKIP_LABEL], "paths": ["src/**"]}


@dataclass(eq=False)
class Listed:
    """A repo of the allowlist. The facts know it by its first name."""

    name: str
    level: str
    workflows: list
    wants_pull_requests: bool = True
    on_buildkite: bool = False
    lets_runs_be_read: bool = True  # the App has `actions: read` there
    gives_job_ids: bool = True
    cancels_older_runs: bool = False
    later_names: list = field(default_factory=list)  # in the allowlist

    @property
    def names(self):
        return [self.name, *self.later_names]

    @property
    def device(self):
        return self.name.partition("/")[0]

    @property
    def label(self):
        return f"ciflow/crcr/{self.device}"

    @property
    def can_be_asked(self):
        return self.lets_runs_be_read and not self.on_buildkite

    @property
    def workflow_names(self):
        return tuple(dict.fromkeys(workflow.name for workflow in self.workflows))
