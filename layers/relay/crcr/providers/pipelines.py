"""Pipelines of other CI systems and delegated workflows, and the repos that they may report for."""

from msgspec import Struct

from crcr.core.repo_names import is_same_repo, repo_key
from crcr.providers.callers import Caller


class Pipeline(Struct, frozen=True, omit_defaults=True):
    repo: str
    required_claims: dict[str, tuple[str, ...]] = {}


class Delegate(Struct, frozen=True):
    """A workflow that may send late reports for another repo. Its fields are those of the file."""

    repository: str
    job_workflow_ref: str
    on_behalf_of: str

    @property
    def workflow(self) -> tuple[str, str | None]:
        return repo_key(self.repository), self.job_workflow_ref


class Pipelines(Struct, frozen=True):
    """`ci_providers.yml`"""

    by_provider: dict[str, dict[str, Pipeline]] = {}  # then by immutable id, in lower case
    has_file: bool = True
    delegates: tuple[Delegate, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def repos(self) -> set[str]:
        mapped = {pipeline.repo for pipelines in self.by_provider.values() for pipeline in pipelines.values()}
        return mapped | {delegate.on_behalf_of for delegate in self.delegates}

    def delegate(self, caller: Caller) -> Delegate | None:
        workflow = repo_key(caller.repo), caller.job_workflow_ref
        return next((delegate for delegate in self.delegates if delegate.workflow == workflow), None)

    def of_repo(self, repo: str) -> list[str]:
        return [
            f"{provider} {key}"
            for provider, pipelines in self.by_provider.items()
            for key, pipeline in pipelines.items()
            if is_same_repo(pipeline.repo, repo)
        ]
