"""The evaluate function's step."""

from typing import Any

from crcr.app.parts import Parts
from crcr.config.github_file import GitHubFile
from crcr.core.settings import BlobUrl
from crcr.evaluator.allowlist_repo import GitHubOffice
from crcr.evaluator.evaluate import EvaluateRepo
from crcr.evaluator.propose import Pursue
from crcr.levels.downgrade import Downgrades
from crcr.tasks.worker import Step


def steps(p: Parts) -> tuple[Step[Any], ...]:
    source, upstream = p.settings.allowlist_source, p.settings.upstream_repo
    if isinstance(source, BlobUrl):
        office = GitHubOffice(p.installations, source.repo, GitHubFile(source, p.installations, upstream))
    else:
        office = GitHubOffice(p.installations, upstream, None)
    downgrades = Downgrades(p.overrides, p.configurations, p.nudges, p.clock)
    pursue = Pursue(p.evaluations, office, downgrades, p.tell_operators, p.clock)
    stores = p.evaluations, p.scorecards, p.configurations, p.history, p.incidents, p.ledger, p.invalid_callbacks
    return (EvaluateRepo(*stores, pursue, p.tell_operators, p.clock),)
