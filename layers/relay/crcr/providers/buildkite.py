"""Buildkite, whose token names a pipeline. `ci_providers.yml` says which repo that reports for."""

from dataclasses import dataclass

from crcr.config.model import Rules
from crcr.config.store import Configurations
from crcr.core.errors import Forbidden, NotLoaded, Unauthenticated
from crcr.core.text import quoted
from crcr.providers.model import Caller, Sender
from crcr.providers.pipelines import Pipeline
from crcr.providers.tokens import Claims, claim

NAME = "buildkite"


@dataclass(frozen=True)
class Buildkite:
    issuer: str
    configurations: Configurations

    def sender(self, claims: Claims) -> Sender:
        pipeline = _mapped(claims, self.configurations.recent())
        name = f"Buildkite pipeline {_pair(claims, 'slug') or _pair(claims, 'id') or 'without a name'}"
        return Sender(name, pipeline.repo if pipeline else None)

    def caller(self, claims: Claims) -> Caller:
        if _pair(claims, "id") is None:
            raise Unauthenticated(
                "the token does not say which pipeline it is for: request it with --claim organization_id,pipeline_id"
            )
        try:
            return _caller(claims, self.configurations.recent())
        except (Forbidden, NotLoaded):
            # No refusal comes from the cache.
            return _caller(claims, self.configurations.current())


def _caller(claims: Claims, rules: Rules) -> Caller:
    if rules.pipelines is None:
        raise NotLoaded("ci_providers.yml has not been loaded yet; /health says why")
    if not rules.pipelines.has_file:
        raise Forbidden("this relay has no ci_providers.yml, so no Buildkite pipeline may report: set CI_PROVIDERS_URL")
    if (pipeline := _mapped(claims, rules)) is None:
        raise Forbidden(f"ci_providers.yml does not map the pipeline {_pair(claims, 'id')}; slugs do not count")
    for name, allowed in pipeline.required_claims.items():
        if name not in claims:
            raise Forbidden(f"ci_providers.yml requires the claim {name} of this pipeline, and the token has none")
        if _as_typed(claims[name]) not in allowed:
            raise Forbidden(
                f"ci_providers.yml requires this pipeline's {name} to be {' or '.join(map(quoted, allowed[:10]))}, "
                f"not {quoted(claims[name])}"
            )
    number, pipeline_id = claim(claims, "build_number", "[0-9]{1,18}"), str(_pair(claims, "id")).lower()
    return Caller(
        NAME,
        pipeline.repo,
        build=number and f"{pipeline_id}#{number}",
        run_number=int(number) if number else None,
        workflow_id=pipeline_id,
        job_id=claim(claims, "job_id", "[A-Za-z0-9-]{1,64}"),
        step_key=claim(claims, "step_key", "[ -~]{1,500}"),
    )


def _mapped(claims: Claims, rules: Rules) -> Pipeline | None:
    pipelines = rules.pipelines.by_provider.get(NAME, {}) if rules.pipelines else {}
    return pipelines.get((_pair(claims, "id") or "").lower())


def _pair(claims: Claims, kind: str) -> str | None:
    parts = [claim(claims, f"{owner}_{kind}", "[A-Za-z0-9_.-]{1,100}") for owner in ("organization", "pipeline")]
    return f"{parts[0]}/{parts[1]}" if all(parts) else None


def _as_typed(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
