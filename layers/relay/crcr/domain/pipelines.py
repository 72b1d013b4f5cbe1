"""Pipelines of other CI systems, and the repos that they may report for."""

from msgspec import Struct


class Pipeline(Struct, frozen=True, omit_defaults=True):
    repo: str
    required_claims: dict[str, tuple[str, ...]] = {}


class Pipelines(Struct, frozen=True):
    """`ci_providers.yml`"""

    by_provider: dict[str, dict[str, Pipeline]] = {}  # then by immutable id, in lower case
    has_file: bool = True

    @property
    def repos(self) -> set[str]:
        return {pipeline.repo for pipelines in self.by_provider.values() for pipeline in pipelines.values()}

    def of_repo(self, repo: str) -> list[str]:
        return [
            f"{provider} {key}"
            for provider, pipelines in self.by_provider.items()
            for key, pipeline in pipelines.items()
            if pipeline.repo.lower() == repo.lower()
        ]
